"""Finds out whether the user's own command would exit 0. Passing tests are not enough."""

from ..records import Invocation
from ..runs.protocol import Job
from .reruns import Reruns
from .state import SuiteState


def why_not_zero(state: SuiteState, reruns: Reruns, invocation: Invocation) -> str:
    """Return why the command may not exit 0 though no test fails, or nothing if it does."""
    status = state.exit_status
    if invocation.has_coverage_gate and invocation.takes_a_short_cut:
        return "with --lf or --sw, the coverage limit cannot be checked"
    if invocation.has_coverage_gate or reruns.whole_suite:  # The last run was not that command.
        job = Job(scope="as typed", measures_coverage=True)
        stage = "running your own command"
        status = reruns.run(stage, state.tree, job, state, must_exit=lambda run: True).exit_status
    if status is None:
        return "your own command was not seen to end"
    if status:
        return f"`{invocation.command}` still exits with status {status}; run it to see why"
    return ""
