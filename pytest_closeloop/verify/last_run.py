"""One run of the whole selection for all provisional fixes, and whom to blame if it fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.ids import is_whole_file
from ..core.text import some
from ..events import Emit
from ..guard import frozen
from ..records import Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from . import baseline
from .candidate import Candidate, Refused
from .cascade import Cascade
from .reruns import Reruns
from .state import SuiteState

_BLAMING = "finding the fix to blame"


@dataclass(frozen=True)
class Confirmation:
    verdict: Verdict  # Of all the fixes together, or of the one to blame.
    base: SuiteState  # Before them, and now with all its tests.
    state: SuiteState  # After them or, if one is to blame, before that one.
    blamed: int | None = None


def confirm(
    base: SuiteState, steps: Sequence[SuiteState], cascade: Cascade, reruns: Reruns, emit: Emit
) -> Confirmation:
    """`steps` holds the state after each fix."""
    last = steps[-1]
    run = reruns.run(cascade.whole, last.tree, Job(), base, must_exit=lambda run: True)
    base = replace(base, roles=last.roles, aside=last.aside, hash_seed=last.hash_seed)
    if base.is_partial:
        base = baseline.completed(base, last.tree, run, reruns)
    states = [base, *steps]
    for number, step in enumerate(steps):  # More files may now be known as tests.
        case = cascade.case(
            step.tree.since(states[number].tree), (), replace(states[number], roles=base.roles)
        )
        if found := tuple(frozen.check(case)):
            verdict = Verdict("guard", f"The edit was refused. {found[0].message}", findings=found)
            return _blaming(number, verdict, states)
    won = [n for n in last.results if _passes(n, last) and not _passes(n, base)]
    candidate = Candidate(cascade.case(last.tree.since(base.tree), (), base), base, last.tree, emit)
    candidate.proven.update(n for n in (*base.failures, *won) if _is_cured(n, last))
    try:
        judgement = cascade.last_run(candidate, run)
        after = judgement.state
        lapsed = tuple(n for n in won if n in after.results and not _passes(n, after))
        if not lapsed or len(steps) == 1:
            known = after.with_calls(last.calls)
            return Confirmation(
                judgement.verdict, base, replace(known, needs_earlier=last.needs_earlier)
            )
        failures = tuple(after.failures[nodeid] for nodeid in lapsed if nodeid in after.failures)
        message = f"With the edit, {some(lapsed, 3)} fails among all the tests."
        verdict = Verdict("tests", message, broken=lapsed, failures=failures)
    except Refused as refused:
        verdict, states[0] = refused.verdict, candidate.state
    return _blaming(_first_to_fail(verdict.broken or tuple(won), states, reruns), verdict, states)


def _passes(nodeid: str, state: SuiteState) -> bool:
    return nodeid in state.results and state.results[nodeid].status == "passed"


def _is_cured(nodeid: str, last: SuiteState) -> bool:
    """By a provisional fix, as opposed to a failure that only the last run has brought up."""
    return nodeid not in last.failures and (nodeid in last.results or is_whole_file(nodeid))


def _first_to_fail(tests: tuple[str, ...], states: Sequence[SuiteState], reruns: Reruns) -> int:
    """The first fix with which any of these tests fails, having passed before."""
    base, *steps = states

    def fails(state: SuiteState, run: Run) -> bool:
        due = (n for n in tests if _passes(n, state if n in state.results else base))
        gone_wrong = any(n not in run.results or run.results[n].status != "passed" for n in due)
        is_uncollected = any(n in run.failures and n not in state.failures for n in tests)
        return bool(run.trouble) or gone_wrong or is_uncollected

    def rerun(state: SuiteState, only: tuple[str, ...] | None) -> Run:
        return reruns.run(_BLAMING, state.tree, Job(only), base)

    if len(steps) > 1 and not fails(base, rerun(base, tests)):
        for number, step in enumerate(steps):
            if fails(step, rerun(step, tests)):
                return number
    for number, step in enumerate(steps[:-1]):  # It shows only among all the tests.
        if fails(step, run := rerun(step, None)) or run.exit_status is None:
            return number
    return len(steps) - 1


def _blaming(number: int, verdict: Verdict, states: Sequence[SuiteState]) -> Confirmation:
    """From now on, the tests that it broke count as affected by every edit."""
    base, before = states[0], states[number]
    passing = {n: result for n, result in base.results.items() if result.status == "passed"}
    calls = replace(before.calls, opaque=before.calls.opaque.union(verdict.broken))
    known = {n: passing[n] for n in verdict.broken if n in passing} | dict(before.results)
    results = before.results if number == 0 else known
    return Confirmation(
        verdict, base, replace(before, roles=base.roles, results=results, calls=calls), number
    )
