"""From pytest's reports to a Run, by way of entries that can be written as JSON lines.

Verdicts come from reports, never from an exit status.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from time import monotonic
from typing import Any

import pytest

from ...core.sensitive import Secret
from ...core.serialization import revive
from ...core.text import clip
from ...records import CallMap, Failure, Result, Run
from .observer import ATTRIBUTE
from .tracer import SPAWNED

Entry = dict[str, Any]


def without_group(nodeid: str, config: pytest.Config) -> str:
    """xdist's `--dist loadgroup` appends `@group` to ids."""
    if "@" not in nodeid:
        return nodeid
    grouped = config.getoption("dist", "") == "loadgroup" or config.getoption("loadgroup", False)
    return re.sub(r"@[^\]/:]*$", "", nodeid) if grouped else nodeid


class Recorder:
    def __init__(self, config: pytest.Config, write: Callable[[Entry], None]) -> None:
        self._config = config
        self._write = write
        self._open: dict[str, Entry] = {}
        self._started: float | None = monotonic()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            failure = _failure(report, self._unpin(report))
            self._write({"test": report.nodeid, "status": "failed", "failure": failure})
        elif report.passed:
            self._write({"collected": report.nodeid})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._started is not None:
            self._write({"startup": monotonic() - self._started})
            self._started = None
        self._write({"start": nodeid})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        seen = self._unpin(report)
        nodeid = without_group(report.nodeid, self._config)
        if report.when == "setup" or nodeid not in self._open:
            self._open[nodeid] = {"test": nodeid, "status": "skipped", "seconds": 0.0}
        entry = self._open[nodeid]
        entry["seconds"] += report.duration
        is_subtest = hasattr(report, "context")
        if report.failed and "failure" not in entry:
            entry |= {"status": "failed", "failure": _failure(report, seen) | {"nodeid": nodeid}}
        elif "failure" not in entry and not is_subtest:
            if hasattr(report, "wasxfail"):
                entry["status"] = "xpassed" if report.passed else "xfailed"
            elif report.skipped or (report.passed and report.when == "call"):
                entry["status"] = report.outcome
        if report.when not in ("setup", "call"):  # The teardown, or a worker's crash.
            self._write(seen | self._open.pop(nodeid))

    def _unpin(self, report: pytest.TestReport | pytest.CollectReport) -> Entry:
        """Takes our data off the report, so that no other plugin writes it anywhere."""
        seen: Entry = vars(report).pop(ATTRIBUTE, {})
        if secrets := seen.pop("secrets", None):
            self._write({"secrets": secrets})
        return seen


def _failure(report: pytest.TestReport | pytest.CollectReport, seen: Entry) -> Entry:
    fallback = Failure(report.nodeid, report.when or "collect", "Failed", "")
    if "failure" in seen:
        return dict(seen["failure"])
    return asdict(fallback) | {"message": clip(report.longreprtext, 1500)}


class RunBuilder:
    def __init__(self) -> None:
        self.results: dict[str, Result] = {}
        self.running = ""
        self.notes: dict[str, Any] = {}
        self._failures: dict[str, Failure] = {}
        self._collected: set[str] = set()
        self._calls: dict[str, tuple[str, ...]] = {}
        self._at_import: set[str] = set()
        self._startup = 0.0
        self._secrets: list[Secret] = []

    def add(self, entry: Entry) -> None:
        if "test" in entry:
            self._add_test(entry["test"], entry)
        elif "start" in entry:
            self.running = entry["start"]
        elif "collected" in entry:
            self._collected.add(entry["collected"])
        elif "secrets" in entry:
            self._secrets += revive(tuple[Secret, ...], entry["secrets"])
        elif "startup" in entry:
            self._startup = entry["startup"]
        else:
            self.notes |= entry

    def _add_test(self, nodeid: str, entry: Entry) -> None:
        self.running = ""
        if nodeid not in self._failures:  # A test that runs twice must pass twice.
            seconds, case = entry.get("seconds", 0.0), entry.get("case", 0)
            self.results[nodeid] = Result(entry["status"], seconds, case)
        if "failure" in entry:
            self._failures[nodeid] = revive(Failure, entry["failure"])
        if "calls" in entry:
            self._calls[nodeid] = _interned(entry["calls"])
            self._at_import.update(entry["at_import"])

    def build(self, trouble: str = "") -> Run:
        opaque = frozenset(test for test, calls in self._calls.items() if SPAWNED in calls)
        calls = CallMap(self._calls, frozenset(self._at_import), opaque)
        collected = frozenset(self._collected)
        return Run(
            self.results,
            self._failures,
            collected,
            calls,
            trouble,
            startup_seconds=self._startup,
            secrets=tuple(self._secrets),
            notes=self.notes,
        )


def _interned(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(sys.intern, names))
