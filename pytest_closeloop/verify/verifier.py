"""The referee. It reproduces failures and judges patches, and knows nothing of who wrote them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Self

from ..core.assessment import Assessment
from ..core.observations import Calls
from ..core.redact import Redactor
from ..core.text import some
from ..events import Emit, Noted
from ..guard import frozen, hazards
from ..patches import Patch
from ..records import Failure, Finding, Halt, Invocation
from ..runs import git
from ..runs.changes.change import Change
from ..runs.protocol import Job, Recording, Version
from ..runs.results import Run
from ..runs.scratch.secrets import scanned_when_read
from ..runs.scratch.snapshot import Snapshot
from ..runs.workspace import Workspace
from ..settings import Settings
from . import advice, baseline, exit_status, last_run, reproduce, screening
from .cascade import Cascade, Judgement, NoHooks, VerifierHooks
from .change.assess import Assessor
from .change.gaps import Gaps
from .change.sides import split_change
from .checks import Checks
from .incurable import why_left_alone
from .reruns import Reruns
from .selection import is_less_than_the_suite
from .state import Aside, SuiteState

_TRACING_SECONDS = 10  # For tests that are not in the call map yet. Without them it is less exact.
_PASSES_ALONE = Aside(
    "not_reproduced",
    "passed when run again in a copy: it is flaky, or depends on other tests or on ignored files",
)
_TOO_LARGE = (
    "The tests also use {}, which does not fit into the copy and so cannot be shown or edited. "
    "Raise max_copy_mb, or list what they do not need in exclude."
)


class Verifier:
    """Works in a scratch copy, which `close` removes. Any method may raise Halt.

    with Verifier(invocation, settings) as verifier:
        state = verifier.reproduce()
        judgement = verifier.judge(patch, state)
        verdict = verifier.confirm(state, [judgement.state]).verdict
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
        """`workspace` is one that the caller has already begun to prepare."""
        self._invocation = invocation
        self._settings = settings
        self._emit = emit
        self._hooks = hooks or NoHooks()
        self._workspace = workspace or Workspace(invocation, settings)
        try:
            runner = self._workspace.runner()
        except BaseException:
            self.close()
            raise
        redact = redact or Redactor()
        if uncopied := runner.scratch.uncopied:
            emit(Noted(_TOO_LARGE.format(some(uncopied, 3))))
        is_narrowed = bool(invocation.named_paths or invocation.has_keyword)
        self._runs_the_suite = settings.confirm == "suite" and is_narrowed
        self._tree = scanned_when_read(runner.scratch.tree, redact)
        self._reruns = Reruns(runner, emit, redact, settings.hang_seconds, self._runs_the_suite)
        self._cascade = Cascade(
            self._reruns,
            Checks(settings.checks, runner, emit, redact),
            settings,
            self._hooks,
            partial(git.committed, invocation.root),
            emit,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.close()

    def reproduce(self, first: Run | None = None, *, is_whole: bool = False) -> SuiteState:
        """How each test ends before any edit. Failures that do not recur are set aside.

        `first` is the user's own run, and `is_whole` says that it ran all of its selection.
        """
        state, reruns = self.as_the_user_saw_it(first or Run()), self._reruns
        if not is_whole:
            state = replace(state, is_partial=True)
            # Only the last run of the same selection can fill in the rest.
            if not state.to_repair or self._runs_the_suite or self._settings.confirm == "affected":
                state = baseline.in_full(state, reruns)
        if self._runs_the_suite:
            state = baseline.with_the_whole_suite(state, reruns)
        return reproduce.reproduced(state, reruns)

    def as_the_user_saw_it(self, run: Run) -> SuiteState:
        """The state that their own run shows. Nothing is reproduced, so judge no patch on it."""
        self._reruns.expect_startup(run.startup_seconds)
        state = baseline.state_of(run, self._tree, self._invocation, self._settings)
        return replace(state, hash_seed=self._reruns.runner.first_hash_seed)

    def with_values(self, state: SuiteState) -> SuiteState:
        """Runs one failure of each kind, to record the calls that it makes."""
        recording = state.recording_of(state.to_repair)
        if not recording.tests:
            return state
        job = Job(recording.tests, recording=recording)
        run = self._reruns.run("recording calls", state.tree, job, state, is_timed=False)
        passing = [n for n in recording.tests if n in run.results and n not in run.failures]
        return state.with_calls(run.calls).with_aside(dict.fromkeys(passing, _PASSES_ALONE))

    def judge(
        self,
        patch: Patch,
        state: SuiteState,
        targets: Sequence[Failure] = (),
        draft: SuiteState | None = None,
    ) -> Judgement:
        """`targets` are the failures that the patch is meant for. They run first.

        With a `draft`, which may be `state` itself, getting further than that is noticed too.
        """
        return self._cascade.judge(patch, targets or state.to_repair, state, draft)

    def confirm(self, base: SuiteState, steps: Sequence[SuiteState]) -> last_run.Confirmation:
        """The last run, for provisional fixes on top of `base`. `steps` is the state after each."""
        return last_run.confirm(base, steps, self._cascade, self._reruns, self._emit)

    def assess(self, change: Change, accepted: Sequence[str] = ()) -> tuple[Assessment, SuiteState]:
        """Judge a change that may touch the tests too, and return the changed tree's state with it.

        `accepted` holds the paths and tests whose change a person has agreed to. This raises
        CopyLacks if the tests need files that a new workspace could hold.
        """
        state, inventory = self.as_the_user_saw_it(Run()), self._reruns.runner.scratch.inventory
        sides = replace(
            split_change(change, self._tree, inventory, state.roles), accepted=tuple(accepted)
        )
        if not sides.paths:
            raise Halt(
                "error",
                f"No test can see {some(change.names, 3)}: it is not checked out, or excluded.",
            )
        self._reruns.expect_changes(sides.patch)
        gaps = Gaps(change, sides, inventory, self._invocation, self._settings)
        unknown = replace(state, tree=sides.old, roles=sides.roles, is_partial=True)
        found, after = Assessor(self._invocation, self._cascade, self._reruns, gaps.check).assess(
            sides, unknown
        )
        return replace(found, diff=sides.patch.diff), replace(after, tree=sides.new)

    def frozen_in(self, patch: Patch, state: SuiteState) -> list[Finding]:
        """Where a patch changes what no fix may change."""
        return list(frozen.check(self._cascade.case(patch, (), state)))

    def try_advice(self, patch: Patch, state: SuiteState, tests: Sequence[str]) -> str:
        """What follows from an edit of frozen files, in a sentence."""
        if found := list(hazards.check(self._cascade.case(patch, (), state), self._settings.allow)):
            return f"It was not run. {found[0].message}"
        if not self._hooks.approve(patch):
            return "It was not run, since that was not approved."
        return advice.what_follows(patch, tests, state, self._reruns)

    def retrace(self, state: SuiteState, before: SuiteState) -> SuiteState:
        """After a fix: what failed again may run other code, and tests that were hidden are new."""
        reasons = {f.nodeid: why_left_alone(f, state.tree) for f in state.to_repair}
        state = state.with_aside({nodeid: why for nodeid, why in reasons.items() if why})
        stale = [f.nodeid for f in state.to_repair if before.failures.get(f.nodeid) is not f]
        if before.is_partial and not state.is_partial and set(stale) - before.results.keys():
            state = reproduce.reproduced(state, self._reruns)  # The last run has found them.
        recording = state.recording_of(state.to_repair)
        stale += (nodeid for nodeid in recording.tests if nodeid not in state.calls.values)
        if not stale:
            return state
        new = tuple(nodeid for nodeid in state.results if nodeid not in state.calls.by_test)
        tests = (*stale, *(new if new and sum(state.seconds(new)) < _TRACING_SECONDS else ()))
        job = Job(tuple(dict.fromkeys(tests)), trace=True, recording=recording)
        return state.with_calls(self._reruns.run("tracing", state.tree, job, state).calls)

    def calls_of(
        self, state: SuiteState, functions: Sequence[str], test: str
    ) -> Mapping[str, Calls]:
        """Runs a failing test once more, to see these functions' calls with their variables."""
        job = Job(state.with_earlier((test,)), recording=Recording((test,), (), tuple(functions)))
        run = self._reruns.run("recording calls", state.tree, job, state)
        return run.calls.values.get(test, {})

    def screen(
        self,
        mutants: Sequence[Version],
        failing: tuple[str, ...],
        state: SuiteState,
        seconds: float,
    ) -> screening.Survivors:
        """A quick first look at many edits. It is no verdict."""
        return screening.screen(mutants, failing, state, self._reruns, seconds)

    def why_not_green(self, state: SuiteState) -> str:
        """For a state with no failure left. Empty if the user's own command would exit 0."""
        if self._settings.confirm == "affected" and state.exit_status is None:
            return ""  # The user has waived the last run.
        return exit_status.why_not_zero(state, self._reruns, self._invocation)

    def leaves_tests_out(self, state: SuiteState) -> bool:
        """Whether the project has tests that no verdict has run."""
        is_less = is_less_than_the_suite(self._invocation, self._tree, state.roles)
        return is_less and not self._runs_the_suite

    @property
    def snapshot(self) -> Snapshot:
        """The user's files as they were copied."""
        return self._reruns.runner.scratch.snapshot
