"""This module runs tests on a given version of the project, with a time limit to fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..core.redact import Redactor
from ..core.tree import Tree
from ..events import Emit, Working
from ..patches import FileChange, Patch
from ..runs.protocol import Job
from ..runs.results import Run
from ..runs.runner import Patience, Runner
from .migrations import may_change_schema
from .state import SuiteState

_SLOWER = 5  # A test may become this many times slower than it was measured.
# A time limit is only a guess, so a run that meets it gets so many times as long. Changed code
# gets less: it is far more often an endless loop than a slow import or fixture is.
_RETRY_IN_CHANGED_CODE, _RETRY_ELSEWHERE = 3, 15
_EXIT_WAIT = 3  # Once its tests are done, pytest has this many times the limit to exit.
WORTH_WORKERS = 5  # Tests that take more seconds than this are worth starting xdist for.
_SECONDS_FOR_REPEATS, _SECONDS_TO_START = 20, 0.5


class Reruns:
    """Reruns is the verifier's way to run tests. It learns its time limits from earlier runs.

    With `whole_suite`, the command line's paths and -k do not limit a run.
    """

    def __init__(
        self, runner: Runner, emit: Emit, redact: Redactor, hang_seconds: float, whole_suite: bool
    ) -> None:
        self.runner = runner
        self.whole_suite = whole_suite
        self._emit = emit
        self._redact = redact
        self._hang_seconds = hang_seconds
        self._changes_schema = False
        self._longest_wait = 0.0  # This is the longest silence in any run that finished.

    def run(
        self,
        stage: str,
        tree: Tree,
        job: Job,
        state: SuiteState,
        *,
        is_timed: bool = True,
        retries: bool = True,
        must_exit: Callable[[Run], bool] = lambda run: False,
    ) -> Run:
        """Run a job on a tree, and report its progress under the name `stage`.

        If the run `is_timed`, the durations in `state` set its limit. Otherwise only the session's
        time limits it. A run that meets its limit is tried once more with a longer one, if it
        `retries`.

        `must_exit` is given the finished tests, and says whether it is worth waiting long for
        pytest to exit.
        """
        seconds = state.seconds(job.tests)
        total = (
            len(job.screening.mutants) if job.screening else len(seconds) or len(job.tests or ())
        )
        is_large = job.tests is None or sum(seconds) > WORTH_WORKERS
        is_plain = not (job.order == "tests" or job.watching or job.is_contained)
        edited = tree.patch().changes
        changes_schema = self._changes_schema or any(map(may_change_schema, edited))
        job = replace(
            job,
            scope=job.scope or ("suite" if self.whole_suite else "selection"),
            hash_seed=job.hash_seed or state.hash_seed,
            parallel=(is_large or job.parallel) and is_plain,
            changes_schema=changes_schema,
            patched=tuple(change.path for change in edited if job.tests is None),
        )
        # The slowest test counts: a narrow run may have to set up a fixture that it paid for.
        slowest = max(state.seconds(), default=0) if is_timed else math.inf
        limit = self._hang_seconds + _SLOWER * (slowest + self._longest_wait)
        if state.is_partial and (job.tests is None or job.lists_all):
            limit *= _RETRY_ELSEWHERE  # Most of its tests have never been timed.
        if job.challenging:
            job = replace(job, challenging=replace(job.challenging, seconds=limit))
        forking = job.screening or job.comparing or job.challenging
        # Forks count no time in which they wait for a processor, so the clock may show far more.
        limit += _SLOWER * forking.seconds if forking else 0

        def attempt(stage: str, seconds: float) -> Run:
            self.runner.scratch.hold(tree)
            self._emit(Working(stage, 0, total))
            patience = Patience(seconds, _EXIT_WAIT * limit, must_exit)
            progress = lambda done: self._emit(Working(stage, done, total))  # noqa: E731
            return self.runner.run(job, patience, progress)

        run = attempt(stage, limit)
        if run.timed_out and retries:
            # In `closeloop verify`, the changed tree is the user's own.
            changes = (*edited, *tree.since(state.tree).changes)
            is_changed = _is_changed(run.stuck_at, changes)
            factor = _RETRY_IN_CHANGED_CODE if is_changed else _RETRY_ELSEWHERE
            run = attempt(f"{stage}, with more time", factor * limit)
        self._redact.learn(run.secrets)
        if not run.trouble and not forking and not run.sampled:
            self._longest_wait = max(self._longest_wait, run.longest_wait)
        return run

    def list_missing_migrations(self, state: SuiteState, tree: Tree) -> tuple[str, ...]:
        """Return the steps that Django's `makemigrations` would write for a tree."""
        job = Job((), lists_migrations=True)
        found = self.run("looking for missing migrations", tree, job, state, is_timed=False).django
        return found.missing_migrations if found else ()

    def expect_changes(self, patch: Patch) -> None:
        """Keep every run off Django's kept test database, if this patch may change its schema.

        That is for a change that the user's files hold already: the kept database may have
        either side's tables, and must not get the other's.
        """
        self._changes_schema = any(map(may_change_schema, patch.changes))

    def expect_other_seeds(self) -> None:
        """Start the servers for the other hash seeds, so that they load while tests run."""
        self.runner.servers.start_ahead(*self.runner.servers.hash_seeds)

    def expect_startup(self, seconds: float) -> None:
        """Allow later runs the time that the user's own run took to start."""
        self._longest_wait = max(self._longest_wait, seconds)

    def affordable_runs(self, tests: tuple[str, ...], state: SuiteState) -> int:
        """Return how often there is time to repeat tests whose result is in doubt."""
        each = _SECONDS_TO_START + self._longest_wait + sum(state.seconds(tests))
        return max(2, min(8, int(_SECONDS_FOR_REPEATS / each)))


def _is_changed(places: Sequence[tuple[str, int]], changes: Sequence[FileChange]) -> bool:
    """Say whether a changed function is on the stack."""
    return any(
        definition.start <= line <= definition.end
        for change in changes
        for definition in change.touched
        for path, line in places
        if path == change.path
    )
