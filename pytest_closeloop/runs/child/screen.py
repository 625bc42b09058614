"""Tries many mutants quickly: fork after collection, swap the code, run the tests.

Nobody has read a mutant, so each runs contained. This only screens: a verdict still comes from
a fresh process.
"""

import os
import tempfile
from collections.abc import Generator
from pathlib import Path
from time import monotonic

import pytest

from ..capture.failures import unwrap
from ..capture.observer import Observer
from ..capture.recorder import Recorder
from ..capture.tracer import Locator
from ..protocol import Alive, Job, Screened, Screening, Send, Variant
from .containment import NoResult, map_contained
from .swap import Swapper

_ENOUGH = 6  # Passing mutants, after which more tell the user nothing new.
_PASSED = ""


class Screener:
    def __init__(self, job: Job, screening: Screening, send: Send) -> None:
        self._job = job
        self._screening = screening
        self._send = send
        self._writable = (job.root, job.folder)
        self._exception = _PASSED  # Of the test that is running.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        manager = session.config.pluginmanager
        for plugin in manager.get_plugins():
            if isinstance(plugin, Recorder | Observer):
                manager.unregister(plugin)
        tempfile.tempdir = os.environ["TMPDIR"] = self._job.folder
        started = monotonic()
        items = self._containable(session.items)
        left_out = self._screening.exceptions.keys() - {item.nodeid for item in items}
        if left_out:
            self._send(Screened(uncontainable=tuple(sorted(left_out))))
        else:
            self._screen(items, 0.3 + 5 * (monotonic() - started), started)
        return True

    def _containable(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """The tests that end the same way contained as they do otherwise."""
        endings = map_contained(
            lambda place: self._run(items, place),
            range(len(items)),
            self._screening.seconds,
            self._writable,
        )
        kept = []
        for item, ending in zip(items, endings, strict=True):
            self._send(Alive())
            if ending == self._screening.exceptions.get(item.nodeid, _PASSED):
                kept.append(item)
        return kept

    def _screen(self, items: list[pytest.Item], seconds_each: float, started: float) -> None:
        swapper = Swapper(Locator(Path(self._job.root)))

        def passes(mutant: Variant) -> bool:
            swapper.swap(mutant)
            return all(self._run(items, place) == _PASSED for place in range(len(items)))

        passing: list[int] = []
        blocked = 0
        for number, mutant in enumerate(self._screening.mutants):
            if len(passing) >= _ENOUGH or monotonic() - started > self._screening.seconds:
                break
            [result] = map_contained(passes, [mutant], seconds_each, self._writable)
            passing += [number] if result is True else []
            blocked += result is NoResult.BLOCKED
            self._send(Screened(number + 1, tuple(passing), blocked))

    def _run(self, items: list[pytest.Item], place: int) -> str:
        """Runs one test, and returns the name of the exception that failed it."""
        self._exception = _PASSED
        item, following = items[place], next(iter(items[place + 1 : place + 2]), None)
        item.repr_failure = _no_traceback  # type: ignore[method-assign]
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return self._exception

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not report.passed and not self._exception:
            self._exception = (
                type(unwrap(call.excinfo.value)).__name__ if call.excinfo else "Failed"
            )
        return report


def _no_traceback(*_: object, **__: object) -> str:
    """Formatting a failure would take longer than most tests do."""
    return ""
