"""This module runs invented inputs on one version of the project, always in contained forks.

It is one side of the comparison of old and new code. The parent sends the job to each version,
and pairs the trials. A source of inputs only has to supply a list of experiments.
"""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pytest

from ...core.observations import Trial
from ..capture.tracer import Locator
from ..protocol import Comparing, Job, Send, TrialsMade
from .altered_calls import CallSource
from .altered_tests import VariantSource
from .containment import Meter, NoResult, call_each_contained, map_contained
from .forked import ForkedTests

Experiment = Callable[[], Trial | None]  # It runs one input, or returns None if it cannot.
_Run = Callable[[Sequence[Experiment], float], Iterator[Trial | NoResult | None]]
_MOST_CORES = 4
_LEAST_SECONDS = 0.3  # Any one input may take this long.


class TrialRunner(ForkedTests):
    """This plugin runs a `Comparing` job in place of the tests."""

    def __init__(self, job: Job, comparing: Comparing, send: Send) -> None:
        super().__init__(job.folder)
        self._comparing = comparing
        self._send = send
        self._locate = Locator(job.root, job.top)
        self._meter = Meter()

    def run_all(self, items: list[pytest.Item]) -> None:
        """Try the tests and then the calls. Each gets an even share of the time that is left."""
        comparing = self._comparing
        tests = [item for item in items if item.nodeid in comparing.tests]
        for item, deadline in zip(tests, self._share_time(len(tests)), strict=True):
            variants = VariantSource(item, comparing, self._locate, self.run_one)
            # A variant rewrites live functions for good, so each needs a fork of its own.
            folders = self._list_folders_for(item)
            run: _Run = partial(call_each_contained, folders=folders, meter=self._meter)
            self._try(item.nodeid, variants.list_experiments(), deadline, run)
        calls, deadlines = CallSource(self._locate), self._share_time(len(comparing.calls))
        for (subject, call), deadline in zip(comparing.calls.items(), deadlines, strict=True):
            run = partial(map_contained, operator.call, meter=self._meter)
            self._try(subject, calls.list_experiments(call), deadline, run)

    def _list_folders_for(self, item: pytest.Item) -> list[str]:
        """Return a temporary folder for each variant that may run at one time."""
        if "tmp_path_factory" in getattr(item, "fixturenames", ()):  # All forks share its folder.
            return [self._temp_folder]
        cores = min(os.cpu_count() or 1, _MOST_CORES)
        folders = [os.path.join(self._temp_folder, f"fork-{number}") for number in range(cores)]
        for folder in folders:
            os.makedirs(folder, exist_ok=True)
        return folders

    def _share_time(self, subjects: int) -> Iterator[float]:
        """Yield the meter's reading at which each subject's time is up, as its turn comes."""
        end = self._meter.seconds + self._comparing.seconds
        for left in range(subjects, 0, -1):
            # Earlier subjects matter more, so each may take up to twice its even share.
            yield self._meter.seconds + (end - self._meter.seconds) * min(2 / left, 1)

    def _try(
        self, subject: str, experiments: Sequence[Experiment], deadline: float, run: _Run
    ) -> None:
        """Run the experiments, and send the trials that there was time for.

        The first has the unaltered input. Nothing else is tried if that gives no result, and the
        time that it takes sets the limit for the others.
        """
        meter, started = self._meter, self._meter.seconds
        if not experiments or started >= deadline:
            return
        results = list(run(experiments[:1], max(deadline - started, _LEAST_SECONDS)))
        seconds = _LEAST_SECONDS + 3 * (meter.seconds - started)
        for result in run(experiments[1:], seconds) if isinstance(results[0], Trial) else ():
            results.append(result)
            if meter.seconds > deadline:
                break
        trials = tuple(result for result in results if isinstance(result, Trial))
        is_complete = len(results) == len(experiments)
        self._send(TrialsMade(subject, trials, is_complete, NoResult.BLOCKED in results))
