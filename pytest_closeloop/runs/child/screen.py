"""This module tries many mutants quickly: it forks, swaps the code and runs the tests.

The built-in search looks for a mutant that passes. The check for untested lines hopes that none
does. Nobody has read a mutant, so each runs contained, and no verdict comes from here.
"""

from dataclasses import replace
from functools import partial

import pytest

from ..capture.recorder import without_group
from ..capture.tracer import Locator
from ..protocol import Alive, Job, Screened, Screening, Send, Version
from .containment import Meter, NoResult, map_contained
from .forked import PASSED, ForkedTests
from .swap import Swapper


class Screener(ForkedTests):
    """This plugin runs a `Screening` job in place of the tests."""

    def __init__(self, job: Job, screening: Screening, send: Send) -> None:
        super().__init__(job.folder)
        self._job = job
        self._screening = screening
        self._send = send
        self._writable = (job.top, job.folder)
        self._meter = Meter()
        self._seconds: dict[str, float] = {}  # This is how long each test takes.

    def run_all(self, items: list[pytest.Item]) -> None:
        kept = self._keep_containable(items)
        left_out = {*(self._job.tests or ()), *self._screening.exceptions} - kept.keys()
        self._send(totals := Screened(uncontainable=tuple(sorted(left_out))))
        if left_out.isdisjoint(self._screening.exceptions):
            self._screen(kept, totals)

    def _keep_containable(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        """Return the tests that end the same way contained as they do otherwise, by their ids."""
        run, seconds, kept = partial(self.run_nth, items), self._screening.seconds, {}
        endings = map_contained(run, range(len(items)), seconds, self._writable, self._meter)
        for item, ending in zip(items, endings, strict=True):
            self._send(Alive())
            nodeid = without_group(item.nodeid, item.config)
            self._seconds[nodeid] = self._meter.seconds - sum(self._seconds.values())
            if ending == self._screening.exceptions.get(nodeid, PASSED):
                kept[nodeid] = item
            if self._meter.seconds > seconds:
                break
        return kept

    def _screen(self, tests: dict[str, pytest.Item], totals: Screened) -> None:
        # Any test may have to set up the fixtures that the slowest one paid for.
        screening, slowest = self._screening, max(self._seconds.values(), default=0)
        swapper = Swapper(Locator(self._job.root, self._job.top))

        def passes(mutant: Version) -> bool:
            swapper.swap(mutant)
            items = [tests[nodeid] for nodeid in mutant.tests or tests if nodeid in tests]
            return all(self.run_nth(items, place) == PASSED for place in range(len(items)))

        for number, mutant in enumerate(screening.mutants):
            if (
                0 < screening.enough <= len(totals.passing)
                or self._meter.seconds > screening.seconds
            ):
                break
            settled = (screening.mutants[other] for other in totals.passing)
            if not any(0 < one.line == mutant.line and one.path == mutant.path for one in settled):
                usual = slowest + sum(self._seconds.get(n, 0) for n in mutant.tests or tests)
                [result] = map_contained(
                    passes, [mutant], 0.5 + 3 * usual, self._writable, self._meter
                )
                if result is True:
                    totals = replace(totals, passing=(*totals.passing, number))
                elif result is NoResult.BLOCKED:
                    totals = replace(totals, blocked=(*totals.blocked, number))
            self._send(totals := replace(totals, tried=number + 1))
