"""Runs tests on a candidate, and tells its harm from tests that fail anyway or by chance."""

from dataclasses import dataclass, replace

from ..core.text import count, some
from ..events import Noted, StageDone
from ..guard import frozen
from ..records import Finding, Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from .candidate import Candidate, Refused
from .comparison import Comparison, compare
from .paired import PairedRun

_BLAME_STAGE = "rerunning those tests with and without the patch"
_NEVER_EXITS = "With the edit, pytest never exits: a thread or a process outlives the tests."
_ENOUGH_HARM = 25  # A narrow run stops after so many broken tests.
_COULD_BE_CHANCE = 2  # More failures than this at once are no accident.
_TRIES_FOR_CHANCE = 5
Tests = tuple[str, ...] | None  # None stands for the whole selection.


@dataclass(frozen=True)
class ComparedRun:
    """A ComparedRun is a run of a candidate, and how it differs from the state before."""

    run: Run
    comparison: Comparison
    scope: tuple[str, ...]  # The run was asked for these tests.
    is_whole: bool  # It was pytest's own selection, in pytest's own order.
    unjudged: tuple[str, ...] = ()  # These pass for the user, but not reliably in the copy.


def require_improvement(
    stage: str, candidate: Candidate, tests: Tests, made: Run | None = None
) -> ComparedRun:
    """Run tests on a candidate, and raise Refused unless it harms none and helps one.

    `made` is that run, if the caller has made it already.
    """
    compared = run_without_old_failures(stage, candidate, tests, made)
    if compared.run.was_cut_short and not compared.comparison.harmed:
        candidate.history = replace(candidate.history, must_finish_runs=True)
        compared = run_without_old_failures(stage, candidate, tests)
    state, run, found = candidate.state, compared.run, compared.comparison
    no_credit = {*state.aside, *state.unselected, *candidate.unproven}
    found.fixed = [nodeid for nodeid in found.fixed if nodeid not in no_credit]
    found.lost = [nodeid for nodeid in found.lost if nodeid not in state.aside]
    trouble = run.trouble or _explain_failure_to_exit(compared, candidate, tests)
    is_further = not found.fixed and bool(candidate.further_in(run))
    problem = trouble or _describe_problem(found, sorted(candidate.proven), is_further)
    ran = f"{count(len(run.results), 'test')} ran" + "; further, not fixed" * is_further
    candidate.emit(StageDone(stage, not problem, ran))
    _refuse_altered_files(candidate, run)
    if run.timed_out:
        candidate.emit(Noted("A run was stopped as hung. If it is only slow, raise hang_seconds."))
    if trouble:
        raise Refused(Verdict("tests", trouble, inconclusive=run.timed_out))
    if problem:
        raise Refused(_explain_miss(problem, compared, candidate))
    return compared


def run_without_old_failures(
    stage: str, candidate: Candidate, tests: Tests, made: Run | None = None
) -> ComparedRun:
    """Run tests on a candidate. Those that also fail without it do not count as harmed."""
    compared = _run_candidate(stage, candidate, tests, made)
    harmed = [n for n in compared.comparison.harmed if n in candidate.state.results]
    helps = compared.comparison.fixed or candidate.further_in(compared.run)
    if compared.run.trouble or not harmed or not helps:
        return compared
    innocent = _find_failing_anyway(harmed, candidate, tests)
    accused = tuple(nodeid for nodeid in harmed if nodeid not in innocent)
    if tests is None and 0 < len(accused) <= _COULD_BE_CHANCE:
        failed, passed = _retry_alone(accused, candidate)
        if passed.issuperset(accused):
            # Either chance or the other tests made them fail, so the whole run is made again.
            # A test that has both passed and failed alone is random, and cannot count there.
            candidate.emit(Noted(f"{some(accused, 3)} failed in a whole run, then passed alone."))
            compared = _run_candidate(stage, candidate, tests)
            innocent += (nodeid for nodeid in compared.comparison.harmed if nodeid in failed)
    compared.comparison.clear(innocent)
    return replace(compared, unjudged=tuple(innocent))


def _job_for(tests: Tests, candidate: Candidate) -> Job:
    """Return a job that keeps pytest's order if a failure needs it, and else the given one."""
    bound = candidate.state.needs_earlier.union(candidate.state.failing_in_teardown)
    in_own_order = tests is None or not bound.isdisjoint(tests)
    return Job(tests, order="pytest" if in_own_order else "files")


def _pair(tests: Tests, candidate: Candidate) -> PairedRun:
    return candidate.pair(_BLAME_STAGE, _job_for(tests, candidate))


