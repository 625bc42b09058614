"""Decides when a model has had its chance, and explains a loop that has run out of work."""

from ..events import Emit, Escalated
from ..fixers.progress import Progress
from ..llm.budget import Budget
from ..records import Halt, Stop
from ..settings import Settings
from .groups import Group, fair_share
from .state import LoopState

_STUCK = {
    "no_progress": "Attempts kept showing nothing new.",
    "degradation": "Each of the last attempts broke more tests than the one before.",
    "max_iterations": "The model used its share of max_iterations.",
}


def escalate_if_stuck(group: Group, budget: Budget, emit: Emit) -> Group:
    """Pass the group on to the next model, or to a person, if its model is stuck."""
    is_getting_on = group.keeps_the_turn and not group.progress.stale
    if not group.fixers or is_getting_on:
        return group
    stop = _why_stuck(group.progress, len(group.fixers), budget)
    return _escalate(group, stop, _STUCK[stop], emit) if stop else group


def give_up(group: Group, reason: str, emit: Emit) -> Group:
    return _escalate(group, "gave_up", f"The model gave up: {reason}", emit)


def _escalate(group: Group, stop: Stop, message: str, emit: Emit) -> Group:
    group = group.pass_on(stop, message)
    emit(Escalated(group.tests, message, group.fixers[0].key if group.fixers else None))
    return group


def _why_stuck(progress: Progress, models_left: int, budget: Budget) -> Stop | None:
    if not progress.requests:
        return None
    if stop := progress.stuck(budget.settings.no_progress_after):
        return stop
    share = fair_share(budget.iterations_left + progress.requests, models_left)
    another_waits = models_left > 1 and budget.iterations_left > 0
    return "max_iterations" if another_waits and progress.requests >= share else None


def why_it_ended(state: LoopState, settings: Settings) -> Halt:
    """Return the ending of a loop that ran out of work, as opposed to running into a cap."""
    if not (remaining := state.base.remaining):
        return Halt("success", "")
    for group in state.groups:
        if group.stop and group.awaits_permission:
            return Halt(group.stop, "A patch is waiting for your permission to run.")
        if group.stop:
            next_step = _suggest_next_step(group.stop, settings)
            return Halt(group.stop, f"{group.message} {next_step}".strip())
    stop = state.base.aside[remaining[0]].stop
    return Halt(stop, "No failure is left that an edit could cure.")


def _suggest_next_step(stop: Stop, settings: Settings) -> str:
    if stop == "gave_up":
        return ""
    if stop == "exhausted":
        return (
            f"The built-in fixer {'is off' if settings.builtin == 'off' else 'found no fix'}, "
            "and no model is set. To connect one, set OPENAI_API_KEY, or base_url or "
            "model_command under [tool.closeloop]; `closeloop doctor` then tries it."
        )
    return "Give a hint with --closeloop-hint, or a stronger model in escalate_to."
