"""Tries many mutants quickly: fork after collection, swap the code, run the tests.

This only screens. A verdict still comes from a fresh process.
"""

import math
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NoReturn

import pytest

from ..job import Job, Variant
from ..recorder import Entry, Recorder
from ..tracer import Locator
from ..witness import Witness
from .swap import Swapper

CAN_FORK = sys.platform == "linux"  # macOS has fork, but its libraries are not safe after one.
_ENOUGH = 6  # Passing mutants, after which more tell the user nothing new.
_PASSED = 77
_SPARE_MEMORY = 512 * 2**20


class Screen:
    def __init__(self, job: Job, write: Callable[[Entry], None]) -> None:
        self._job = job
        self._write = write
        self._in_fork = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        manager = session.config.pluginmanager
        for plugin in manager.get_plugins():
            if isinstance(plugin, Recorder | Witness):
                manager.unregister(plugin)
        swapper = Swapper(Locator(Path(self._job.root)))
        started = monotonic()
        self._try(session, swapper, None, self._job.screen_seconds)
        seconds_each = 0.3 + 5 * (monotonic() - started)
        passing: list[int] = []
        for number, variant in enumerate(self._job.screen):
            if len(passing) >= _ENOUGH or monotonic() - started > self._job.screen_seconds:
                break
            if self._try(session, swapper, variant, seconds_each):
                passing.append(number)
            self._write({"screened": number + 1, "passing": passing})
        return True

    def _try(
        self, session: pytest.Session, swapper: Swapper, variant: Variant | None, seconds: float
    ) -> bool:
        """With no variant, every test runs, which measures how long they take."""
        with warnings.catch_warnings(action="ignore"):
            pid = os.fork()
        if pid:
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == _PASSED
        try:
            _limit(seconds)
            self._in_fork = variant is not None
            if variant:
                swapper.swap(variant)
            for item, following in zip(session.items, [*session.items[1:], None], strict=True):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
                if variant and session.testsfailed:
                    _leave(1)
            _leave(_PASSED)
        finally:
            _leave(1)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """Leave at the first failure, before pytest spends time on its traceback."""
        if self._in_fork and call.excinfo:
            with suppress(BaseException):  # Fixtures may hold things outside the process.
                item.ihook.pytest_runtest_teardown(item=item, nextitem=None)
            _leave(1)


def _leave(status: int) -> NoReturn:
    os._exit(status)


def _limit(seconds: float) -> None:
    import resource

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    memory = mapped + _SPARE_MEMORY
    for limit, most in (
        (resource.RLIMIT_AS, memory),
        (resource.RLIMIT_CPU, math.ceil(seconds) + 1),
        (resource.RLIMIT_FSIZE, 50 * 2**20),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # The user's own limit is lower.
            resource.setrlimit(limit, (most, most))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
