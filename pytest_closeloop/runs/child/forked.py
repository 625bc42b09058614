"""The base of the plugins that run tests in contained forks, in place of the usual run."""

import os
import tempfile
from collections.abc import Generator

import pytest

from ..capture.failures import unwrap
from ..capture.observer import Observer
from ..capture.recorder import Recorder

PASSED = ""


class ForkedTests:
    def __init__(self, temp_folder: str) -> None:
        self._temp_folder = temp_folder
        self._exception = PASSED  # Of the test that is running.

    def run_all(self, items: list[pytest.Item]) -> None:
        raise NotImplementedError

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        manager = session.config.pluginmanager
        for plugin in manager.get_plugins():
            if isinstance(plugin, Recorder | Observer):
                manager.unregister(plugin)
        tempfile.tempdir = os.environ["TMPDIR"] = self._temp_folder
        self.run_all(session.items)
        return True

    def run_one(self, item: pytest.Item, following: pytest.Item | None = None) -> str:
        """Runs a test with its fixtures, and returns the name of the exception that failed it."""
        self._exception = PASSED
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
