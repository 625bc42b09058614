"""The stages that a candidate must pass, cheapest first. The first that fails gives the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from ..core.ids import is_whole_file
from ..core.text import count, some
from ..core.tree import Tree
from ..events import Emit, Noted, StageDone
from ..guard import hazards, inspection
from ..guard.case import Case
from ..patches import Patch
from ..records import Failure, Finding, Verdict, collectors_of
from ..runs.results import Run
from ..settings import Settings
from . import causation, dynamic_guard, migrations
from .affected import plan_runs
from .candidate import FLAKY, UNCONFIRMED, Candidate, Refused
from .checks import Checks
from .comparison import advanced
from .regressions import ComparedRun, Regressions
from .reruns import Reruns
from .state import Aside, SuiteState

_FURTHER = "The edit breaks nothing and gets further, but the tests still fail."
_PASSES_ANYWAY = (
    "now passes without the patch too: it is flaky, or a run left something outside the copy"
)


class VerifierHooks(Protocol):
    """The user's own rules, approval and validators."""

    def guard(self, patch: Patch) -> Sequence[Finding]: ...
    def permit(self, patch: Patch, hazards: Sequence[Finding]) -> bool: ...
    def approve(self, patch: Patch) -> bool: ...
    def validate(self, patch: Patch, root: Callable[[], Path]) -> Sequence[Finding]: ...


class NoHooks:
    def guard(self, patch: Patch) -> Sequence[Finding]:
        return ()

    def permit(self, patch: Patch, hazards: Sequence[Finding]) -> bool:
        return False

    def approve(self, patch: Patch) -> bool:
        return True

    def validate(self, patch: Patch, root: Callable[[], Path]) -> Sequence[Finding]:
        return ()


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    state: SuiteState  # With the patch, if it verified. A miss can set a failure aside.
    reached: SuiteState | None = None  # With a patch that broke nothing and got failures further.


