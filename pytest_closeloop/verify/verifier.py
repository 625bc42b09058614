"""The referee. It reproduces failures and judges patches, and knows nothing of who wrote them."""

from collections.abc import Sequence
from functools import partial
from types import TracebackType
from typing import Self

from ..core.redact import Redactor
from ..core.text import some
from ..events import Emit, Noted
from ..guard import frozen, hazards
from ..patches import Patch
from ..records import Failure, Finding, Invocation
from ..runs import git
from ..runs.protocol import Job, Version
from ..runs.results import Run
from ..runs.scratch.secrets import scanned_when_read
from ..runs.scratch.snapshot import Snapshot
from ..runs.workspace import Workspace
from ..settings import Settings
from . import advice, exit_status, reproduce, screening
from .cascade import Cascade, Judgement, NoHooks, VerifierHooks
from .checks import Checks
from .incurable import why_left_alone
from .reruns import Reruns
from .selection import is_less_than_the_suite
from .state import Verified

_TOO_LARGE = (
    "The tests also use {}, which does not fit into the copy and so cannot be shown or edited. "
    "Raise max_copy_mb, or list what they do not need in exclude."
)


class Verifier:
    """Works in a scratch copy, which `close` removes. Any method may raise Halt.

    with Verifier(invocation, settings) as verifier:
        state = verifier.reproduce()
        verdict = verifier.judge(patch, state).verdict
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

    def reproduce(self, first: Run | None = None, *, is_whole: bool = False) -> Verified:
        """How each test ends before any edit. Failures that do not recur are set aside.

        `first` is the user's own run, and `is_whole` says that it ran all of its selection.
        """
        invocation, settings, reruns = self._invocation, self._settings, self._reruns
        state = reproduce.baseline(
            first or Run(), is_whole, self._tree, reruns, invocation, settings
        )
        return reproduce.reproduced(state, reruns)

    def judge(
        self,
        patch: Patch,
        state: Verified,
        targets: Sequence[Failure] = (),
        draft: Verified | None = None,
    ) -> Judgement:
        """`targets` are the failures that the patch is meant for. They run first.

        With a `draft`, which may be `state` itself, getting further than that is noticed too.
        """
        return self._cascade.judge(patch, targets or state.to_repair, state, draft)

    def frozen_in(self, patch: Patch, state: Verified) -> list[Finding]:
        """Where a patch changes what no fix may change."""
        return list(frozen.check(self._cascade.case(patch, (), state)))

    def try_advice(self, patch: Patch, state: Verified, tests: Sequence[str]) -> str:
        """What follows from an edit of frozen files, in a sentence."""
        if found := list(hazards.check(self._cascade.case(patch, (), state), self._settings.allow)):
            return f"It was not run. {found[0].message}"
        if not self._hooks.approve(patch):
            return "It was not run, since that was not approved."
        return advice.what_follows(patch, tests, state, self._reruns)

    def retrace(self, state: Verified) -> Verified:
        """After a fix: what still fails may run other code, and tests that were hidden are new."""
        reasons = {f.nodeid: why_left_alone(f, state.tree) for f in state.to_repair}
        state = state.with_aside({nodeid: why for nodeid, why in reasons.items() if why})
        if not (failing := [failure.nodeid for failure in state.to_repair]):
            return state
        new = [nodeid for nodeid in state.results if nodeid not in state.calls.by_test]
        job = Job(tuple(dict.fromkeys(failing + new)), trace=True)
        return state.with_calls(self._reruns.run("tracing", state.tree, job, state).calls)

    def screen(
        self, mutants: Sequence[Version], failing: tuple[str, ...], state: Verified, seconds: float
    ) -> screening.Survivors:
        """A quick first look at many edits. It is no verdict."""
        return screening.screen(mutants, failing, state, self._reruns, seconds)

    def why_not_green(self, state: Verified) -> str:
        """For a state with no failure left. Empty if the user's own command would exit 0."""
        if self._settings.confirm == "affected" and state.exit_status is None:
            return ""  # The user has waived the last run.
        return exit_status.why_not_zero(state, self._reruns, self._invocation)

    def leaves_tests_out(self, state: Verified) -> bool:
        """Whether the project has tests that no verdict has run."""
        is_less = is_less_than_the_suite(self._invocation, self._tree, state.roles)
        return is_less and not self._runs_the_suite

    @property
    def snapshot(self) -> Snapshot:
        """The user's files as they were copied."""
        return self._reruns.runner.scratch.snapshot
