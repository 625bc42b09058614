"""Writes what a model sees when it is asked for challenge tests.

A fixer needs the faulty lines. This model needs to know what the code is meant to do, so it gets
docstrings, callers and other tests too, and whole files where they fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from posixpath import basename, dirname

from ..core.ids import Address
from ..core.text import clip, some
from ..patches import Patch
from ..records import Brief, Excerpt, Failure
from .changes import as_diff
from .evidence import Evidence
from .excerpts import render
from .failures import describe
from .packing import is_within
from .suspects import rank

_MOST_SUSPECTS, _MOST_CALLERS, _MOST_CALLEES, _MOST_TESTS = 5, 4, 6, 5


def brief_on_failures(
    groups: Sequence[tuple[Sequence[Failure], Sequence[str]]],
    unrelated: Sequence[str],
    beside: str,
    evidence: Evidence,
    size: int,
) -> Brief:
    """Describe failures and the code as it was, in about `size` characters.

    Each group is the failures of one cause, with the targets that its fix changed. Only their old
    code is shown. The `unrelated` tests still fail, and `beside` is the neighbouring test module.
    """
    share = min(size // (3 * len(groups)), 5000)
    sections = [
        f"# Failure {number}\n\n{describe(failures, evidence, share)}"
        for number, (failures, _) in enumerate(groups, 1)
    ]
    if unrelated:
        sections.append(f"# Other bugs, which are not your subject\n\n{some(list(unrelated))}")
    subjects = [
        [*changed, *(suspect.target for suspect in rank(failures, evidence)[:_MOST_SUSPECTS])]
        for failures, changed in groups
    ]
    in_turn = [target for row in zip_longest(*subjects) for target in row if target]
    return _with_code(sections, "The code as it is", in_turn, beside, evidence, size)


def brief_on_change(
    patch: Patch, messages: str, beside: str, evidence: Evidence, size: int
) -> Brief:
    """Describe someone's change by its commit messages, its diff and the new code."""
    sections = [f"# The commit messages\n\n{clip(messages, size // 10)}"] if messages else []
    sections.append(f"# The change\n\n{as_diff(patch, size // 2)}")
    changed = [t for t in sorted(patch.targets) if evidence.editable(Address.parse(t).path)]
    return _with_code(sections, "The code with the change", changed, beside, evidence, size)


def _with_code(
    sections: list[str], title: str, subjects: list[str], beside: str, evidence: Evidence, size: int
) -> Brief:
    """Return the sections, followed by as much of the subjects and their surroundings as fits."""
    room = size - len("\n\n".join(sections))
    targets = dict.fromkeys([*subjects, *_surroundings(subjects, beside, evidence)])
    wanted = [Excerpt(*Address.parse(target), reason="for challenge tests") for target in targets]
    # Definitions come first. What room is left then shows whole classes, and then whole files.
    classes = (
        replace(one, name=one.name.rpartition(".")[0]) for one in wanted if one.target in subjects
    )
    wanted += [one for one in classes if one.name]
    files = dict.fromkeys([*(one.path for one in wanted), beside])
    wanted += (Excerpt(path, "", reason="for challenge tests") for path in files)
    texts: dict[Excerpt, str] = {}
    for excerpt in wanted:
        source, definitions = evidence.find(excerpt.target)
        if (definitions if excerpt.name else source.data) and not is_within(excerpt, [*texts]):
            kept = {shown: text for shown, text in texts.items() if not is_within(shown, [excerpt])}
            kept[excerpt] = render(excerpt, evidence, ())
            texts = kept if sum(map(len, kept.values())) <= room else texts
    shown = sorted(texts, key=lambda excerpt: list(files).index(excerpt.path))
    code = "\n\n".join(texts[excerpt] for excerpt in shown)
    return Brief("\n\n".join([*sections, f"# {title}\n\n{code}"]), tuple(shown))


def _surroundings(subjects: Sequence[str], beside: str, evidence: Evidence) -> Iterator[str]:
    """Yield some tests of the subjects, their callers, what they call, and the shared fixtures."""
    leading = subjects[:_MOST_SUSPECTS]
    words = [Address.parse(target).short_name for target in leading]
    # The best examples are the tests that name a subject, and then those that run little else.
    ran = {n: calls for n, calls in evidence.calls.items() if set(leading[:2]).intersection(calls)}
    ranked = sorted(ran, key=lambda n: (not any(w in n for w in words[:2]), len(ran[n])))
    tests = (Address.parse(nodeid) for nodeid in ranked)
    yield from islice(dict.fromkeys(f"{t.path}::{t.qualified_name}" for t in tests), _MOST_TESTS)
    named = {word for t in leading[:2] for d in evidence.find(t)[1] for word in d.mentions}
    reached = dict.fromkeys(target for nodeid in ranked[:20] for target in sorted(ran[nodeid]))
    callees = (t for t in reached if Address.parse(t).short_name in named and t not in subjects)
    callers = (
        f"{source.path}::{definition.name}"
        for word in words
        if word and not word.startswith("__")
        for source in evidence.files_containing(word)
        for definition in source.definitions
        if definition.kind == "function" and not definition.nested and word in definition.mentions
    )
    fixtures = (
        f"{path}::{definition.name}"
        for path in conftests_above(beside, evidence.tree.paths)
        for definition in evidence.tree.source(path).definitions
        if "fixture" in definition.mentions and not definition.parent
    )
    yield from islice((caller for caller in callers if caller not in subjects), _MOST_CALLERS)
    yield from chain(islice(callees, _MOST_CALLEES), fixtures)


def conftests_above(module: str, paths: Sequence[str]) -> tuple[str, ...]:
    """Return those of the paths that are conftest files of a test module."""
    conftests = (path for path in paths if basename(path) == "conftest.py")
    return tuple(
        p for p in conftests if f"/{module}".startswith(f"/{dirname(p)}/".replace("//", "/"))
    )
