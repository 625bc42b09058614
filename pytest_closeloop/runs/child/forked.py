"""This module holds the base of the plugins that run tests in contained forks."""

import os
import tempfile
from collections.abc import Generator

import pytest

from ..capture.failures import unwrap
from ..capture.observer import Observer
from ..capture.recorder import Recorder

PASSED = ""


class ForkedTests:
    """A ForkedTests plugin replaces pytest's loop over the tests with its own `run_all`."""

    silenced: tuple[type, ...] = (Recorder, Observer)  # These plugins are left out of the forks.

    def __init__(self, temp_folder: str) -> None:
        self._temp_folder = temp_folder
        self._exception = PASSED  # This names the exception of the test that is running.

    def run_all(self, items: list[pytest.Item]) -> None:
        raise NotImplementedError

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        manager = session.config.pluginmanager
        for plugin in manager.get_plugins():
            if isinstance(plugin, self.silenced):
                manager.unregister(plugin)
        tempfile.tempdir = os.environ["TMPDIR"] = self._temp_folder
        self.run_all(session.items)
        return True

    def run_one(self, item: pytest.Item, following: pytest.Item | None = None) -> str:
        """Run a test with its fixtures. Return the name of its exception, or else PASSED."""
        self._exception = PASSED
        if Observer in self.silenced:
            item.repr_failure = _no_traceback  # type: ignore[method-assign]
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return self._exception

    def run_nth(self, items: list[pytest.Item], place: int) -> str:
        """Run one of several tests, and keep the fixtures that the next one shares."""
        return self.run_one(items[place], next(iter(items[place + 1 : place + 2]), None))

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
    """Return no text for a failure, since formatting one takes longer than most tests do."""
    return ""
