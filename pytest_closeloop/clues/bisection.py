"""Searches a line of commits for the one at which a test began to fail. It runs nothing itself."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

# A test is "absent" from a commit that does not have it yet. It is "unknown" if it cannot run.
Standing = Literal["good", "bad", "absent", "unknown"]


class GaveUp(Exception):
    """The search may not go on. The message says why."""


@dataclass
class Boundary:
    """A Boundary is how far a search has got. Positions count back from the newest commit, 0.

    The test fails at `bad`. At `older`, if there is one, it passes or is absent. Once the search is
    complete, the commits between the two are all unknown.
    """

    bad: int = 0
    older: int | None = None
    has_passed: bool = False  # The test passes at `older`.
    why_incomplete: str = ""


def find_boundary(
    commits: int, likely: Collection[int], standing_at: Callable[[int], Standing]
) -> Boundary:
    """Search so many commits, of which the newest is bad. The `likely` ones are tried first.

    The search steps back in doubling strides until the test no longer fails, and then halves the
    range. `standing_at` may raise GaveUp.
    """
    found, unknown = Boundary(), set[int]()

    def visit(position: int) -> None:
        standing = standing_at(position)
        if standing == "unknown":
            unknown.add(position)
        elif standing == "bad":
            found.bad = position
        else:
            found.older, found.has_passed = position, standing == "good"

    parents = sorted(position + 1 for position in likely if position + 1 < commits)
    try:
        for position in dict.fromkeys([*_in_doubling_strides(parents), commits - 1]):
            if position and found.older is None:
                visit(position)
        # If the oldest commits cannot run, the test may still have passed after them.
        for _ in range(commits):
            end = min((p for p in unknown if p > found.bad), default=0)
            end = end if found.older is None else found.older
            if not (between := [p for p in range(found.bad + 1, end) if p not in unknown]):
                break
            preferred = [p for p in between if p in likely or p in parents] or between
            visit(preferred[len(preferred) // 2])
    except GaveUp as reason:
        found.why_incomplete = str(reason)
    return found


def _in_doubling_strides(positions: list[int]) -> Iterator[int]:
    """Yield the first position, the second, the fourth, the eighth and so on."""
    return (positions[2**power - 1] for power in range(len(positions).bit_length()))
