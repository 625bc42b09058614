"""Screens the built-in search's mutants in contained forks of one child."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.text import count
from ..runs.child.containment import CAN_CONTAIN
from ..runs.protocol import Job, Variant
from .reruns import Reruns, with_earlier
from .state import State

_MOST_PASSING_TESTS = 100
_OUTSIDE = "a database, the network, another process or a file outside the project"


@dataclass(frozen=True)
class Screened:
    passing: tuple[int, ...] = ()  # Positions among the mutants.
    obstacle: str = ""  # For the user: why the search could not try its edits.


def screen(
    mutants: Sequence[tuple[str, str, str]],
    failing: tuple[str, ...],
    state: State,
    reruns: Reruns,
    seconds: float,
) -> Screened:
    """Which of the (path, name, text) mutants pass. Given none, it only looks for an obstacle."""
    if not CAN_CONTAIN:
        return Screened(obstacle="this system cannot contain its edits")
    targets = {f"{path}::{name}" for path, name, _ in mutants}
    ran = {target for nodeid in failing for target in state.calls.by_test.get(nodeid, ())}
    relevant = targets & ran or ran
    nearby = [
        nodeid
        for nodeid, result in state.results.items()
        if result.status == "passed"
        and not relevant.isdisjoint(state.calls.by_test.get(nodeid, ()))
    ]
    job = Job(
        with_earlier((*failing, *nearby[:_MOST_PASSING_TESTS]), state),
        order="tests",
        screen=tuple(Variant(path, text, (name,)) for path, name, text in mutants),
        screen_for={nodeid: state.failures[nodeid].exception for nodeid in failing},
        screen_seconds=seconds,
    )
    notes = reruns.run("searching single edits", state.tree, job, state).notes
    if tests := notes.get("uncontained"):
        return Screened(obstacle=f"{tests[0]} uses {_OUTSIDE}")
    if notes.get("blocked") and not notes["passing"]:
        return Screened(obstacle=f"{count(notes['blocked'], 'edit')} led to {_OUTSIDE}")
    return Screened(tuple(notes.get("passing", ())))
