"""This module screens the built-in search's mutants in contained forks of one child."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.text import count
from ..runs.child.containment import CAN_CONTAIN
from ..runs.protocol import Job, Screening, Version
from .reruns import Reruns
from .state import SuiteState

_MOST_PASSING_TESTS = 100
_ENOUGH = 6  # After this many passing mutants, more tell the user nothing new.
_OUTSIDE = "a database, the network, another process or a file outside the project"


@dataclass(frozen=True)
class Survivors:
    """Survivors names the mutants with which the tests pass, or says why none was tried."""

    passing: tuple[int, ...] = ()  # These are positions among the mutants.
    obstacle: str = ""  # This tells the user why the search could not try its edits.


def screen(
    mutants: Sequence[Version],
    failing: tuple[str, ...],
    state: SuiteState,
    reruns: Reruns,
    seconds: float,
) -> Survivors:
    """Return the mutants with which the tests pass. Given none, only look for an obstacle."""
    if not CAN_CONTAIN:
        return Survivors(obstacle="this system cannot contain its edits")
    targets = {f"{mutant.path}::{name}" for mutant in mutants for name in mutant.names}
    ran = {target for nodeid in failing for target in state.calls.by_test.get(nodeid, ())}
    relevant = targets & ran or ran
    nearby = [
        nodeid
        for nodeid, result in state.results.items()
        if result.status == "passed"
        and not relevant.isdisjoint(state.calls.by_test.get(nodeid, ()))
    ]
    tests = state.with_earlier((*failing, *nearby[:_MOST_PASSING_TESTS]))
    exceptions = {nodeid: state.failures[nodeid].exception for nodeid in failing}
    job = Job(
        tests, order="tests", screening=Screening(tuple(mutants), exceptions, seconds, _ENOUGH)
    )
    screened = reruns.run("searching single edits", state.tree, job, state).screened
    if left_out := [nodeid for nodeid in screened.uncontainable if nodeid in failing]:
        return Survivors(obstacle=f"{left_out[0]} uses {_OUTSIDE}")
    if screened.blocked and not screened.passing:
        return Survivors(obstacle=f"{count(len(screened.blocked), 'edit')} led to {_OUTSIDE}")
    return Survivors(screened.passing)