def _run_candidate(
    stage: str, candidate: Candidate, tests: Tests, made: Run | None = None
) -> ComparedRun:
    state, job = candidate.state, _job_for(tests, candidate)
    if tests and not candidate.history.must_finish_runs:
        job = replace(job, most_failures=len(state.failures) + _ENOUGH_HARM)
    scope = tuple(state.results) if tests is None else tests

    def must_exit(run: Run) -> bool:
        return not candidate.history.never_exits and bool(compare(state, run, scope).fixed)

    run = made or candidate.reruns.run(stage, candidate.tree, job, state, must_exit=must_exit)
    if run.was_cut_short:
        scope = tuple(nodeid for nodeid in scope if nodeid in run.results)
    return ComparedRun(run, compare(state, run, scope), scope, tests is None)


def _find_failing_anyway(harmed: list[str], candidate: Candidate, tests: Tests) -> list[str]:
    """Return those of the harmed tests that do no better in the copy without the patch."""
    known = candidate.history.pass_unpatched
    if not known.isdisjoint(harmed):
        return []  # One real regression is enough to refuse the patch.
    alone = _pair(tuple(harmed), candidate)
    failing = alone.compare(alone.unpatched).harmed
    candidate.history = replace(candidate.history, pass_unpatched=known | {*harmed} - {*failing})
    if len(failing) < len(harmed):
        return failing
    # They may fail alone only because they need other tests, so the very same run is repeated.
    together = _pair(tests, candidate)
    failing = [] if together.unpatched.trouble else together.compare(together.unpatched).harmed
    return [nodeid for nodeid in harmed if nodeid in failing]


def _retry_alone(accused: tuple[str, ...], candidate: Candidate) -> tuple[set[str], set[str]]:
    """Rerun tests with the patch, and return those that ever failed and those that ever passed.

    A test that ran changed code gets one try only, since the patch may be what made it random.
    """
    changed = candidate.case.patch.targets
    ran = (candidate.state.calls.by_test.get(nodeid, changed) for nodeid in accused)
    failed, passed = set[str](), set[str]()
    for _ in range(_TRIES_FOR_CHANCE if all(map(changed.isdisjoint, ran)) else 1):
        pair = _pair(accused, candidate)
        harmed = pair.compare(pair.patched).harmed
        failed.update(harmed)
        passed.update(set(accused).difference(harmed))
        if (passed & failed).issuperset(accused):
            break
    return failed, passed


def _explain_failure_to_exit(compared: ComparedRun, candidate: Candidate, tests: Tests) -> str:
    """Return a message if the patch keeps pytest from exiting, and otherwise nothing."""
    if compared.run.exit_status is not None or not compared.comparison.fixed:
        return ""
    if not candidate.history.never_exits:
        run = replace(_pair(tests, candidate), waits_for_exit=True).unpatched
        candidate.history = replace(candidate.history, never_exits=run.exit_status is None)
    stack = "".join(f"\n  {path}:{line}" for path, line in compared.run.stuck_at[:8])
    return "" if candidate.history.never_exits else _NEVER_EXITS + stack


def _explain_miss(problem: str, compared: ComparedRun, candidate: Candidate) -> Verdict:
    """Return the verdict on a miss, with its failures. Those of broken tests come first."""
    run, state, broken = compared.run, candidate.state, compared.comparison.broken
    listed = {*broken, *state.aside}
    failures = [run.failures[nodeid] for nodeid in broken]
    failures += [
        failure
        for nodeid, failure in run.failures.items()
        if nodeid not in listed and (nodeid in state.failures or nodeid not in state.results)
    ]
    # A failure that has moved may lie in code that the first call map never saw.
    if moved := [f.nodeid for f in failures if f.place != state.failures.get(f.nodeid, f).place]:
        run = candidate.run("tracing", Job(tuple(moved[:10]), trace=True))
    harmed = tuple(compared.comparison.harmed)
    return Verdict("tests", problem, (), harmed, tuple(failures), calls=run.calls.by_test)


def _describe_problem(found: Comparison, passed_earlier: list[str], is_further: bool) -> str:
    """Return why a run shows no improvement, or nothing if it shows one."""
    if found.lost:
        return f"The edit makes {some(found.lost)} skip, xfail or disappear. Every test must run."
    if found.broken:
        return f"The edit breaks {count(len(found.broken), 'test')} that did not fail before."
    if passed_earlier and not set(passed_earlier).intersection(found.fixed):
        names = some(passed_earlier, 3)
        return f"{names} passed, then failed among more tests: it is flaky, or depends on them."
    return "" if found.fixed or is_further else "With the edit, the tests still fail."


def _refuse_altered_files(candidate: Candidate, run: Run) -> None:
    """Raise Refused if the run rewrote a frozen file, such as a snapshot, or the patch itself."""
    changed = {change.path for change in candidate.case.patch.changes}
    if altered := [p for p in run.altered if p in changed or candidate.state.roles.why_frozen(p)]:
        message = f"While it ran, the edit changed {some(altered)}, which must stay as it is."
        finding = Finding(frozen.RULE, altered[0], 1, message, reject=True)
        candidate.weigh("frozen files", "guard", [finding])
