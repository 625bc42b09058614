"""Runs tests on a candidate, and tells its harm from tests that fail anyway, or by chance."""

from dataclasses import dataclass, replace

from ..core.text import count, some
from ..core.tree import Tree
from ..events import Emit, Noted, StageDone
from ..guard import frozen
from ..records import Finding, Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from .candidate import Candidate, Refused
from .comparison import Comparison, advanced, compare
from .reruns import Reruns
from .state import SuiteState

_UNPATCHED = "checking those tests without the patch"
_NEVER_EXITS = "With the edit, pytest never exits: a thread or a process outlives the tests."
_ENOUGH_HARM = 25  # Broken tests, after which a narrow run stops.
_MOST_TRACED = 40
_TRIES_FOR_CHANCE = 5
_COULD_BE_CHANCE = 2  # More failures than this at once are no accident.
Tests = tuple[str, ...] | None  # None is the whole selection.


@dataclass(frozen=True)
class ComparedRun:
    run: Run
    comparison: Comparison
    scope: tuple[str, ...]  # The tests that it was asked for.
    is_whole: bool  # It was pytest's own selection, in its own order.
    unjudged: tuple[str, ...] = ()  # They pass for the user, but not in the copy.


class Regressions:
    def __init__(self, reruns: Reruns, emit: Emit) -> None:
        self._reruns = reruns
        self._emit = emit
        self._sound: set[str] = set()  # Seen to pass in the copy, unpatched.
        self._may_cut_short = True
        self._never_exits = False  # Even unpatched.

    def run(
        self, stage: str, candidate: Candidate, tests: Tests, made: Run | None = None
    ) -> ComparedRun:
        """Raises Refused unless the candidate harms none of these tests, and helps one.

        `made` is the run, if the caller has made it already.
        """
        state = candidate.state
        compared = self.without_innocents(stage, candidate, tests, made)
        if compared.run.was_cut_short and not compared.comparison.harmed:
            self._may_cut_short = False  # What stopped it was not the patch's doing.
            compared = self.without_innocents(stage, candidate, tests)
        found, no_credit = (
            compared.comparison,
            {*state.aside, *state.unselected, *candidate.unproven},
        )
        found.fixed = [nodeid for nodeid in found.fixed if nodeid not in no_credit]
        found.lost = [nodeid for nodeid in found.lost if nodeid not in state.aside]
        trouble = compared.run.trouble or self._why_it_did_not_exit(compared, state, tests)
        is_further = not found.fixed and bool(candidate.further_in(compared.run))
        problem = trouble or _problem(found, sorted(candidate.proven), is_further)
        ran = f"{count(len(compared.run.results), 'test')} ran"
        self._emit(StageDone(stage, not problem, ran + ("; further, not fixed" * is_further)))
        _refuse_altered_files(candidate, compared.run)
        if compared.run.timed_out:
            self._emit(Noted("A run was stopped as hung. If it is only slow, raise hang_seconds."))
        if trouble:
            raise Refused(Verdict("tests", trouble, inconclusive=compared.run.timed_out))
        if problem:
            raise Refused(self._explained(problem, compared, candidate))
        return compared

    def reached(self, candidate: Candidate, compared: ComparedRun) -> SuiteState:
        """The state with a candidate that cures nothing but gets further. Those failures lead."""
        before, run = candidate.state, compared.run
        further = candidate.further_in(run)
        results = {**run.results, **{n: before.results[n] for n in compared.unjudged}}
        state = advanced(before, candidate.tree, replace(run, results=results), compared.scope)
        failures = {
            n: state.failures[n] for n in (*further, *state.failures) if n in state.failures
        }
        recording = state.recording_of(run.failures[nodeid] for nodeid in further)
        job = Job(tuple(further[:_MOST_TRACED]), trace=True, recording=recording)
        traced = self._reruns.run("tracing", candidate.tree, job, state)
        known = candidate.draft.calls if candidate.draft else before.calls
        state = replace(state, failures=failures, calls=known, moved=tuple(further))
        return state.with_calls(traced.calls)

    def without_innocents(
        self, stage: str, candidate: Candidate, tests: Tests, made: Run | None = None
    ) -> ComparedRun:
        """One run, in which tests that also fail without the patch do not count as harmed."""
        state, tree = candidate.state, candidate.tree
        compared = self._once(stage, state, tree, tests, made)
        harmed = [nodeid for nodeid in compared.comparison.harmed if nodeid in state.results]
        if compared.run.trouble or not harmed:
            return compared
        if not compared.comparison.fixed and not candidate.further_in(compared.run):
            return compared
        innocent = dict.fromkeys(self._fail_anyway(harmed, state, tests))
        if tests is None and 0 < len(harmed) - len(innocent) <= _COULD_BE_CHANCE:
            suspects = tuple(nodeid for nodeid in harmed if nodeid not in innocent)
            if (erratic := self._fail_by_chance(suspects, candidate)) is not None:
                compared = self._once(stage, state, tree, tests)
                innocent |= dict.fromkeys(n for n in erratic if n in compared.comparison.harmed)
        found = compared.comparison
        cleared = replace(
            found,
            broken=[nodeid for nodeid in found.broken if nodeid not in innocent],
            lost=[nodeid for nodeid in found.lost if nodeid not in innocent],
        )
        return replace(compared, comparison=cleared, unjudged=tuple(innocent))

    def _fail_by_chance(self, suspects: tuple[str, ...], candidate: Candidate) -> set[str] | None:
        """Rerun tests that failed in a whole run, and return None if one fails every time.

        Otherwise return those that are shown to be random: they both pass and fail alone. A test
        that ran changed code gets one try only, since the patch may be what made it random.
        """
        state = candidate.state
        changed = {f"{c.path}::{d.name}" for c in candidate.case.patch.changes for d in c.touched}
        ran = {target for n in suspects for target in state.calls.by_test.get(n, changed)}
        failed, passed = set[str](), set[str]()
        for _ in range(_TRIES_FOR_CHANCE if changed.isdisjoint(ran) else 1):
            again = self._once("trying those tests again", state, candidate.tree, suspects)
            failed.update(again.comparison.harmed)
            passed.update(set(suspects).difference(again.comparison.harmed))
            if (passed & failed).issuperset(suspects):
                break
        if not passed.issuperset(suspects):
            return None
        self._emit(Noted(f"{some(suspects, 3)} failed once among all the tests, and then passed."))
        return failed

    def _once(
        self, stage: str, state: SuiteState, tree: Tree, tests: Tests, made: Run | None = None
    ) -> ComparedRun:
        in_own_order = tests is None or not state.needs_earlier.isdisjoint(tests)
        job = Job(tests, order="pytest" if in_own_order else "files")
        if tests and tree is not state.tree and self._may_cut_short:
            job = replace(job, most_failures=len(state.failures) + _ENOUGH_HARM)
        scope = tuple(state.results) if tests is None else tests

        def must_exit(run: Run) -> bool:
            matters = tree is state.tree or bool(compare(state, run, scope).fixed)
            return matters and not self._never_exits

        run = made or self._reruns.run(stage, tree, job, state, must_exit=must_exit)
        if run.was_cut_short:
            scope = tuple(nodeid for nodeid in scope if nodeid in run.results)
        return ComparedRun(run, compare(state, run, scope), scope, tests is None)

    def _fail_anyway(self, harmed: list[str], state: SuiteState, tests: Tests) -> list[str]:
        """Those of the harmed tests that do no better in the copy without the patch."""
        if any(n in self._sound or n in state.failures for n in harmed):
            return []  # One real regression is enough to refuse the patch.
        alone = self._once(_UNPATCHED, state, state.tree, tuple(harmed)).comparison.harmed
        self._sound |= set(harmed) - set(alone)
        if len(alone) < len(harmed):
            return alone
        # They may need other tests to run first, so repeat the very same run.
        together = self._once(_UNPATCHED, state, state.tree, tests)
        again = set() if together.run.trouble else set(together.comparison.harmed)
        return [nodeid for nodeid in harmed if nodeid in again]

    def _why_it_did_not_exit(self, compared: ComparedRun, state: SuiteState, tests: Tests) -> str:
        """A message if the patch keeps pytest from exiting; else empty."""
        if compared.run.exit_status is not None or not compared.comparison.fixed:
            return ""
        if not self._never_exits:
            unpatched = self._once(_UNPATCHED, state, state.tree, tests).run
            self._never_exits = unpatched.exit_status is None
        stack = "".join(f"\n  {path}:{line}" for path, line in compared.run.stuck_at[:8])
        return "" if self._never_exits else _NEVER_EXITS + stack

    def _explained(self, problem: str, compared: ComparedRun, candidate: Candidate) -> Verdict:
        """The miss with its failures, broken tests first."""
        run, state, broken = compared.run, candidate.state, compared.comparison.broken
        listed = {*broken, *state.aside}
        failures = [run.failures[nodeid] for nodeid in broken]
        failures += [
            failure
            for nodeid, failure in run.failures.items()
            if nodeid not in listed and (nodeid in state.failures or nodeid not in state.results)
        ]
        # A failure that has moved got further, into code that the first call map never saw.
        moved = [f.nodeid for f in failures if f.place != state.failures.get(f.nodeid, f).place]
        if moved:
            job = Job(tuple(moved[:10]), trace=True)
            run = self._reruns.run("tracing", candidate.tree, job, state)
        harmed = tuple(compared.comparison.harmed)
        return Verdict("tests", problem, (), harmed, tuple(failures), calls=run.calls.by_test)


def _problem(found: Comparison, passed_earlier: list[str], is_further: bool) -> str:
    if found.lost:
        return f"The edit makes {some(found.lost)} skip, xfail or disappear. Every test must run."
    if found.broken:
        return f"The edit breaks {count(len(found.broken), 'test')} that did not fail before."
    if passed_earlier and not set(passed_earlier).intersection(found.fixed):
        names = some(passed_earlier, 3)
        return f"{names} passed, then failed among more tests: it is flaky, or depends on them."
    return "" if found.fixed or is_further else "With the edit, the tests still fail."


def _refuse_altered_files(candidate: Candidate, run: Run) -> None:
    changed = {change.path for change in candidate.case.patch.changes}
    altered = [p for p in run.altered if p in changed or candidate.state.roles.why_frozen(p)]
    if altered:
        message = f"While it ran, the edit changed {some(altered)}, which must stay as it is."
        candidate.weigh(
            "frozen files", "guard", [Finding(frozen.RULE, altered[0], 1, message, True)]
        )
