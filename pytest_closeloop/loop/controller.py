"""The loop: failure, brief, proposal, patch, verdict. Only what is strictly better is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..events import Escalated
from ..fixers.task import Attempt, Task
from ..records import Halt, Stop
from ..verify.cascade import Outcome
from .asking import Asker
from .progress import fair_share, observation
from .tracks import Track, carry_over, next_track
from .workshop import Workshop

_STUCK = {
    "no_progress": "Attempts kept showing nothing new.",
    "degradation": "Each of the last attempts broke more tests than the one before.",
    "max_iterations": "The model used its share of max_iterations.",
}


@dataclass
class Controller:
    workshop: Workshop
    on_attempt: Callable[[Task, Attempt], None]
    on_kept: Callable[[Attempt], None]
    tracks: list[Track] = field(default_factory=list)

    def run(self) -> None:
        """Returns when no group is left to work on. Raises Halt when a limit ends the session."""
        workshop = self.workshop
        self.tracks = workshop.tracks()
        while track := next_track(self.tracks, workshop.models.budget.iterations_left):
            task = workshop.task(track)
            verified: list[tuple[Attempt, Outcome]] = []
            try:
                self._try(track, task, verified)
            finally:  # Whatever ends the session, what has verified is not lost.
                if verified:
                    attempt, outcome = max(verified, key=lambda pair: _merit(pair[0]))
                    workshop.keep(outcome.state)
                    self.on_kept(attempt)
            if verified:
                workshop.retrace()
                self.tracks = carry_over(workshop.tracks(), self.tracks)
            elif track.stop is None:
                self._escalate_if_stuck(track)

    def _try(self, track: Track, task: Task, verified: list[tuple[Attempt, Outcome]]) -> None:
        """One proposal from the track's current fixer, or `candidates` of them from a model."""
        fixer, workshop = track.fixers[0], self.workshop
        is_model = isinstance(fixer, Asker)
        for number in range(workshop.settings.candidates if is_model else 1):
            if number and not workshop.models.budget.iterations_left:
                return None
            proposal = fixer.propose(task, track.history)
            track.requests += is_model
            if proposal is None:
                return self._pass_on(track, "exhausted", "")
            if proposal.give_up:
                track.stop, track.message = "gave_up", f"The model gave up: {proposal.give_up}"
                return None
            attempt, outcome = workshop.attempt(fixer.name, proposal, task)
            track.history.append(attempt)
            self.on_attempt(task, attempt)
            if not attempt.verdict.fault:
                verified.append((attempt, outcome))
            if outcome.interruption:
                raise outcome.interruption
            if isinstance(fixer, Asker):
                self._learn(fixer, attempt)
        return None

    def _learn(self, asker: Asker, attempt: Attempt) -> None:
        verdict = attempt.verdict
        broken = len(verdict.broken) if verdict.fault == "tests" else None
        asker.progress = asker.progress.after(
            [observation(verdict), *attempt.proposal.lookups], broken
        )
        if verdict.fault == "tests" and not asker.progress.stale:
            self.workshop.cascade.trials.allow_longer()

    def _escalate_if_stuck(self, track: Track) -> None:
        asker, workshop = track.fixers[0], self.workshop
        if not isinstance(asker, Asker) or not asker.progress.requests:
            return
        stop = asker.progress.stuck(workshop.settings.no_progress_after)
        left = workshop.models.budget.iterations_left
        share = fair_share(left + asker.progress.requests, len(track.fixers))
        if not stop and left and len(track.fixers) > 1 and asker.progress.requests >= share:
            stop = "max_iterations"
        if stop:
            self._pass_on(track, stop, _STUCK[stop])
            successor = track.fixers[0] if track.fixers else None
            name = successor.wanted if isinstance(successor, Asker) else None
            workshop.emit(Escalated(track.tests, _STUCK[stop], name))

    def _pass_on(self, track: Track, stop: Stop, message: str) -> None:
        del track.fixers[0]
        if not track.fixers:
            track.stop, track.message = stop, message

    def ending(self) -> Halt:
        """Why the loop is over, once `run` has returned."""
        state = self.workshop.state
        if not state.remaining:
            return Halt("success", "")
        for track in self.tracks:
            if track.stop:
                return Halt(track.stop, f"{track.message} {self._advice(track.stop)}".strip())
        return Halt(
            state.aside[state.remaining[0]].stop, "No failure is left that an edit could cure."
        )

    def _advice(self, stop: Stop) -> str:
        if stop == "exhausted":
            is_off = self.workshop.settings.builtin == "off"
            return (
                f"{'The built-in fixer is off' if is_off else 'The built-in fixer found no fix'}, "
                "and no model is set. To connect one, set OPENAI_API_KEY, or base_url under "
                "[tool.closeloop] for a local server; `closeloop doctor` then tries it."
            )
        if stop == "gave_up":
            return ""
        return (
            "Give a hint with @pytest.mark.closeloop(hint=...), or a stronger model in escalate_to."
        )


def _merit(attempt: Attempt) -> tuple[int, int, int]:
    size = len(attempt.patch.data) if attempt.patch else 0
    return len(attempt.verdict.fixed), -len(attempt.verdict.findings), -size
