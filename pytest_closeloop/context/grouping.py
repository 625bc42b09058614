"""Puts failures that probably have one cause together."""

from collections.abc import Hashable, Iterable

from ..records import Failure, function_of
from .evidence import Evidence
from .missing import what_is_missing
from .suspects import rank_executed

_LEADING = 3  # Groups that share one of their few best suspects are merged,
_CLOSE = 0.8  # if it scores this near to the best in both.


def group_by_cause(failures: Iterable[Failure], evidence: Evidence) -> list[tuple[Failure, ...]]:
    alike: dict[Hashable, list[Failure]] = {}
    for failure in failures:
        alike.setdefault(_grouping_key(failure, evidence), []).append(failure)
    groups: list[list[Failure]] = []
    by_suspect: dict[str, list[Failure]] = {}
    for members in alike.values():
        suspects = rank_executed(members[:20], evidence)[:_LEADING]
        leading = [s.target for s in suspects if s.score >= _CLOSE * suspects[0].score]
        group = next((by_suspect[target] for target in leading if target in by_suspect), None)
        if group is None:
            groups.append(group := [])
        group += members
        for target in leading:
            by_suspect.setdefault(target, group)
    # What cannot be collected comes first: it hides other tests.
    return sorted(map(tuple, groups), key=lambda members: members[0].phase != "collect")


def _grouping_key(failure: Failure, evidence: Evidence) -> Hashable:
    if missing := what_is_missing(failure):
        return frozenset(missing)
    if failure.frames and evidence.editable(failure.frames[-1].path):
        return failure.place
    if failure.phase in ("collect", "setup"):  # Every file or test that meets it fails alike.
        return failure.place
    return function_of(failure.nodeid)


def representatives(failures: tuple[Failure, ...], most: int = 2) -> list[Failure]:
    """The failures to show in full: the first, then those that differ most from it."""
    first = failures[0]
    others = sorted(
        failures[1:],
        key=lambda f: (f.exception == first.exception, f.test == first.test),
    )
    is_alike = first.phase != "call"  # The same import or fixture fails in the same way.
    return [first, *(f for f in others if not (is_alike and f.place == first.place))][:most]
