"""This module runs invented inputs on one version of the project, always in contained forks.

It is one side of the comparison of old and new code. The parent sends the job to each version,
and pairs the trials. A source of inputs only has to supply a list of experiments.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import chain
from time import monotonic

import pytest

from ...core.observations import Trial
from ..capture.tracer import Locator
from ..protocol import Comparing, Job, Send, TrialsMade
from .altered_calls import CallSource
from .altered_tests import VariantSource
from .containment import NoResult, map_contained
from .forked import ForkedTests

Experiment = Callable[[], Trial | None]  # It runs one input, or returns None if it cannot.
_SECONDS_A_CALL = 0.5  # This limits a call with its own arguments, which may import its module.


class TrialRunner(ForkedTests):
    """This plugin runs a `Comparing` job in place of the tests."""

    def __init__(self, job: Job, comparing: Comparing, send: Send) -> None:
        super().__init__(job.folder)
        self._comparing = comparing
        self._send = send
        self._locate = Locator(job.root, job.top)

    def run_all(self, items: list[pytest.Item]) -> None:
        """Try the tests until their time is up. The calls then share half as much time."""
        comparing = self._comparing
        deadline = monotonic() + comparing.seconds
        for item in items:
            if item.nodeid in comparing.tests and monotonic() < deadline:
                variants = VariantSource(item, comparing, self._locate, self.run_one)
                # A variant rewrites live functions for good, so each needs a fork of its own.
                batches = [[experiment] for experiment in variants.list_experiments()]
                self._try(item.nodeid, batches, comparing.seconds, deadline, [self._temp_folder])
        calls = CallSource(self._locate)
        deadline = monotonic() + comparing.seconds / 2
        for done, (subject, call) in enumerate(comparing.calls.items()):
            if (share := (deadline - monotonic()) / (len(comparing.calls) - done)) > 0:
                own, *altered = calls.list_experiments(call)
                self._try(subject, [[own], altered], _SECONDS_A_CALL, monotonic() + share, [])

    def _try(
        self,
        subject: str,
        batches: Sequence[Sequence[Experiment]],
        first_seconds: float,
        deadline: float,
        writable: Sequence[str],
    ) -> None:
        """Run each batch of experiments in a fork, and send the trials that there was time for.

        The first batch holds only the unaltered input. Nothing else is tried if that gives no
        result within `first_seconds`, and the time that it takes sets the limit for the others.
        """
        if not batches:
            return
        started = monotonic()
        results = list(map_contained(operator.call, batches[0], first_seconds, writable))
        seconds = 0.3 + 3 * (monotonic() - started)
        forks = (map_contained(operator.call, batch, seconds, writable) for batch in batches[1:])
        for result in chain.from_iterable(forks) if isinstance(results[0], Trial) else ():
            results.append(result)
            if monotonic() > deadline:
                break
        trials = tuple(result for result in results if isinstance(result, Trial))
        is_complete = len(results) == sum(map(len, batches))
        self._send(TrialsMade(subject, trials, is_complete, NoResult.BLOCKED in results))