class Cascade:
    def __init__(
        self,
        reruns: Reruns,
        checks: Checks,
        settings: Settings,
        hooks: VerifierHooks,
        committed: Callable[[str], bytes | None],
        emit: Emit,
    ) -> None:
        self._reruns = reruns
        self._regressions = Regressions(reruns, emit)
        self.checks = checks
        self._settings = settings
        self._hooks = hooks
        self._committed = committed
        self._emit = emit
        self._has_dropped_one = False  # A candidate that ran, and may have left something behind.

    def judge(
        self, patch: Patch, targets: Sequence[Failure], state: SuiteState, draft: SuiteState | None
    ) -> Judgement:
        candidate = Candidate(
            self.case(patch, targets, state), state, state.tree.after(patch), self._emit, draft
        )
        try:
            self._inspect(candidate)
        except Refused as refused:
            return Judgement(refused.verdict, state)
        try:
            compared = self._run_affected_tests(candidate, targets)
            self._run_checks(candidate)
            self._prove_cause(candidate, compared)
            if compared.run.django:
                list_missing = partial(self._reruns.list_missing_migrations, state)
                candidate.findings += migrations.flag_missing(
                    state.tree, candidate.tree, list_missing
                )
            dynamic_guard.inspect(candidate, compared, self._reruns, self._settings)
            return self._conclude(candidate, compared)
        except Refused as refused:
            self._has_dropped_one = True
            return Judgement(refused.verdict, candidate.state, reached=refused.reached)

    def case(self, patch: Patch, targets: Sequence[Failure], state: SuiteState) -> Case:
        failures = tuple({f.nodeid: f for f in (*targets, *state.to_repair)}.values())
        has_checks = bool(self._settings.checks)
        return Case(patch, failures, state.tree, state.roles, has_checks, self._committed)

    def _inspect(self, candidate: Candidate) -> None:
        """All that can be judged without running the patch."""
        patch, clock = candidate.case.patch, self._reruns.runner.clock
        found = clock.wait_for(lambda: inspection.before_running(candidate.case, self._settings))
        found += self._hooks.guard(patch)
        rejections = [finding for finding in found if finding.reject]
        if hazards.kinds_withheld(found) and self._hooks.permit(patch, rejections):
            found = [finding for finding in found if not finding.reject]
        candidate.weigh("static guard", "guard", found)
        if not self._hooks.approve(patch):
            raise Refused(Verdict("approval", "The user did not allow this edit to run."))

    def _run_affected_tests(self, candidate: Candidate, targets: Sequence[Failure]) -> ComparedRun:
        patch, nodeids = candidate.case.patch, [failure.nodeid for failure in targets]
        has_no_last_run = self._settings.confirm == "affected"
        plan = plan_runs(patch, nodeids, candidate.state, may_not_wait=has_no_last_run)
        for stage, tests in plan.runs:
            compared = self._regressions.run(stage, candidate, tests)
        if not compared.comparison.fixed:
            verdict = Verdict("tests", _FURTHER)
            raise Refused(verdict, self._regressions.reached(candidate, compared))
        candidate.evidence.append(plan.evidence)
        return compared

    def _run_checks(self, candidate: Candidate) -> None:
        patch, scratch = candidate.case.patch, self._reruns.runner.scratch
        errors, evidence = self.checks.run(candidate.state.tree, candidate.tree)
        if errors or evidence:
            self._emit(StageDone("checks", not errors, "; ".join(evidence)))
        if errors:
            raise Refused(Verdict("checks", f"The tests pass, but a check does not.\n\n{errors}"))
        candidate.evidence += evidence

        def patched_root() -> Path:
            scratch.hold(candidate.tree)
            return scratch.root

        if found := self._hooks.validate(patch, patched_root):
            candidate.weigh("validators", "checks", found)

    def _prove_cause(self, candidate: Candidate, compared: ComparedRun) -> None:
        """Credit the patch only with the tests that it is shown to cure."""
        passing = compared.comparison.fixed
        if not (new := [nodeid for nodeid in passing if nodeid not in candidate.proven]):
            return
        found = causation.establish(new, candidate.state, candidate.tree, self._reruns)
        doubted = [*found.still_flaky, *found.pass_anyway, *found.were_flaky]
        self._emit(StageDone("with and without the patch", not doubted, some(doubted, 3)))
        flaky = f"{some(found.still_flaky, 3)} is flaky: with the edit it passes only in some runs."
        anyway = f"{some(found.pass_anyway, 3)} {_PASSES_ANYWAY}."
        if found.still_flaky:
            self._emit(Noted(flaky))
            candidate.unproven.update(found.still_flaky)
        if found.were_flaky:
            names = some(found.were_flaky, 3)
            candidate.flag(FLAKY, f"{names} is flaky without the patch, so this may be luck.")
        # If it is the first to run, the patch may itself have filled a cache or a table.
        if len(found.pass_anyway) == len(passing) and not self._has_dropped_one:
            candidate.flag(FLAKY, anyway)
        elif found.pass_anyway:
            candidate.unproven.update(found.pass_anyway)
            aside = dict.fromkeys(found.pass_anyway, Aside("not_reproduced", _PASSES_ANYWAY))
            candidate.state = candidate.state.with_aside(aside)
        if len(doubted) < len(new) and not candidate.proven:
            candidate.evidence.append(found.evidence)
        candidate.proven.update(nodeid for nodeid in new if nodeid not in candidate.unproven)
        if not candidate.proven and found.still_flaky:
            raise Refused(Verdict("tests", flaky, failures=tuple(found.failures.values())))
        if not candidate.proven:
            raise Refused(Verdict("tests", anyway, inconclusive=True))

    def doubts(
        self, patch: Patch, state: SuiteState, tree: Tree, cured: Sequence[str], *, may_run: bool
    ) -> Verdict:
        """Run only the guard and the proof of cause, for tests that were seen to pass on `tree`.

        `patch` is the part of the difference from `state` that the guard may read.
        """
        failures = tuple(state.failures[nodeid] for nodeid in cured if nodeid in state.failures)
        case = Case(patch, failures, state.tree, state.roles, bool(self._settings.checks))
        candidate = Candidate(case, state, tree, self._emit)
        found = self._reruns.runner.clock.wait_for(
            lambda: inspection.run_static_rules(case, self._settings)
        )
        fixed = tuple(cured)
        try:
            candidate.weigh("static guard", "guard", found)
            if cured and may_run:
                compared = self._regressions.without_innocents(
                    "repaired tests", candidate, state.with_earlier(fixed)
                )
                self._prove_cause(candidate, compared)
                dynamic_guard.inspect(candidate, compared, self._reruns, self._settings)
                fixed = tuple(nodeid for nodeid in cured if nodeid in candidate.proven)
        except Refused as refused:
            candidate.findings += refused.verdict.findings
            fixed = ()
        findings = tuple(inspection.distinct(candidate.findings))
        return Verdict(fixed=fixed, findings=findings, evidence=tuple(candidate.evidence))

    def last_run(self, candidate: Candidate, run: Run) -> Judgement:
        """Judges a whole run of fixes that have passed every other stage. Raises Refused."""
        compared = self._regressions.run(self.whole, candidate, None, run)
        self._prove_cause(candidate, compared)  # More may pass than the call map had us run.
        return self._conclude(candidate, compared)

    @property
    def whole(self) -> str:
        return f"whole {'suite' if self._settings.confirm == 'suite' else 'selection'}"

    def _conclude(self, candidate: Candidate, compared: ComparedRun) -> Judgement:
        whole = self.whole
        passed = sum(result.status == "passed" for result in compared.run.results.values())
        scope = f"the {whole}" if compared.is_whole else f"affected tests only, not the {whole}"
        _flag_what_the_run_left_open(candidate, compared)
        fixed = tuple(n for n in compared.comparison.fixed if n in candidate.proven)
        verdict = Verdict(
            fixed=fixed,
            uncovered=_uncovered(fixed, candidate.state, compared),
            findings=tuple(inspection.distinct(candidate.findings)),
            evidence=(f"{count(passed, 'test')} passed, none broke: {scope}", *candidate.evidence),
        )
        is_provisional = not compared.is_whole and self._settings.confirm != "affected"
        after = replace(_state_after(candidate, compared), is_provisional=is_provisional)
        return Judgement(verdict, after)


