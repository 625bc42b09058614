"""This module runs invented inputs on one version of the project, always in contained forks.

It is one side of the comparison of old and new code. The parent sends the job to each version,
and pairs the trials. A source of inputs only has to supply a list of experiments.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import pytest

from ...core.observations import Trial
from ..capture.tracer import Locator
from ..protocol import Comparing, Job, Send, TrialsMade
from .altered_calls import CallSource
from .altered_tests import VariantSource
from .containment import Meter, NoResult, map_contained
from .forked import ForkedTests

Experiment = Callable[[], Trial | None]  # It runs one input, or returns None if it cannot.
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
            batches = [[experiment] for experiment in variants.list_experiments()]
            self._try(item.nodeid, batches, deadline, [self._temp_folder])
        calls, deadlines = CallSource(self._locate), self._share_time(len(comparing.calls))
        for (subject, call), deadline in zip(comparing.calls.items(), deadlines, strict=True):
            own, *altered = calls.list_experiments(call)
            self._try(subject, [[own], altered], deadline, [])

    def _share_time(self, subjects: int) -> Iterator[float]:
        """Yield the meter's reading at which each subject's time is up, as its turn comes."""
        end = self._meter.seconds + self._comparing.seconds
        for left in range(subjects, 0, -1):
            # Earlier subjects matter more, so each may take up to twice its even share.
            yield self._meter.seconds + (end - self._meter.seconds) * min(2 / left, 1)

    def _try(
        self,
        subject: str,
        batches: Sequence[Sequence[Experiment]],
        deadline: float,
        writable: Sequence[str],
    ) -> None:
        """Run each batch of experiments in a fork, and send the trials that there was time for.

        The first batch holds only the unaltered input. Nothing else is tried if that gives no
        result, and the time that it takes sets the limit for the others.
        """
        meter, started = self._meter, self._meter.seconds
        if not batches or started >= deadline:
            return
        run = partial(map_contained, operator.call, writable=writable, meter=meter)
        results = list(run(batches[0], max(deadline - started, _LEAST_SECONDS)))
        seconds = _LEAST_SECONDS + 3 * (meter.seconds - started)
        forks = (run(batch, seconds) for batch in batches[1:])
        for result in chain.from_iterable(forks) if isinstance(results[0], Trial) else ():
            results.append(result)
            if meter.seconds > deadline:
                break
        trials = tuple(result for result in results if isinstance(result, Trial))
        is_complete = len(results) == sum(map(len, batches))
        self._send(TrialsMade(subject, trials, is_complete, NoResult.BLOCKED in results))
