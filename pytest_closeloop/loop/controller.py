"""The loop: failure, brief, proposal, patch, verdict. Only what is strictly better is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..fixers.protocol import Attempt, Task
from ..verify.cascade import Outcome
from .attempts import Assessor
from .groups import Track, carry_over, next_track
from .lineup import Workshop
from .stopping import escalate_if_stuck


@dataclass
class Controller:
    workshop: Workshop
    assessor: Assessor
    on_attempt: Callable[[Task, Attempt], None]
    on_kept: Callable[[Attempt], None]
    tracks: list[Track] = field(default_factory=list)

    def run(self) -> None:
        """Returns when no group is left to work on. Raises Halt when a limit ends the session."""
        workshop, models = self.workshop, self.workshop.models
        self.tracks = workshop.tracks()
        while track := next_track(self.tracks, models.budget.iterations_left):
            if self._take_turn(track):
                workshop.retrace()
                self.tracks = carry_over(workshop.tracks(), self.tracks)
            else:
                escalate_if_stuck(track, models.budget, workshop.emit)

    def _take_turn(self, track: Track) -> bool:
        """Once round the loop, for one group of failures. True if the state has changed."""
        workshop, fixer = self.workshop, track.fixers[0]
        task = workshop.task(track)
        verified: list[tuple[Attempt, Outcome]] = []
        try:
            for proposal in track.proposals(task):
                attempt, outcome = self.assessor.assess(fixer.name, proposal, task, workshop.state)
                self.on_attempt(task, attempt)
                track.learn_from(attempt)
                if not attempt.verdict.fault:
                    verified.append((attempt, outcome))
                elif outcome.state is not workshop.state:  # It showed that a failure is gone.
                    workshop.keep(outcome.state)
                    return True
                if outcome.interruption:
                    raise outcome.interruption
        finally:  # Whatever ends the session, what has verified is not lost.
            if verified:
                best, outcome = max(verified, key=lambda pair: _merit(pair[0]))
                workshop.keep(outcome.state)
                self.on_kept(best)
        return bool(verified)


def _merit(attempt: Attempt) -> tuple[int, int, int]:
    """More tests fixed, then fewer doubts, then a smaller patch."""
    size = len(attempt.patch.data) if attempt.patch else 0
    return len(attempt.verdict.fixed), -len(attempt.verdict.findings), -size