def _uncovered(fixed: Sequence[str], before: SuiteState, compared: ComparedRun) -> int:
    """How many tests pass that the cured collection errors had hidden."""
    collectors = {nodeid for nodeid in fixed if is_whole_file(nodeid)}
    return sum(
        result.status == "passed" and not collectors.isdisjoint(collectors_of(nodeid))
        for nodeid, result in compared.run.results.items()
        if collectors and nodeid not in before.results
    )


def _flag_what_the_run_left_open(candidate: Candidate, compared: ComparedRun) -> None:
    if compared.run.exit_status is None:
        candidate.flag(UNCONFIRMED, "pytest does not exit by itself, even without the patch.")
    if compared.unjudged and compared.is_whole:
        names = some(compared.unjudged, 3)
        candidate.flag(
            UNCONFIRMED,
            f"{names} does not always pass in the copy, and the patch is not the cause. "
            "It is flaky, or needs something that the setting include could add.",
        )
    for nodeid in compared.comparison.renamed[:1]:
        candidate.flag("shrink-parameters", f"{nodeid} passes, but with other parameters.")
    if xpassed := compared.comparison.xpassed:
        candidate.flag(
            "strict-xfail",
            f"This also cures {some(xpassed, 3)}, marked as a strict expected failure. "
            "Remove the mark, or pytest will fail it.",
        )


def _state_after(candidate: Candidate, compared: ComparedRun) -> SuiteState:
    """What the copy cannot judge stays as the user saw it: a pass there proves nothing."""
    before, run = candidate.state, compared.run
    unseen = [nodeid for nodeid, aside in before.aside.items() if aside.stop == "not_reproduced"]
    as_before = (*compared.unjudged, *unseen, *candidate.unproven)
    results = {**run.results, **{nodeid: before.results[nodeid] for nodeid in as_before}}
    after = advanced(before, candidate.tree, replace(run, results=results), compared.scope)
    return replace(
        after,
        unselected=after.unselected.union(compared.comparison.xpassed),
        exit_status=run.exit_status if compared.is_whole else None,
    )
