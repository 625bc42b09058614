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
_Result = Trial | NoResult | None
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
            self._try_variants(item, variants.list_experiments(), deadline)
        calls, deadlines = CallSource(self._locate), self._share_time(len(comparing.calls))
        for (subject, call), deadline in zip(comparing.calls.items(), deadlines, strict=True):
            own, *altered = calls.list_experiments(call)
            if self._meter.seconds < deadline:
                first, seconds = self._try_unaltered([own], deadline, [])
                rest = map_contained(operator.call, altered, seconds, [], self._meter)
                self._report(subject, first[0], len(altered), partial(self._take, rest, deadline))

    def _try_variants(
        self, item: pytest.Item, experiments: Sequence[Experiment], deadline: float
    ) -> None:
        """Run a test's variants in one fork if the test is repeatable, and else each in its own.

        Forks are slow, and each one fills the project's caches anew. A test is repeatable if it
        does just the same a second time, and again after all its variants.
        """
        if not experiments or self._meter.seconds >= deadline:
            return
        (own, *variants), folder, meter = experiments, [self._temp_folder], self._meter
        (first, second), seconds = self._try_unaltered([own, own], deadline, folder)

        def run_variants() -> list[_Result]:
            if second == first:
                shared = map_contained(operator.call, [*variants, own], seconds, folder, meter)
                results = self._take(shared, deadline)
                if results[len(variants) :] in ([], [first]):
                    return results[: len(variants)]
            folders = self._list_folders_for(item)
            return self._take(call_each_contained(variants, seconds, folders, meter), deadline)

        self._report(item.nodeid, first, len(variants), run_variants)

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

    def _try_unaltered(
        self, experiments: list[Experiment], deadline: float, writable: list[str]
    ) -> tuple[list[_Result], float]:
        """Return the results for the unaltered input, and the time that any other may then take."""
        meter, started = self._meter, self._meter.seconds
        seconds = max(deadline - started, _LEAST_SECONDS)
        results = list(map_contained(operator.call, experiments, seconds, writable, meter))
        return results, _LEAST_SECONDS + 3 * (meter.seconds - started)

    def _take(self, results: Iterator[_Result], deadline: float) -> list[_Result]:
        """Return the results that come before the deadline, and one more."""
        taken = []
        for result in results:
            taken.append(result)
            if self._meter.seconds > deadline:
                break
        return taken

    def _report(
        self, subject: str, first: _Result, number: int, run_others: Callable[[], list[_Result]]
    ) -> None:
        """Send a subject's trials. Its `number` other inputs run only if the first has a result."""
        results = [first, *(run_others() if isinstance(first, Trial) else ())]
        trials = tuple(result for result in results if isinstance(result, Trial))
        self._send(TrialsMade(subject, trials, len(results) > number, NoResult.BLOCKED in results))
