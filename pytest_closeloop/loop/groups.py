"""A group is the failures of one likely cause: who is to try it, and what has been tried."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..fixers.progress import Progress, failure_signature
from ..fixers.protocol import Attempt, Fixer
from ..records import Excerpt, Failure, Stop, collectors_of
from .drafts import Draft


@dataclass(frozen=True)
class Group:
    failures: tuple[Failure, ...]
    fixers: tuple[Fixer, ...]  # Those still to try, the current one first.
    progress: Progress  # Of the current one.
    suspects: tuple[Excerpt, ...] | None = None  # Ranked at its first turn.
    history: tuple[Attempt, ...] = ()
    requests: int = 0
    quota: int = 0  # The requests that it has been granted.
    stop: Stop | None = None  # Why no fixer is left.
    message: str = ""
    draft: Draft | None = None
    keeps_the_turn: bool = False  # Its fixer awaits an answer, or is halfway through an edit.

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)

    @property
    def failures_now(self) -> tuple[Failure, ...]:
        """As they are with the draft. Those that it got further lead, though another group's."""
        if not self.draft or not self.draft.last_run.moved:
            return self.failures
        own, state = set(self.tests), self.draft.last_run
        moved = set(state.moved)
        return tuple(
            failure
            for failure in state.to_repair
            if failure.nodeid in moved or not own.isdisjoint(collectors_of(failure.nodeid))
        )

    @property
    def awaits_permission(self) -> bool:
        """It has a patch that was not run for a hazard. A model gets one chance to do without."""
        return any(attempt.withheld for attempt in self.history)

    def passed_on(self, stop: Stop, message: str) -> "Group":
        """To the next fixer. If there is none, the group ends for this reason."""
        if len(self.fixers) == 1:
            return self.ended(stop, message)
        progress = no_progress_yet(self.failures_now)
        return replace(self, fixers=self.fixers[1:], progress=progress, keeps_the_turn=False)

    def ended(self, stop: Stop, message: str) -> "Group":
        return replace(self, fixers=(), stop=stop, message=message, keeps_the_turn=False)


def no_progress_yet(failures: Iterable[Failure]) -> Progress:
    """The start of a fixer's progress. The failures as they are count as already seen."""
    return Progress(frozenset({failure_signature(failures)}))


def fair_share(iterations_left: int, claimants: int) -> int:
    return max(1, iterations_left // max(claimants, 1))


def next_group(groups: Sequence[Group], iterations_left: int) -> tuple[int, Group] | None:
    """The group whose turn it is, and its position; None if all are done.

    Work that is under way goes on. Else fixers that cost nothing go first, and then each group
    in turn gets a share of the cap.
    """
    waiting = [(number, group) for number, group in enumerate(groups) if group.fixers]
    if not waiting:
        return None
    under_way = (pair for pair in waiting if pair[1].keeps_the_turn)
    free = (pair for pair in waiting if not pair[1].fixers[0].spends_requests)
    within_quota = (pair for pair in waiting if pair[1].requests < pair[1].quota)
    if chosen := next(under_way, None) or next(free, None) or next(within_quota, None):
        return chosen
    number, group = min(waiting, key=lambda pair: pair[1].requests)
    return number, replace(group, quota=group.requests + fair_share(iterations_left, len(waiting)))


def carried_over(new: Iterable[Group], old: Sequence[Group]) -> tuple[Group, ...]:
    """The groups that were formed after a fix, each with what its tests had already used."""
    by_test = {nodeid: group for group in old for nodeid in group.tests}
    return tuple(_continued(group, by_test.get(group.tests[0])) for group in new)


def _continued(group: Group, before: Group | None) -> Group:
    if before is None or not set(group.tests) <= set(before.tests):
        return group
    if _places(group) != _places(before):
        return replace(group, requests=before.requests, quota=before.quota)
    # The fix left this group as it was, so those who have had their turn get no other.
    still_to_try = {fixer.key for fixer in before.fixers}
    fixers = tuple(fixer for fixer in group.fixers if fixer.key in still_to_try)
    suspects = None if fixers else before.suspects
    return replace(
        before,
        failures=group.failures,
        fixers=fixers,
        progress=group.progress,
        suspects=suspects,
        keeps_the_turn=False,
    )


def _places(group: Group) -> set[tuple[str, ...]]:
    return {(failure.nodeid, *failure.place) for failure in group.failures}
