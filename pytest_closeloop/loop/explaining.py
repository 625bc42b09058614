"""Runs only the loop's first steps, for `--closeloop-explain`. No model is asked."""

from contextlib import closing

from ..context.causes import cause_of
from ..context.grouping import group_by_cause
from ..core.diagnosis import Diagnosis
from ..core.text import count
from ..events import Emit
from ..records import Halt
from ..runs.scratch.secrets import in_env_files
from ..verify.verifier import Verifier
from .result import describe_set_aside
from .session import Start
from .surroundings import with_finders

_MOST_CAUSES, _MOST_LEADS = 10, 3


def diagnose(start: Start, emit: Emit, *, in_full: bool) -> Diagnosis:
    """Group the failures and rank their suspects. They run again, for their values and clues."""
    root, workspace, redact = start.invocation.root, start.workspace, start.redact
    notes = []
    with closing(workspace):
        redact.learn(in_env_files(root, workspace.copy()))
        verifier = Verifier(
            start.invocation, start.settings, workspace=workspace, redact=redact, emit=emit
        )
        state = verifier.read_users_run(start.run)
        try:
            state = verifier.reproduce_only(state)
        except Halt as halt:
            notes.append(f"No values were recorded. {halt}")
        surroundings, finders = with_finders(root, verifier, state, start.settings, doubts_all=True)
        try:
            if not notes:
                finders.rerun()
        except Halt as halt:
            notes.append(f"The search for causes was cut short. {halt}")
        evidence = surroundings.gather_evidence(state)
        groups = group_by_cause(state.failures.values(), evidence)
        shown = groups if in_full else groups[:_MOST_CAUSES]
        causes = tuple(cause_of(group, evidence, _MOST_LEADS * (1 + in_full)) for group in shown)
    if len(groups) > len(shown):
        notes.append(f"-v shows {count(len(groups) - len(shown), 'more cause')}.")
    return redact.record(Diagnosis(causes, (*notes, *describe_set_aside(state))))
