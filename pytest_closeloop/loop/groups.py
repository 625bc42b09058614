"""One track for each group of failures: who is to try, and what has been tried."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..fixers.model.fixer import Asker
from ..fixers.progress import fair_share
from ..fixers.protocol import Attempt, Fixer, Task
from ..records import Failure, Proposal, Stop


@dataclass
class Track:
    failures: tuple[Failure, ...]
    fixers: list[Fixer]  # Those still to try, the current one first.
    history: list[Attempt] = field(default_factory=list)
    suspects: tuple[str, ...] = ()  # The likeliest few, for a person who takes over.
    requests: int = 0
    quota: int = 0  # The requests that it has been granted.
    stop: Stop | None = None
    message: str = ""

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)

    @property
    def asker(self) -> Asker | None:
        """The current fixer, if the track goes on and it is a model."""
        fixer = None if self.stop else self.fixers[0]
        return fixer if isinstance(fixer, Asker) else None

    def proposals(self, task: Task) -> Iterator[Proposal]:
        """One from the current fixer, or `candidates` of them from a model."""
        fixer, asker = self.fixers[0], self.asker
        for _ in range(asker.candidates if asker else 1):
            proposal = fixer.propose(task, self.history)
            if asker:
                self.requests += 1
            if proposal is None:
                self.pass_on("exhausted", "")
                return
            if proposal.give_up:
                self.stop, self.message = "gave_up", f"The model gave up: {proposal.give_up}"
                return
            yield proposal

    def learn_from(self, attempt: Attempt) -> None:
        self.history.append(attempt)
        if self.asker:
            self.asker.learn_from(attempt)

    def pass_on(self, stop: Stop, message: str) -> None:
        """To the next fixer. If there is none, the track ends for this reason."""
        del self.fixers[0]
        if not self.fixers:
            self.stop, self.message = stop, message


def next_track(tracks: Sequence[Track], iterations_left: int) -> Track | None:
    """Fixers that cost nothing go first. Then each group in turn gets a share of the cap."""
    waiting = [track for track in tracks if track.stop is None]
    for track in waiting:
        if track.asker is None:
            return track
    for track in waiting:
        if track.requests < track.quota:
            return track
    if neediest := min(waiting, key=lambda track: track.requests, default=None):
        neediest.quota = neediest.requests + fair_share(iterations_left, len(waiting))
    return neediest


def carry_over(new: Iterable[Track], old: Sequence[Track]) -> list[Track]:
    """After a fix, the groups are formed anew. Each keeps what it has used."""
    return [_continued(track, old) for track in new]


def _continued(track: Track, old: Sequence[Track]) -> Track:
    before = next((one for one in old if set(track.tests) <= set(one.tests)), None)
    if before is None:
        return track
    if _places(track) != _places(before):
        return replace(track, requests=before.requests, quota=before.quota)
    # The fix left this group as it was, so those who have had their turn get no other.
    still_to_try = set(map(_identity, before.fixers))
    fixers = [fixer for fixer in track.fixers if _identity(fixer) in still_to_try]
    return replace(before, failures=track.failures, fixers=fixers)


def _places(track: Track) -> set[tuple[str, ...]]:
    return {(failure.nodeid, *failure.place) for failure in track.failures}


def _identity(fixer: Fixer) -> Hashable:
    return fixer.wanted if isinstance(fixer, Asker) else type(fixer)
