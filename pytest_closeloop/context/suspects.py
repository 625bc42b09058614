"""Ranks the definitions that may hold the fault.

The base is Ochiai's measure over the call map: code that the failing tests ran and few passing
tests did. A few hints and its size add to that. Code next to a leading suspect then gets
a share of its score, and the finders' clues come last.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..core.ids import Address, file_of
from ..records import Excerpt, Failure
from . import mentions
from .evidence import Evidence
from .related import list_files_in_reach, list_neighbours, list_referred_to
from .words import words_in

# The most that each hint adds: the traceback, the test's name, its text, a caught error.
_HINT = 0.3
# Code that the failing statement names gets this share of the traceback's hint.
_ASSERTED = 0.5
# Matches a call that ended in an error, other than the normal end of an iterator or generator. Such
# an error may be missing from the traceback because a framework turned it into a response.
_RAISED = re.compile(r"raised (?!Stop|GeneratorExit)")
_SIZE, _LARGE = 0.5, 30  # A definition of `_LARGE` statements gets the whole gain for size.
_UNCOMMITTED = 1.2  # The gain for a definition that has changed since the last commit.
# Limits on the work: suspects whose code is read, suspects whose references are followed, and
# failures whose tests are read.
_CONSIDERED, _FOLLOWED, _SAMPLED = 150, 20, 5


def rank(failures: Sequence[Failure], evidence: Evidence) -> list[Excerpt]:
    """Return the editable definitions that may hold the fault, likeliest first.

    The code that the failing tests ran is scored first. To that are added what the failures name,
    the neighbours of the best suspects, and what the suspects refer to, up to two steps away. If no
    suspect is strong, whole files within the test's reach are added too.
    """
    executed = rank_executed(failures, evidence)[:_CONSIDERED]
    candidates = [suspect for suspect in executed if _is_code(suspect, evidence)]
    suspects = {s.target: s for s in _rescore_by_code(candidates, failures, evidence)}
    ran = {target for failure in failures for target in evidence.calls.get(failure.nodeid, ())}
    top = max((suspect.score for suspect in suspects.values()), default=1.0)

    def offer(found: Iterable[Excerpt]) -> list[Excerpt]:
        """Keep and return the editable suspects that are new or beat their earlier score."""
        taken = []
        for new in found:
            old = suspects.get(new.target)
            if evidence.may_be_suspect(new.path) and (old is None or new.score > old.score):
                suspects[new.target] = new
                taken.append(new)
        return taken

    for failure in failures[:_SAMPLED]:
        named = list(mentions.named_by_error(failure, evidence))
        named += mentions.named_by_test(failure, ran, evidence)
        if failure is failures[0]:
            named += mentions.unreached_methods(failure, ran, evidence)
        offer(replace(suspect, score=suspect.score * top) for suspect in named)
    offer(list(list_neighbours(_best_first(suspects.values()), ran, evidence)))
    frontier = _best_first(suspects.values())[:_FOLLOWED]
    for _ in range(2):
        used = (new for old in frontier for new in list_referred_to(old, ran, evidence))
        found = [_boost_if_uncommitted(new, evidence) for new in used]
        frontier = _best_first(offer(found))[:_FOLLOWED]
    for new in (suspect for clue in evidence.clues_about(failures) for suspect in clue.suspects):
        old = suspects.get(new.target, replace(new, score=0, reason=""))
        reason = ", ".join(filter(None, [old.reason, new.reason]))
        offer([replace(new, score=old.score + new.score * top, reason=reason)])
    if not any(suspect.score >= 1 for suspect in suspects.values()):
        offer(list_files_in_reach(failures[0], evidence))
    return _best_first(suspects.values())


def rank_executed(failures: Sequence[Failure], evidence: Evidence) -> list[Excerpt]:
    """Rank the code that the failing tests ran or that is on their tracebacks, best first.

    This is the cheap part of `rank`: it parses only the tests' files and those on a traceback.
    """
    nearness: dict[str, float] = {}
    failed: Counter[str] = Counter()
    for failure in failures:
        on_traceback = dict(_on_traceback(failure, evidence))
        failed.update({*evidence.calls.get(failure.nodeid, ()), *on_traceback})
        nearness |= {t: max(near, nearness.get(t, 0)) for t, near in on_traceback.items()}
    ochiai = {
        target: count / math.sqrt(len(failures) * (count + evidence.passing[target]))
        for target, count in failed.items()
        if evidence.editable(file_of(target)) and not target.endswith("::<module>")
    }
    best = max(ochiai.values(), default=1.0)
    sample = failures[:_SAMPLED]
    in_names = words_in(" ".join(Address.parse(failure.nodeid).name for failure in sample))
    in_texts = words_in(" ".join(_test_text(failure, evidence) for failure in sample))
    asserted = {name for failure in sample for name in mentions.names_in_test(failure, evidence)[0]}
    suspects = []
    for target, score in ochiai.items():
        path, name = Address.parse(target)
        words = words_in(name)
        shared = (len(words & in_names) + len(words & in_texts)) / max(len(words), 1)
        reason = f"run by {failed[target]} failing and {evidence.passing[target]} passing tests"
        if target in nearness:
            reason = f"{reason}, on the traceback" if name else "on the traceback"
        elif name.rpartition(".")[2] in asserted:
            reason += ", named where the test fails"
        near = nearness.get(target, _ASSERTED * (name.rpartition(".")[2] in asserted))
        score = score / best + _HINT * (near + shared)
        suspects.append(_boost_if_uncommitted(Excerpt(path, name, score, reason), evidence))
    return _best_first(suspects)


def _rescore_by_code(
    suspects: Sequence[Excerpt], failures: Sequence[Failure], evidence: Evidence
) -> Iterator[Excerpt]:
    """Add to each suspect's score for a caught error, and for size: long code has more faults."""
    for suspect in suspects:
        nodes = (node for one in evidence.find(suspect.target)[1] for node in ast.walk(one.node))
        statements = sum(isinstance(node, ast.stmt) for node in nodes) or _LARGE
        gain, reason = _SIZE * min(math.log(statements, _LARGE), 1), suspect.reason
        calls = evidence.values.get(failures[0].nodeid, {}).get(suspect.target)
        if calls and _RAISED.match(calls.kept[-1].outcome) and "traceback" not in reason:
            gain, reason = gain + _HINT, f"{reason}, raised an error that was caught"
        yield replace(suspect, score=suspect.score + gain, reason=reason)


