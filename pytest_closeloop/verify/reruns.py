"""Runs tests on a given version of the project, with a time limit that fits them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..core.redact import Redactor
from ..core.tree import Tree
from ..events import Emit, Working
from ..records import Run
from ..runs.protocol import Job
from ..runs.runner import Patience, Runner
from .state import State

_SLOWER = 5  # How many times slower than measured a test may become.
# A time limit is only a guess, so a run that meets it gets so many times as long. Changed code
# gets less: it is far more often an endless loop than a slow import or fixture is.
_RETRY_IN_CHANGED_CODE, _RETRY_ELSEWHERE = 3, 15
_EXIT_WAIT = 3  # Times the limit, for pytest to exit once its tests are done.
_WORTH_WORKERS = 5  # Seconds of tests.
_SECONDS_FOR_REPEATS, _SECONDS_TO_START = 20, 0.5


class Reruns:
    def __init__(
        self,
        runner: Runner,
        emit: Emit,
        hang_seconds: float,
        startup_seconds: float,
        redact: Redactor,
    ) -> None:
        self.runner = runner
        self.is_widened = False
        self._emit = emit
        self._redact = redact
        self._hang_seconds = hang_seconds
        self._longest_wait = startup_seconds  # Between two reports, in any run that finished.

    def widen_to_suite(self) -> None:
        """From now on, the command line's paths and -k no longer limit a run."""
        self.is_widened = True

    def run(
        self,
        stage: str,
        tree: Tree,
        job: Job,
        state: State | None,
        upcoming_seeds: Sequence[str] = (),
        must_exit: Callable[[Run], bool] = lambda run: False,
    ) -> Run:
        """With no state to give durations, only the session's time limits the run.

        `must_exit` says of the finished tests whether it is worth waiting long for pytest to exit.
        """
        seconds = state.seconds(job.tests) if state else []
        total = len(job.screen) or len(seconds) or len(job.tests or ())
        is_large = job.tests is None or sum(seconds) > _WORTH_WORKERS
        is_plain = not (job.order == "tests" or job.watch)
        job = replace(
            job, suite=self.is_widened and not job.as_typed, parallel=is_large and is_plain
        )
        # The slowest of all: a narrow run may have to set up a fixture that another test paid for.
        slowest = max(state.seconds(), default=0) if state else math.inf
        limit = self._hang_seconds + _SLOWER * (slowest + self._longest_wait) + job.screen_seconds

        def attempt(stage: str, seconds: float) -> Run:
            self.runner.scratch.hold(tree.changed)
            self._emit(Working(stage, 0, total))
            patience = Patience(seconds, _EXIT_WAIT * limit, must_exit)
            return self.runner.run(
                job, patience, lambda done: self._emit(Working(stage, done, total)), upcoming_seeds
            )

        run = attempt(stage, limit)
        if run.timed_out:
            factor = _RETRY_IN_CHANGED_CODE if _is_changed(run.stuck_at, tree) else _RETRY_ELSEWHERE
            run = attempt(f"{stage}, with more time", factor * limit)
        self._redact.learn(run.secrets)
        if not run.trouble and not job.screen_for and not job.replay:
            self._longest_wait = max(self._longest_wait, run.longest_wait)
        return run

    def affordable_runs(self, tests: tuple[str, ...], state: State) -> int:
        """How often to repeat tests whose result is in doubt."""
        each = _SECONDS_TO_START + self._longest_wait + sum(state.seconds(tests))
        return max(2, min(8, int(_SECONDS_FOR_REPEATS / each)))


def _is_changed(places: Sequence[tuple[str, int]], tree: Tree) -> bool:
    """Whether a function that differs from the user's is on the stack."""
    return any(
        definition.start <= line <= definition.end
        for change in tree.patch().changes
        for definition in change.touched
        for path, line in places
        if path == change.path
    )


def with_earlier(tests: tuple[str, ...], state: State, *, every: bool = False) -> tuple[str, ...]:
    """The tests, and all that run before those among them that only fail after others.

    With `every`, all that run before any of them.
    """
    needy = set(tests) if every else state.needs_earlier.intersection(tests)
    if not needy:
        return tests
    order = list(state.results)
    last = max((place for place, nodeid in enumerate(order) if nodeid in needy), default=-1)
    return tuple(dict.fromkeys([*order[: last + 1], *tests]))
