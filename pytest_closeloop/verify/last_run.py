"""Confirms the provisional fixes with one whole run, or finds the fix that is to blame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..core.ids import is_whole_file
from ..core.text import some
from ..guard import frozen
from ..records import Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from .baseline import complete_baseline
from .candidate import Candidate, History, Refused
from .cascade import Cascade
from .causation import credit_cures
from .conclusion import conclude, name_whole_run
from .paired import PairedRun
from .regressions import require_improvement
from .reruns import Reruns
from .state import SuiteState

_BLAMING = "finding the fix to blame"


@dataclass(frozen=True)
class Confirmation:
    """A Confirmation is the result of the last run."""

    verdict: Verdict  # It is on all the fixes together, or on the one to blame.
    base: SuiteState  # This is the state before the fixes, which now has all its results.
    state: SuiteState  # This is the state after them, or the one before the fix to blame.
    history: History
    blamed: int | None = None  # This is the position of that fix among the provisional ones.


def confirm(
    base: SuiteState, steps: Sequence[SuiteState], history: History, cascade: Cascade
) -> Confirmation:
    """Judge the fixes on top of `base` as one patch. `steps` holds the state after each."""
    last, reruns, stage = steps[-1], cascade.reruns, name_whole_run(cascade.settings)
    run = reruns.run(stage, last.tree, Job(), base, must_exit=lambda run: True)
    base = replace(base, roles=last.roles, aside=last.aside, hash_seed=last.hash_seed)
    if base.is_partial:
        base = complete_baseline(base, last.tree, run, reruns)
    # With the whole selection known, a file that a fix edited may turn out to be a test.
    for number, (before, after) in enumerate(pairwise([base, *steps])):
        case = cascade.make_case(after.tree.since(before.tree), replace(before, roles=base.roles))
        if found := tuple(frozen.check(case)):
            verdict = Verdict("guard", f"The edit was refused. {found[0].message}", findings=found)
            return _blame(number, verdict, [base, *steps], history)

    won = [nodeid for nodeid in last.results if last.passes(nodeid) and not base.passes(nodeid)]
    case = cascade.make_case(last.tree.since(base.tree), base)
    candidate = Candidate(case, base, last.tree, reruns, cascade.emit, history)
    candidate.proven.update(n for n in (*base.failures, *won) if _is_cured(n, last))
    try:
        compared = require_improvement(stage, candidate, None, made=run)
        # More tests may pass than the call map had the cascade run.
        credit_cures(candidate, compared.comparison.fixed)
        judgement = conclude(candidate, compared, cascade.settings)
        if len(steps) > 1:  # A lone fix is simply not credited with a test that fails again.
            _refuse_lapses(won, judgement.state)
    except Refused as refused:
        states, verdict = [candidate.state, *steps], refused.verdict
        number = _find_first_to_fail(verdict.broken or tuple(won), states, reruns)
        return _blame(number, verdict, states, candidate.history)
    state = judgement.state.with_calls(last.calls)
    state = replace(state, needs_earlier=last.needs_earlier, polluted=last.polluted)
    return Confirmation(judgement.verdict, base, state, judgement.history)


def _is_cured(nodeid: str, last: SuiteState) -> bool:
    """Say whether a provisional fix cured this failure. One that no fix has run is not cured."""
    return nodeid not in last.failures and (nodeid in last.results or is_whole_file(nodeid))


def _refuse_lapses(won: Sequence[str], after: SuiteState) -> None:
    """Raise Refused if a test that one fix cured fails again, perhaps because of a later fix."""
    if lapsed := tuple(n for n in won if n in after.results and not after.passes(n)):
        failures = tuple(after.failures[nodeid] for nodeid in lapsed if nodeid in after.failures)
        message = f"With the edit, {some(lapsed, 3)} fails among all the tests."
        raise Refused(Verdict("tests", message, broken=lapsed, failures=failures))


def _find_first_to_fail(
    tests: tuple[str, ...], states: Sequence[SuiteState], reruns: Reruns
) -> int:
    """Return the position of the first fix with which one of these tests no longer passes.

    `states` holds the base and then the state after each fix. If no run shows it, the last fix
    is to blame.
    """
    base, *steps = states

    def goes_wrong(state: SuiteState, run: Run) -> bool:
        """Say whether a test that should pass on this state does not, or no longer loads."""
        # A test should pass if it last did: on this state if it ran there, or else on the base.
        due = (n for n in tests if (state if n in state.results else base).passes(n))
        is_lost = any(n not in run.results or run.results[n].status != "passed" for n in due)
        is_uncollected = any(n in run.failures and n not in state.failures for n in tests)
        return bool(run.trouble) or is_lost or is_uncollected

    def pair_up(job: Job) -> list[PairedRun]:
        return [PairedRun(reruns, _BLAMING, job, base, step.tree) for step in steps]

    alone = pair_up(Job(tests))
    if len(steps) > 1 and not goes_wrong(base, alone[0].unpatched):
        for number, pair in enumerate(alone):
            if goes_wrong(steps[number], pair.patched):
                return number
    for number, pair in enumerate(pair_up(Job())[:-1]):  # The harm shows only among all tests.
        if goes_wrong(steps[number], pair.patched) or pair.patched.exit_status is None:
            return number
    return len(steps) - 1


def _blame(
    number: int, verdict: Verdict, states: Sequence[SuiteState], history: History
) -> Confirmation:
    """Return to the state before a fix. The tests that it broke now count as always affected."""
    base, before = states[0], states[number]
    calls = replace(before.calls, opaque=before.calls.opaque.union(verdict.broken))
    # After `--lf`, the state before a later fix has no result yet for the broken tests.
    missing = (n for n in verdict.broken if base.passes(n) and n not in before.results)
    results = {**{nodeid: base.results[nodeid] for nodeid in missing}, **before.results}
    state = replace(before, roles=base.roles, results=results, calls=calls)
    return Confirmation(verdict, base, state, replace(history, has_dropped_candidate=True), number)
