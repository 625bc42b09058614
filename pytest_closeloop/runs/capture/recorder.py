"""This module turns pytest's reports into messages, from which all verdicts come."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from posixpath import basename
from time import monotonic
from warnings import WarningMessage

import pytest

from ...core.platforms import is_installed, without_root
from ...core.sensitive import in_output
from ...core.serialization import revive
from ...core.text import clip
from ...records import Failure
from ..protocol import (
    Began,
    Collected,
    Finished,
    SecretsFound,
    Send,
    Status,
    Subtests,
    UsedOutside,
    Warned,
)
from .observer import ATTRIBUTE, Observed


def without_group(nodeid: str, config: pytest.Config) -> str:
    """Return a node id without the `@group` that xdist's `--dist loadgroup` appends."""
    if "@" not in nodeid:
        return nodeid
    grouped = config.getoption("dist", "") == "loadgroup" or config.getoption("loadgroup", False)
    return re.sub(r"@[^\]/:]*$", "", nodeid) if grouped else nodeid


@dataclass
class _Unfinished:
    """_Unfinished gathers a test's reports, of which each phase and subtest has one."""

    status: Status = "skipped"
    seconds: float = 0.0
    failure: Failure | None = None  # This is the first one.
    failed_phases: tuple[str, ...] = ()
    # This maps each outcome to a digest of the description of each subtest that had it.
    subtests: dict[str, list[int]] = field(default_factory=dict)
    descriptions: Counter[str] = field(default_factory=Counter)

    def add_failure(self, failure: Failure, phase: str) -> None:
        """Keep the test's first failure, and add to its headline if the teardown fails as well."""
        if self.failure and phase == "teardown":
            first, _, rest = self.failure.message.strip().partition("\n")
            message = f"{first} (and in its teardown, {failure.headline})\n{rest}".strip()
            self.failure = replace(self.failure, message=message)
        self.status, self.failure = "failed", self.failure or failure
        self.failed_phases = tuple(dict.fromkeys([*self.failed_phases, phase]))


class Recorder:
    """This plugin sends one `Finished` for each test, once it has seen all of its reports."""

    def __init__(self, config: pytest.Config, send: Send) -> None:
        self._config = config
        self._send = send
        self._unfinished: dict[str, _Unfinished] = {}
        self._failed: set[str] = set()
        self._started = monotonic()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            failure = _failure(report, self._take_observed(report))
            self._send(Finished(report.nodeid, "failed", failure=failure))
        elif report.passed:
            self._send(Collected(report.nodeid))
        elif isinstance(report.longrepr, tuple) and report.longrepr[0].endswith(
            basename(report.nodeid)
        ):
            # The file skipped itself. A skip that the source under test raised does not count.
            self._send(Finished(report.nodeid, "skipped"))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._send(Began(without_group(nodeid, self._config), monotonic() - self._started))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        seen = self._take_observed(report)
        nodeid = without_group(report.nodeid, self._config)
        if report.when == "setup" or nodeid not in self._unfinished:
            self._unfinished[nodeid] = _Unfinished()
        test = self._unfinished[nodeid]
        test.seconds += report.duration
        is_subtest = hasattr(report, "context")
        if is_subtest:
            # Quotes are dropped, since a report from an xdist worker has its values quoted twice.
            description = re.sub(r"[\\'\"]", "", ascii(vars(report)["context"]))
            test.descriptions[description] += 1  # Subtests of one name are told apart by order.
            digest = zlib.crc32(f"{description} {test.descriptions[description]}".encode())
            test.subtests.setdefault(report.outcome, []).append(digest)
        if report.failed:
            # An xdist worker also fails a body that raised nothing, for its failing subtests.
            is_echo = report.when == "call" and "failed" in test.subtests and not seen.failure
            phase = "subtest" if is_subtest or is_echo else report.when or ""
            test.add_failure(replace(_failure(report, seen), nodeid=nodeid), phase)
        elif not test.failure and not is_subtest:
            if hasattr(report, "wasxfail"):
                test.status = "xpassed" if report.passed else "xfailed"
            elif report.skipped or (report.passed and report.when == "call"):
                test.status = report.outcome
        if report.when not in ("setup", "call"):  # This is the teardown, or a worker's crash.
            del self._unfinished[nodeid]
            ending = test.status, test.seconds, test.failure
            calls = seen.calls, seen.calls_at_import
            parts = _subtests(test), test.failed_phases
            self._send(Finished(nodeid, *ending, seen.case, *calls, *parts))
            self._failed.update([nodeid] if test.failure else ())

    def pytest_warning_recorded(self, warning_message: WarningMessage, nodeid: str) -> None:
        """Send a failing test's warning. pytest reports it once the test has ended."""
        nodeid, warning = without_group(nodeid, self._config), warning_message
        # A ResourceWarning comes whenever the collector happens to run, and so in any test.
        if nodeid in self._failed and warning.category is not ResourceWarning:
            file, root = Path(warning.filename), self._config.rootpath
            is_own = file.is_relative_to(root) and not is_installed(warning.filename)
            place = f" (at {file.relative_to(root).as_posix()}:{warning.lineno})" if is_own else ""
            text = without_root(str(warning.message), root)
            self._send(SecretsFound(tuple(in_output(text))))
            said = clip(" ".join(text.split()), 400)
            name = getattr(warning.category, "__name__", "Warning")
            self._send(Warned(nodeid, f"{name}: {said}{place}"))

    def _take_observed(self, report: pytest.TestReport | pytest.CollectReport) -> Observed:
        """Take our data off the report, so that no other plugin writes it anywhere."""
        if not (data := vars(report).pop(ATTRIBUTE, None)):
            return _NOTHING
        seen = revive(Observed, data)
        if seen.secrets:
            self._send(SecretsFound(seen.secrets))
        if seen.used_outside:
            self._send(UsedOutside(seen.used_outside))
        return seen


_NOTHING = Observed()


def _subtests(test: _Unfinished) -> Subtests | None:
    if not (test.failure and test.subtests):
        return None
    return Subtests(tuple(test.subtests.get("passed", ())), tuple(test.subtests.get("failed", ())))


def _failure(report: pytest.TestReport | pytest.CollectReport, seen: Observed) -> Failure:
    return seen.failure or Failure(
        report.nodeid, report.when or "collect", "Failed", clip(report.longreprtext, 1500)
    )
