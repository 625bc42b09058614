"""One track for each group of failures: who is to try, and what has been tried."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..fixers.task import Attempt, Fixer
from ..records import Failure, Stop
from .asking import Asker
from .progress import fair_share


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


def next_track(tracks: Sequence[Track], iterations_left: int) -> Track | None:
    """Fixers that cost nothing go first. Then each group in turn gets a share of the cap."""
    waiting = [track for track in tracks if track.stop is None]
    for track in waiting:
        if not isinstance(track.fixers[0], Asker):
            return track
    for track in waiting:
        if track.requests < track.quota:
            return track
    if neediest := min(waiting, key=lambda track: track.requests, default=None):
        neediest.quota = neediest.requests + fair_share(iterations_left, len(waiting))
    return neediest


def carry_over(new: Iterable[Track], old: Sequence[Track]) -> list[Track]:
    """After a fix: a group that it left as it was keeps its stop, and what it has used."""
    tracks = list(new)
    for track in tracks:
        for before in (before for before in old if set(track.tests) <= set(before.tests)):
            track.requests, track.quota = before.requests, before.quota
            if _places(track) == _places(before):
                track.history, track.stop, track.message = (
                    before.history,
                    before.stop,
                    before.message,
                )
                track.suspects = before.suspects
                names = {type(fixer) for fixer in before.fixers}
                models = {f.wanted for f in before.fixers if isinstance(f, Asker)}
                track.fixers = [
                    fixer
                    for fixer in track.fixers
                    if (
                        fixer.wanted in models if isinstance(fixer, Asker) else type(fixer) in names
                    )
                ]
    return tracks


def _places(track: Track) -> set[tuple[str, ...]]:
    return {(failure.nodeid, *failure.place) for failure in track.failures}
