"""Screens the built-in search's mutants in forks of one child."""

from collections.abc import Sequence

from ..runs.inside.screen import CAN_FORK
from ..runs.job import Job, Variant
from .state import State
from .trials import Trials, with_earlier

_MOST_PASSING_TESTS = 100


def screen(
    mutants: Sequence[tuple[str, str, str]],
    failing: tuple[str, ...],
    state: State,
    trials: Trials,
    seconds: float,
) -> list[int] | None:
    """Which of the (path, name, text) mutants pass. None where there is no fork."""
    if not CAN_FORK:
        return None
    targets = {f"{path}::{name}" for path, name, _ in mutants}
    ran = {target for nodeid in failing for target in state.calls.by_test.get(nodeid, ())}
    nearby = [
        nodeid
        for nodeid, result in state.results.items()
        if result.status == "passed"
        and not (targets & ran or ran).isdisjoint(state.calls.by_test.get(nodeid, ()))
    ]
    tests = with_earlier((*failing, *nearby[:_MOST_PASSING_TESTS]), state)
    variants = tuple(Variant(path, text, (name,)) for path, name, text in mutants)
    job = Job(tests, order="tests", screen=variants, screen_seconds=seconds)
    return list(
        trials.run("searching single edits", state.tree, job, state).notes.get("passing", ())
    )
