"""When a model has had its chance, and what to tell the user once nobody is left to try."""

from collections.abc import Sequence

from ..events import Emit, Escalated
from ..fixers.progress import Progress, fair_share
from ..llm.budget import Budget
from ..records import Halt, Stop
from ..settings import Settings
from ..verify.state import State
from .groups import Track

_STUCK = {
    "no_progress": "Attempts kept showing nothing new.",
    "degradation": "Each of the last attempts broke more tests than the one before.",
    "max_iterations": "The model used its share of max_iterations.",
}


def escalate_if_stuck(track: Track, budget: Budget, emit: Emit) -> None:
    """Pass the track on to the next model or, after the last, to a person."""
    if track.asker and (stop := _why_stuck(track.asker.progress, len(track.fixers), budget)):
        track.pass_on(stop, _STUCK[stop])
        emit(Escalated(track.tests, _STUCK[stop], track.asker.wanted if track.asker else None))


def _why_stuck(progress: Progress, models_left: int, budget: Budget) -> Stop | None:
    if not progress.requests:
        return None
    if stop := progress.stuck(budget.settings.no_progress_after):
        return stop
    share = fair_share(budget.iterations_left + progress.requests, models_left)
    another_waits = models_left > 1 and budget.iterations_left > 0
    return "max_iterations" if another_waits and progress.requests >= share else None


def why_it_ended(state: State, tracks: Sequence[Track], settings: Settings) -> Halt:
    """For a loop that has run out of work, not into a limit."""
    if not state.remaining:
        return Halt("success", "")
    for track in tracks:
        if track.stop:
            return Halt(track.stop, f"{track.message} {_advice(track.stop, settings)}".strip())
    stop = state.aside[state.remaining[0]].stop
    return Halt(stop, "No failure is left that an edit could cure.")


def _advice(stop: Stop, settings: Settings) -> str:
    if stop == "gave_up":
        return ""
    if stop == "exhausted":
        return (
            f"The built-in fixer {'is off' if settings.builtin == 'off' else 'found no fix'}, "
            "and no model is set. To connect one, set OPENAI_API_KEY, or base_url under "
            "[tool.closeloop] for a local server; `closeloop doctor` then tries it."
        )
    return "Give a hint with @pytest.mark.closeloop(hint=...), or a stronger model in escalate_to."
