"""Puts into words where old and new code differ, and leaves out what a reviewer could not use."""

import operator
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ..core.observations import LineOutcome, Observations, Pair, PairedTrials
from ..core.source import parse
from .case import Case

_MOST_EXAMPLES, _MOST_OF_ONE_SUBJECT = 5, 2
_LONGEST_RESULT = 60
# These are the kinds of difference, the most alarming first. A difference is "meant" if the test's
# own input shows one too.
_NOW_RAISES, _OTHER_RESULT, _NOW_RETURNS, _MEANT = range(4)


class _Difference(NamedTuple):
    kind: int
    line: int  # This is the test's line, or 0 for a call.
    text: str


def describe_difference(pair: Pair) -> str:
    """Describe the first difference in a pair, or return nothing if it would not be understood.

    An example is "`edit(role=GUEST)` raised PermissionError and now returns".
    """
    return found.text if (found := _find_difference(pair)) else ""


def pick_examples(case: Case, seen: Observations) -> list[str]:
    """Return a few differences for a reviewer to check. What now raises comes first."""
    changed = {target.partition("::")[2] for target in case.patch.targets}
    # A call of a changed function is the most direct example, and a variant of a test the least.
    subjects = sorted(seen.comparisons, key=lambda one: (not one.path, one.name not in changed))
    found = [d for one in subjects for d in islice(_examples_of(one), _MOST_OF_ONE_SUBJECT)]
    found.sort(key=lambda difference: difference.kind)
    examples: dict[str, _Difference] = {}
    for difference in found:
        # Calls of one function that end alike are one example. One meant difference is enough.
        gist = re.sub(r"(with `.*?`, )?(`[^`(]*)[^`]*`|gave .*|gives .*", r"\2", difference.text)
        examples.setdefault("" if difference.kind == _MEANT else gist, difference)
    return [difference.text for difference in examples.values()][:_MOST_EXAMPLES]


def _examples_of(subject: PairedTrials) -> Iterator[_Difference]:
    """Yield the simplest difference of each kind that a subject's inputs show."""
    own = subject.pairs[0]
    is_meant = own.old.answer != own.new.answer
    as_written = _find_difference(own)
    simplest: dict[int, _Difference] = {}
    # Inputs of the test's own type come before odd ones, and short ones before long ones.
    for pair in sorted(
        subject.pairs, key=lambda p: (p.input.alteration == "odd", len(p.input.label))
    ):
        found = _find_difference(pair)
        if not found or not parse(pair.input.label or "0") or " more]..." in pair.input.label:
            continue  # The call could not be pasted.
        if is_meant and found.kind == _OTHER_RESULT and "<" in pair.old.result:
            continue  # An object may only keep its state in another form.
        # A variant that only repeats the test's own difference is not its cause.
        if pair is not own and not subject.path and as_written and as_written.line == found.line:
            continue
        kind = _MEANT if is_meant and found.kind != _NOW_RAISES else found.kind
        place = f", in {subject.test or subject.name}"
        is_complete = subject.path and not pair.input.label.startswith("self.")
        simplest.setdefault(
            kind, _Difference(kind, found.line, found.text + place * (not is_complete))
        )
    yield from sorted(simplest.values())


def _find_difference(pair: Pair) -> _Difference | None:
    old, new = ({outcome.line: outcome for outcome in run.outcomes} for run in pair)
    for line in sorted(old.keys() | new.keys()):
        was, now = old.get(line), new.get(line)
        outcome = was or now
        if not outcome or not outcome.code or (was and now and was.text == now.text):
            continue
        silent = pair.new if was else pair.old
        if not (was and now) and (outcome.text.startswith("gave") or line not in silent.completed):
            return None  # One run ended sooner, in a fixture or at another kind of check.
        label = pair.input.label
        if (_raised(was) and _raised(now)) or not _is_visible_in(label, outcome.code):
            return None
        before, after = _contrast(was.text if was else "returned", now.text if now else "returns")
        after = after.replace("raised", "raises", 1).replace("gave", "gives", 1)
        given = "" if label in outcome.code else f"with `{label}`, "
        kind = _NOW_RAISES if _raised(now) else _NOW_RETURNS if _raised(was) else _OTHER_RESULT
        return _Difference(kind, line, f"{given}`{outcome.code}` {before} and now {after}")
    return None


def _raised(outcome: LineOutcome | None) -> bool:
    return outcome is not None and outcome.text.startswith("raised")


def _is_visible_in(label: str, code: str) -> bool:
    """Say whether a reader can place a changed value. A bare `2` could stand anywhere."""
    return label in code or bool(re.search(r"[\w\]]\(|\w ?=", label))


def _contrast(before: str, after: str) -> tuple[str, str]:
    """Shorten two outcomes so that the place where they differ stays in view."""
    shared = sum(takewhile(bool, map(operator.eq, before, after)))
    if max(len(before), len(after)) > _LONGEST_RESULT and shared > _LONGEST_RESULT // 2:
        before, after = (f"gave ...{text[shared - 15 :]}" for text in (before, after))
    first, second = (
        t[:_LONGEST_RESULT] + "..." * (len(t) > _LONGEST_RESULT) for t in (before, after)
    )
    return first, second
