"""This module tries many mutants quickly: it forks, swaps the code and runs the tests.

Nobody has read a mutant, so each runs contained. This only screens: a verdict still comes from a
fresh process.
"""

from time import monotonic

import pytest

from ..capture.tracer import Locator
from ..protocol import Alive, Job, Screened, Screening, Send, Version
from .containment import NoResult, map_contained
from .forked import PASSED, ForkedTests
from .swap import Swapper

_ENOUGH = 6  # After this many passing mutants, more tell the user nothing new.


class Screener(ForkedTests):
    """This plugin runs a `Screening` job in place of the tests."""

    def __init__(self, job: Job, screening: Screening, send: Send) -> None:
        super().__init__(job.folder)
        self._job = job
        self._screening = screening
        self._send = send
        self._writable = (job.top, job.folder)

    def run_all(self, items: list[pytest.Item]) -> None:
        started = monotonic()
        items = self._keep_containable(items)
        left_out = self._screening.exceptions.keys() - {item.nodeid for item in items}
        if left_out:
            self._send(Screened(uncontainable=tuple(sorted(left_out))))
        else:
            self._screen(items, 0.3 + 5 * (monotonic() - started), started)

    def _keep_containable(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Return the tests that end the same way contained as they do otherwise."""
        endings = map_contained(
            lambda place: self.run_nth(items, place),
            range(len(items)),
            self._screening.seconds,
            self._writable,
        )
        kept = []
        for item, ending in zip(items, endings, strict=True):
            self._send(Alive())
            if ending == self._screening.exceptions.get(item.nodeid, PASSED):
                kept.append(item)
        return kept

    def _screen(self, items: list[pytest.Item], seconds_each: float, started: float) -> None:
        swapper = Swapper(Locator(self._job.root, self._job.top))

        def passes(mutant: Version) -> bool:
            swapper.swap(mutant)
            return all(self.run_nth(items, place) == PASSED for place in range(len(items)))

        passing: list[int] = []
        blocked = 0
        for number, mutant in enumerate(self._screening.mutants):
            if len(passing) >= _ENOUGH or monotonic() - started > self._screening.seconds:
                break
            [result] = map_contained(passes, [mutant], seconds_each, self._writable)
            passing += [number] if result is True else []
            blocked += result is NoResult.BLOCKED
            self._send(Screened(number + 1, tuple(passing), blocked))
