"""Puts failures that probably have one cause together."""

from collections.abc import Hashable, Iterable

from ..records import Failure, function_of
from .evidence import Evidence
from .missing import what_is_missing
from .suspects import rank_executed

# Groups are merged if they share a leading suspect. That is one of a group's `_LEADING` best,
# with at least the share `_CLOSE` of its best score.
_LEADING = 3
_CLOSE = 0.8


def group_by_cause(failures: Iterable[Failure], evidence: Evidence) -> list[tuple[Failure, ...]]:
    """Group failures that look alike, then merge the groups that share a leading suspect."""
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
    # Collection errors come first, because they hide other tests.
    return sorted(map(tuple, groups), key=lambda members: members[0].phase != "collect")


def _grouping_key(failure: Failure, evidence: Evidence) -> Hashable:
    """Return a key that is equal for failures that look alike.

    They are alike if they miss the same name, raise the same error at the same line of the source
    or of a set-up, or else are parametrized cases of one test.
    """
    if missing := what_is_missing(failure):
        return frozenset(missing)
    is_in_source = failure.frames and evidence.editable(failure.frames[-1].path)
    # A broken import or fixture fails in the same place for all that use it.
    if is_in_source or failure.phase in ("collect", "setup"):
        return failure.place
    return function_of(failure.nodeid)


def representatives(failures: tuple[Failure, ...], most: int) -> list[Failure]:
    """Choose up to `most` failures to show in full: the first, then those least like it."""
    first = failures[0]
    others = sorted(
        failures[1:],
        key=lambda f: (f.exception == first.exception, f.test == first.test),
    )
    is_alike = first.phase != "call"  # Outside a test's body, the same place means the same cause.
    return [first, *(f for f in others if not (is_alike and f.place == first.place))][:most]
