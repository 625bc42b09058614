"""Offers the referee to the loop and to `closeloop verify`, as one object."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from ..core.challenge_module import ChallengeModule
from ..core.observations import Calls
from ..core.redact import Redactor
from ..core.text import some
from ..core.tree import Tree
from ..events import Challenged, Emit, Noted
from ..guard import frozen, hazards
from ..patches import Patch
from ..records import Failure, Finding, Halt, Invocation, Verdict
from ..runs import git
from ..runs.changes.change import Change
from ..runs.protocol import Job, Recording, Version
from ..runs.results import Run
from ..runs.scratch.secrets import scanned_when_read
from ..runs.scratch.snapshot import Snapshot
from ..runs.workspace import Workspace
from ..settings import Settings
from . import advice, baseline, challenge, exit_status, last_run, screening, untested
from .candidate import NO_HISTORY, History, Judgement
from .cascade import Cascade, VerifierHooks
from .challenge import Challenge
from .change.assess import Assessed, assess_change
from .change.gaps import Gaps
from .change.side_runs import SideRuns
from .change.sides import split_change
from .checks import Checks
from .incurable import why_left_alone
from .reproduce import reproduce_failures
from .reruns import Reruns
from .selection import is_less_than_the_suite
from .state import SuiteState

_TRACING_SECONDS = 10  # Tests that are not in the call map yet are traced if they are this quick.
_NO_REPLAY = "The change was not searched for untested lines, because the setting replay is off."
_SHORT_CUT = (
    "The change was not searched for untested lines. After --lf or -x, that would take another run "
    "of all the tests; `closeloop verify` does it."
)
_TOO_LARGE = (
    "The tests also use {}, which does not fit into the copy and so cannot be shown or edited. "
    "Raise max_copy_mb, or list what they do not need in exclude."
)


class Verifier:
    """A Verifier judges patches in a scratch copy, which `close` removes.

    It knows no fixer and no loop. Earlier candidates affect a verdict only through the `History`
    that the caller passes in, and through the time limits that `Reruns` has learnt.

    Any method may raise Halt, for example when the time is up. On its own, it is used like this:

        with Verifier(invocation, settings) as verifier:
            state = verifier.reproduce()
            judgement = verifier.judge(patch, state)
            verdict = verifier.confirm(state, [judgement.state], judgement.history).verdict
    """

    def __init__(
        self,
        invocation: Invocation,
        settings: Settings,
        *,
        workspace: Workspace | None = None,
        hooks: VerifierHooks | None = None,
        redact: Redactor | None = None,
        emit: Emit = lambda event: None,
    ) -> None:
        """Wait for the scratch copy. `workspace` is one that the caller has begun to prepare."""
        self._invocation = invocation
        self._settings = settings
        self._emit = emit
        self._took_a_short_cut = False  # The user spared most tests, as with `--lf` or `-x`.
        self._hooks = hooks or VerifierHooks()
        self._workspace = workspace or Workspace(invocation, settings)
        try:
            runner = self._workspace.runner()
        except BaseException:
            self.close()
            raise
        self.clock, redact = runner.clock, redact or Redactor()
        if uncopied := runner.scratch.uncopied:
            emit(Noted(_TOO_LARGE.format(some(uncopied, 3))))
        is_narrowed = bool(invocation.named_paths or invocation.has_keyword)
        self._runs_the_suite = settings.confirm == "suite" and is_narrowed
        self._tree = scanned_when_read(runner.scratch.tree, redact)
        self.reruns = Reruns(runner, emit, redact, settings.hang_seconds, self._runs_the_suite)
        self._cascade = Cascade(
            self.reruns,
            Checks(settings.checks, runner, emit, redact),
            settings,
            self._hooks,
            partial(git.committed, invocation.root),
            emit,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.close()

    def reproduce(self, first: Run | None = None, *, is_whole: bool = False) -> SuiteState:
        """Return how each test ends before any edit. Failures that do not recur are set aside.

        `first` is the user's own run, and `is_whole` says that it ran all of its selection.
        """
        state, reruns = self.read_users_run(first or Run()), self.reruns
        if not is_whole:
            self._took_a_short_cut = all(f.phase != "collect" for f in state.failures.values())
            state = replace(state, is_partial=True)
            # The missing results can wait for the last run, if there will be one of these tests.
            if not state.to_repair or self._runs_the_suite or self._settings.confirm == "affected":
                state = baseline.run_full_baseline(state, reruns)
        if self._runs_the_suite:
            state = baseline.run_suite_baseline(state, reruns)
        return reproduce_failures(state, reruns)

    def read_users_run(self, run: Run) -> SuiteState:
        """Return the state that the user's run shows. No patch may be judged on it as it is."""
        self.reruns.expect_startup(run.startup_seconds)
        state = baseline.make_first_state(run, self._tree, self._invocation, self._settings)
        return replace(state, hash_seed=self.reruns.runner.servers.hash_seeds[0])

    def reproduce_only(self, state: SuiteState) -> SuiteState:
        """Rerun a state's failures as `reproduce` does, but fill in no other test's result."""
        return reproduce_failures(state, self.reruns)

    def judge(
        self,
        patch: Patch,
        state: SuiteState,
        targets: Sequence[Failure] = (),
        progress_from: SuiteState | None = None,
        history: History = NO_HISTORY,
    ) -> Judgement:
        """Take a patch through the cascade.

        Args:
            patch: Only its new contents count. What each file held before is read from the
                state, since a false `before` would hide a change from the guard.
            state: The state that the patch applies to.
            targets: The failures that the patch is meant for, which run first.
            progress_from: Also report failures that now occur later than they do in this state.
            history: The history of the previous judgement, if there was one.
        """
        tree = state.tree
        for path in (change.path for change in patch.changes):
            is_known = path in tree.original_paths or path in tree.changed
            is_odd = posixpath.isabs(path) or posixpath.normpath(path) != path
            if not is_known and (is_odd or tree.hidden(path)):
                message = f"{path} is private, ignored or outside the project, and cannot change."
                return Judgement(Verdict("edit", message), state, history)
        patch = tree.after(patch).since(tree)
        if not patch.changes:
            return Judgement(Verdict("edit", "The edit changes nothing."), state, history)
        return self._cascade.judge(patch, state, targets or state.to_repair, history, progress_from)

    def confirm(
        self, base: SuiteState, steps: Sequence[SuiteState], history: History = NO_HISTORY
    ) -> last_run.Confirmation:
        """Make the last run for provisional fixes on `base`. `steps` is the state after each."""
        return last_run.confirm(base, steps, history, self._cascade)

    def assess(self, change: Change, accepted: Sequence[str] = ()) -> Assessed:
        """Judge a change that may touch the tests too.

        `accepted` holds the paths and tests whose change a person has agreed to. This raises
        CopyLacks if the tests need files that a new workspace could hold.
        """
        state, inventory = self.read_users_run(Run()), self.reruns.runner.scratch.inventory
        sides = split_change(change, self._tree, inventory, state.roles, tuple(accepted))
        if not sides.paths:
            names = some(change.names, 3)
            raise Halt("error", f"No test can see {names}: it is not checked out, or excluded.")
        self.reruns.expect_changes(sides.patch)
        gaps = Gaps(change, sides, inventory, self._invocation, self._settings)
        unknown = replace(state, tree=sides.old, roles=sides.roles, is_partial=True)
        runs = SideRuns(self.reruns, sides, unknown, gaps.check)
        return assess_change(runs, self._invocation, self._cascade)

    def admit_challenge(self, module: ChallengeModule, state: SuiteState) -> Challenge:
        """Return a challenge for a model's tests, which withholds those that may not run."""
        return challenge.admit(module, state, self._settings, self._hooks.approve)

    def run_challenge(self, tests: Challenge, old: Tree, state: SuiteState) -> Challenge:
        """Run challenge tests on the old tree and on the state's, and announce their results."""
        ran = challenge.run_on(tests, old, state.tree, state, self.reruns)
        self._emit(Challenged(tuple(ran.tests.values())))
        return ran

    def find_untested(self, state: SuiteState) -> untested.Coverage:
        """Return what the user's tests do not show of the fixes that a state holds."""
        if not self._settings.replay:
            return untested.Coverage(not_checked=(_NO_REPLAY,))
        if self._took_a_short_cut and state.results.keys() - state.calls.by_test.keys():
            return untested.Coverage(not_checked=(_SHORT_CUT,))
        reason = untested.why_no_edits(self._settings, needs_approval=self._hooks.needs_approval)
        patch = state.tree.patch()
        return untested.find_untested(patch, state, self.reruns, reason, None, _TRACING_SECONDS)

    def find_frozen(self, patch: Patch, state: SuiteState) -> list[Finding]:
        """Return the places where a patch changes what no fix may change, such as a test."""
        return list(frozen.check(self._cascade.make_case(patch, state)))

    def try_advice(self, patch: Patch, state: SuiteState, tests: Sequence[str]) -> str:
        """Try an edit of frozen files if it may run, and return a sentence on what it does."""
        if found := list(
            hazards.check(self._cascade.make_case(patch, state), self._settings.allow)
        ):
            return f"It was not run. {found[0].message}"
        if not self._hooks.approve(patch):
            return "It was not run, since that was not approved."
        return advice.describe_effect(patch, tests, state, self.reruns)

    def retrace(self, state: SuiteState, before: SuiteState) -> SuiteState:
        """Bring the call map up to date after a fix, so that the next brief shows the right code.

        A test that failed again may now run other code, and a cured import error uncovers new
        tests. `before` is the state for which the map was last up to date.
        """
        reasons = {f.nodeid: why_left_alone(f, state.tree) for f in state.to_repair}
        state = state.with_aside({nodeid: why for nodeid, why in reasons.items() if why})
        failing = [failure.nodeid for failure in state.to_repair]
        stale = [n for n in failing if n in state.untraced or n not in before.failures]
        state = replace(state, untraced=frozenset())
        if before.is_partial and not state.is_partial and set(stale) - before.results.keys():
            state = reproduce_failures(state, self.reruns)  # The last run has found new ones.
        recording = state.recording_of(state.to_repair)
        stale += (nodeid for nodeid in recording.tests if nodeid not in state.calls.values)
        if not stale:
            return state
        new = tuple(nodeid for nodeid in state.results if nodeid not in state.calls.by_test)
        tests = (*stale, *(new if new and sum(state.seconds(new)) < _TRACING_SECONDS else ()))
        job = Job(state.with_earlier(tests), trace=True, recording=recording)
        return state.with_calls(self.reruns.run("tracing", state.tree, job, state).calls)

    def record_calls(
        self, state: SuiteState, functions: Sequence[str], test: str
    ) -> Mapping[str, Calls]:
        """Run a failing test once more, and return these functions' calls with their variables."""
        job = Job(state.with_earlier((test,)), recording=Recording((test,), (), tuple(functions)))
        run = self.reruns.run("recording calls", state.tree, job, state)
        return run.calls.values.get(test, {})

    def screen(
        self,
        mutants: Sequence[Version],
        failing: tuple[str, ...],
        state: SuiteState,
        seconds: float,
    ) -> screening.Survivors:
        """Try many small edits quickly. One that survives still has to be judged."""
        return screening.screen(mutants, failing, state, self.reruns, seconds)

    def why_not_green(self, state: SuiteState) -> str:
        """Return why the user's command may not exit 0 though no test fails, or nothing."""
        if self._settings.confirm == "affected" and state.exit_status is None:
            return ""  # The user has waived the last run.
        return exit_status.why_not_zero(state, self.reruns, self._invocation)

    def leaves_tests_out(self, state: SuiteState) -> bool:
        """Say whether the project has tests that no verdict has run."""
        is_less = is_less_than_the_suite(self._invocation, self._tree, state.roles)
        return is_less and not self._runs_the_suite

    @property
    def snapshot(self) -> Snapshot:
        """Return the user's files as they were when they were copied."""
        return self.reruns.runner.scratch.snapshot
