"""Runs tests on a given version of the project, with a time limit that fits them."""

import math
from dataclasses import replace

from ..events import Emit, Working
from ..records import Run
from ..runs.job import Job
from ..runs.runner import Runner
from ..tree import Tree
from .state import State

_LEAST_SECONDS = 8
_UNKNOWN_SECONDS = 60  # For tests that have never run.
_SLOWER = 5  # How many times slower than measured a test may become.
_MOST_GROWTH = 8
_WORTH_WORKERS = 5  # Seconds of tests.


class Trials:
    def __init__(self, runner: Runner, emit: Emit, startup_seconds: float) -> None:
        self.runner = runner
        self._suite = False
        self._emit = emit
        self._startup_seconds = startup_seconds
        self._growth = 1.0

    def widen_to_suite(self) -> None:
        """From now on, the command line's paths and -k no longer limit a run."""
        self._suite = True

    def allow_longer(self) -> None:
        """A test that failed early may need longer to pass."""
        self._growth = min(self._growth * 1.5, _MOST_GROWTH)

    def run(self, stage: str, tree: Tree, job: Job, state: State | None) -> Run:
        """With no state to give durations, only the session's time limits the run."""
        seconds = state.seconds(job.tests) if state else []
        total = len(job.screen) or len(seconds) or len(job.tests or ())
        is_large = job.tests is None or sum(seconds) > _WORTH_WORKERS
        is_plain = not (job.order == "tests" or job.watch)
        job = replace(job, suite=self._suite, parallel=is_large and is_plain)
        self.runner.scratch.hold(tree.changed)
        self._emit(Working(stage, 0, total))
        patience = self._patience(seconds, state) + job.screen_seconds if state else math.inf
        return self.runner.run(job, patience, lambda done: self._emit(Working(stage, done, total)))

    def _patience(self, seconds: list[float], state: State) -> float:
        some_never_ran = any(failure.phase == "collect" for failure in state.failures.values())
        least = _UNKNOWN_SECONDS if some_never_ran else _LEAST_SECONDS
        return self._growth * (least + _SLOWER * (max(seconds, default=0) + self._startup_seconds))


def with_earlier(tests: tuple[str, ...], state: State) -> tuple[str, ...]:
    """The tests, and all that run before those among them that only fail after others."""
    if state.needs_earlier.isdisjoint(tests):
        return tests
    order = list(state.results)
    last = max(order.index(nodeid) for nodeid in state.needs_earlier & {*tests} & {*order})
    return tuple(dict.fromkeys([*order[: last + 1], *tests]))
