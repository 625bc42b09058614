"""Keeps track of each group of failures, and chooses whose turn it is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..fixers.progress import Progress, failure_signature
from ..fixers.protocol import Attempt, Fixer
from ..fixers.recall import Recall
from ..records import Excerpt, Failure, Stop, collectors_of
from .drafts import Draft


@dataclass(frozen=True)
class Group:
    """A Group is the failures of one likely cause, with who is to try it and what was tried."""

    failures: tuple[Failure, ...]
    fixers: tuple[Fixer, ...]  # These are still to try it, the current one first.
    progress: Progress  # This is the current fixer's.
    suspects: tuple[Excerpt, ...] | None = None  # They are ranked when they are first needed.
    history: tuple[Attempt, ...] = ()
    requests: int = 0
    quota: int = 0  # It may make this many requests before another group has its turn.
    stop: Stop | None = None  # This says why no fixer is left, and `message` explains it.
    message: str = ""
    draft: Draft | None = None
    keeps_the_turn: bool = False  # Its fixer awaits an answer, or is halfway through an edit.

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)

    @property
    def draft_revision(self) -> int | None:
        """Return a number that changes with each step of the draft, or None if there is none."""
        return self.draft.tree.revision if self.draft else None

    @property
    def failures_now(self) -> tuple[Failure, ...]:
        """Return the failures as they are with the draft.

        Those that the draft got further come first, even if they belong to another group.
        """
        if not self.draft or not self.draft.last_seen.moved:
            return self.failures
        own, state = set(self.tests), self.draft.last_seen
        moved = set(state.moved)
        return tuple(
            failure
            for failure in state.to_repair
            if failure.nodeid in moved or not own.isdisjoint(collectors_of(failure.nodeid))
        )

    @property
    def awaits_permission(self) -> bool:
        """Say whether one of its patches was not run because of a hazard."""
        return any(attempt.withheld for attempt in self.history)

    def pass_on(self, stop: Stop, message: str) -> "Group":
        """Return the group with its next fixer. If there is none, it ends for this reason."""
        if len(self.fixers) == 1:
            return self.end(stop, message)
        progress = no_progress_yet(self.failures_now)
        return replace(self, fixers=self.fixers[1:], progress=progress, keeps_the_turn=False)

    def end(self, stop: Stop, message: str) -> "Group":
        return replace(self, fixers=(), stop=stop, message=message, keeps_the_turn=False)


def no_progress_yet(failures: Iterable[Failure]) -> Progress:
    """Return a fixer's progress at its start. The present failures count as already seen."""
    return Progress(frozenset({failure_signature(failures)}))


def fair_share(iterations_left: int, claimants: int) -> int:
    return max(1, iterations_left // max(claimants, 1))


def choose_group(groups: Sequence[Group], iterations_left: int) -> tuple[int, Group] | None:
    """Return the position of the group whose turn it is, and that group, or None if all are done.

    Work that is under way goes on. Otherwise fixers that cost nothing go first, and then each
    group in turn gets a share of the requests that are left.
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


def carry_over(new: Iterable[Group], old: Sequence[Group]) -> tuple[Group, ...]:
    """Return the groups that were formed after a fix, each with what its tests have used up."""
    by_test = {nodeid: group for group in old for nodeid in group.tests}
    return tuple(_continue_group(group, by_test.get(group.tests[0])) for group in new)


def _continue_group(group: Group, before: Group | None) -> Group:
    if before is None or not set(group.tests) <= set(before.tests):
        return group
    if _places(group) != _places(before):
        return replace(group, requests=before.requests, quota=before.quota)
    # The fix left this group as it was, so those who have had their turn get no other.
    still_to_try = {fixer.key for fixer in before.fixers}
    if still_to_try:  # A saved fix may fit only now, on top of this one.
        still_to_try.add(Recall.key)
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