def _boost_if_uncommitted(suspect: Excerpt, evidence: Evidence) -> Excerpt:
    if suspect.target not in evidence.recently_changed:
        return suspect
    reason = f"{suspect.reason}, changed since the last commit"
    return replace(suspect, score=suspect.score + _UNCOMMITTED, reason=reason)


def _best_first(suspects: Iterable[Excerpt]) -> list[Excerpt]:
    return sorted(suspects, key=lambda suspect: (-suspect.score, suspect.target))


def _is_code(suspect: Excerpt, evidence: Evidence) -> bool:
    """Tell whether a suspect is a whole file, or a definition other than a class.

    A class is in the call map only because its body ran on import.
    """
    return not suspect.name or any(d.kind != "class" for d in evidence.find(suspect.target)[1])


def _on_traceback(failure: Failure, evidence: Evidence) -> Iterator[tuple[str, float]]:
    """Yield the target of each editable frame, with its nearness to the error.

    Nearness is 1 for the innermost frame, and halves with each frame further out.
    """
    frames = [frame for frame in failure.frames if evidence.editable(frame.path)]
    for place, frame in enumerate(frames, 1):
        holder = evidence.tree.source(frame.path).definition_at(frame.line)
        name = f"::{holder.name}" if holder and holder.kind != "class" else ""
        yield frame.path + name, 0.5 ** (len(frames) - place)


def _test_text(failure: Failure, evidence: Evidence) -> str:
    """Return the failing test's code and the start of its error message."""
    test = evidence.test_of(failure)
    return f"{test[0].code(test[1]) if test else ''} {failure.message[:500]}"
