"""Records the last run's result: the provisional fixes are confirmed, or one is taken back."""

from dataclasses import replace

from ..events import Emit
from ..fixers.progress import verdict_signature
from ..records import Verdict
from ..verify.last_run import Confirmation
from .attempts import record_miss
from .state import LoopState, TrackedFix
from .stopping import escalate_if_stuck


def confirm_fixes(state: LoopState, found: Confirmation) -> LoopState:
    """Return the state with every provisional fix confirmed.

    The last run may cure more tests, or raise more flags, than the fixes did one by one. Those go
    to the last fix.
    """
    fixes, whole = state.fixes_that_are("provisional"), found.verdict
    verdicts = [_update_verdict(fix.attempt.verdict, found) for fix in fixes]
    credited = {nodeid for verdict in verdicts for nodeid in verdict.fixed}
    flagged = {finding.message for verdict in verdicts for finding in verdict.findings}
    verdicts[-1] = replace(
        verdicts[-1],
        fixed=(*verdicts[-1].fixed, *(n for n in whole.fixed if n not in credited)),
        findings=(*verdicts[-1].findings, *(f for f in whole.findings if f.message not in flagged)),
    )
    confirmed = (
        replace(fix, status="confirmed", attempt=replace(fix.attempt, verdict=verdict))
        for fix, verdict in zip(fixes, verdicts, strict=True)
    )
    after = state.with_fixes("provisional", *confirmed).with_base(found.state)
    if state.needs_regrouping or found.state.failures.keys() != state.base.failures.keys():
        return after
    # The same tests fail in the same files, so the groups and the call map still hold.
    base = replace(found.state, untraced=frozenset())
    return replace(after, base=base, grouped_at=after.revision)


def _update_verdict(verdict: Verdict, found: Confirmation) -> Verdict:
    """Return a fix's verdict with the last run's tally, which is always the first evidence."""
    fixed = tuple(nodeid for nodeid in verdict.fixed if nodeid not in found.state.failures)
    evidence = (found.verdict.evidence[0], *verdict.evidence[1:])
    return replace(verdict, fixed=fixed, evidence=evidence)


def take_back(state: LoopState, found: Confirmation, position: int) -> LoopState:
    """Return the state without the provisional fix at this position. Later ones are shelved."""
    fixes = state.fixes_that_are("provisional")
    fixes[0] = replace(fixes[0], before=found.base)  # The next last run starts from there again.
    shelved = (replace(fix, status="shelved") for fix in fixes[position + 1 :])
    return state.with_fixes("provisional", *fixes[:position], *shelved).with_base(found.state)


def resume_group(state: LoopState, blamed: TrackedFix, verdict: Verdict, emit: Emit) -> LoopState:
    """Return the state in which a blamed fix's group goes on, with that fix as its latest miss.

    The group gets back the fixer and the conversation that it had when it made the fix.
    """
    then, miss = blamed.group, replace(blamed.attempt, verdict=verdict)
    tests = set(then.tests if then else ())
    number = next((n for n, g in enumerate(state.groups) if tests.intersection(g.tests)), None)
    if then is None or number is None:
        return state
    if then.fixers and then.fixers[0].spends_requests:
        progress = then.progress.after([verdict_signature(verdict)], len(verdict.broken))
        then = replace(then, progress=progress)
    group = replace(
        then,
        failures=state.groups[number].failures,
        suspects=None,
        history=(*(attempt for attempt in then.history if attempt.verdict.fault), miss),
        draft=then.draft and then.draft.moved_to(state.base),
    )
    group = escalate_if_stuck(group, state.budget, emit)
    return record_miss(miss, blamed.patch, group, state.with_group(number, group))
