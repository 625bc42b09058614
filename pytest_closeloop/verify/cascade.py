"""Takes a patch through the stages, cheapest first. The first that refuses it gives the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..events import Emit, StageDone
from ..guard import hazards
from ..guard.case import Case
from ..guard.inspection import inspect_before_running
from ..patches import Patch
from ..records import Failure, Finding, Verdict
from ..settings import Settings
from . import dynamic_guard, migrations
from .affected import plan_runs
from .candidate import Candidate, History, Judgement, Refused
from .causation import credit_cures
from .checks import Checks
from .conclusion import conclude, trace_draft
from .regressions import ComparedRun, require_improvement
from .reruns import Reruns
from .state import SuiteState

_FURTHER = "The edit breaks nothing and gets further, but the tests still fail."


class VerifierHooks:
    """VerifierHooks are the user's own say in a verdict; `hookspecs` describes each.

    These defaults object to nothing, and permit no hazard.
    """

    needs_approval = False  # The user or a hook must approve each candidate before it runs.

    def guard(self, patch: Patch) -> Sequence[Finding]:
        return ()

    def permit(self, patch: Patch, hazards: Sequence[Finding]) -> bool:
        return False

    def approve(self, patch: Patch) -> bool:
        return True

    def validate(self, patch: Patch, root: Callable[[], Path]) -> Sequence[Finding]:
        return ()


@dataclass(frozen=True)
class Cascade:
    """The Cascade keeps nothing between patches: what matters of earlier ones is the History."""

    reruns: Reruns
    checks: Checks
    settings: Settings
    hooks: VerifierHooks
    read_committed: Callable[[str], bytes | None]  # It returns a file as the last commit has it.
    emit: Emit

    def judge(
        self,
        patch: Patch,
        state: SuiteState,
        targets: Sequence[Failure],
        history: History,
        progress_from: SuiteState | None,
    ) -> Judgement:
        """Judge a fixer's patch. `Verifier.judge` explains the parameters."""
        case, tree = self.make_case(patch, state, targets), state.tree.after(patch)
        candidate = Candidate(case, state, tree, self.reruns, self.emit, history, progress_from)
        try:
            self._inspect_unrun(candidate)
        except Refused as refused:
            return Judgement(refused.verdict, state, history)
        self.reruns.expect_other_seeds()
        try:
            compared = self._run_affected_tests(candidate, targets)
            self._run_checks(candidate)
            credit_cures(candidate, compared.comparison.fixed)
            if candidate.proven.issuperset(failure.nodeid for failure in state.to_repair):
                # No further fix is expected, and each waiting server holds memory.
                self.reruns.runner.servers.keep_only(state.hash_seed)
            if compared.run.django:
                list_missing = partial(self.reruns.list_missing_migrations, state)
                candidate.findings += migrations.flag_missing(state.tree, tree, list_missing)
            dynamic_guard.inspect(candidate, compared, self.settings)
            return conclude(candidate, compared, self.settings)
        except Refused as refused:
            history = replace(candidate.history, has_dropped_candidate=True)
            return Judgement(refused.verdict, candidate.state, history, refused.reached)

    def make_case(self, patch: Patch, state: SuiteState, targets: Sequence[Failure] = ()) -> Case:
        """Return what the guard's rules may look at. The `targets` lead its failures."""
        failures = tuple({f.nodeid: f for f in (*targets, *state.to_repair)}.values())
        has_checks = bool(self.settings.checks)
        return Case(patch, failures, state.tree, state.roles, has_checks, self.read_committed)

    def _inspect_unrun(self, candidate: Candidate) -> None:
        """Apply the static guard and the user's hooks, which decide whether the patch may run."""
        patch, clock = candidate.case.patch, self.reruns.runner.clock
        found = clock.wait_for(partial(inspect_before_running, candidate.case, self.settings))
        found += self.hooks.guard(patch)
        rejections = [finding for finding in found if finding.reject]
        if hazards.kinds_to_allow(found) and self.hooks.permit(patch, rejections):
            found = [finding for finding in found if not finding.reject]
        candidate.weigh("static guard", "guard", found)
        if not self.hooks.approve(patch):
            raise Refused(Verdict("approval", "The user did not allow this edit to run."))

    def _run_affected_tests(self, candidate: Candidate, targets: Sequence[Failure]) -> ComparedRun:
        """Make the planned runs, each wider than the one before, and return the last."""
        patch, nodeids = candidate.case.patch, [failure.nodeid for failure in targets]
        has_last_run = self.settings.confirm != "affected"
        plan = plan_runs(patch, nodeids, candidate.state, has_last_run=has_last_run)
        for stage, tests in plan.runs:
            compared = require_improvement(stage, candidate, tests)
        if not compared.comparison.fixed:
            raise Refused(Verdict("tests", _FURTHER), trace_draft(candidate, compared))
        candidate.evidence.append(plan.evidence)
        return compared

    def _run_checks(self, candidate: Candidate) -> None:
        """Run the setting `checks` and the validate hook on the patched tree."""
        errors, evidence = self.checks.run(candidate.state.tree, candidate.tree)
        if errors or evidence:
            self.emit(StageDone("checks", not errors, "; ".join(evidence)))
        if errors:
            raise Refused(Verdict("checks", f"The tests pass, but a check does not.\n\n{errors}"))
        candidate.evidence += evidence

        def patched_root() -> Path:
            self.reruns.runner.scratch.hold(candidate.tree)
            return self.reruns.runner.scratch.root

        if found := self.hooks.validate(candidate.case.patch, patched_root):
            candidate.weigh("validators", "checks", found)
