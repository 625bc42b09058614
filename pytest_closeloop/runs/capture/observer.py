"""This module watches tests in the process that runs them, and adds to their reports."""

import zlib
from collections.abc import Generator
from dataclasses import asdict, dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest

from ...core.sensitive import Secret
from ...records import Failure
from .failures import add_test_details, failure_of, show, unwrap
from .outside import OutsideFiles
from .secrets import SecretFinder
from .summaries import Summaries
from .tracer import SPAWNED, CallMapTracer, Locator

ATTRIBUTE = "closeloop"
_PATH = type(Path())


@dataclass(frozen=True)
class Observed:
    """Observed travels on a report as plain data, because xdist sends reports as JSON."""

    failure: Failure | None = None
    secrets: tuple[Secret, ...] = ()
    used_outside: tuple[str, ...] = ()
    # These three are on a test's last report; see `protocol.Finished`.
    case: int = 0
    calls: tuple[str, ...] | None = None
    calls_at_import: tuple[str, ...] = ()


class Observer:
    """This plugin attaches failures, secrets and, with `trace`, the calls to pytest's reports."""

    def __init__(self, locate: Locator, *, trace: bool, in_the_copy: bool = True) -> None:
        self._locate = locate
        self._outside = OutsideFiles(locate) if locate.prefix and not in_the_copy else None
        self._tracer = CallMapTracer(self._locate) if trace else None
        self._secrets = SecretFinder(self._locate)
        self._summaries = Summaries()
        self._calls: set[str] = set()
        self._by_fixture: dict[str, set[str]] = {}
        self._at_import: set[str] = set()
        self._compared: tuple[str, ...] = ()
        if self._tracer:
            self._tracer.start()

    def stop(self) -> None:
        if self._tracer:
            self._tracer.stop()
        if self._outside:
            self._outside.stop()

    def _used_outside(self) -> tuple[str, ...]:
        return self._outside.take() if self._outside else ()

    def _take(self, *, until_formatting: bool = False) -> set[str]:
        return self._tracer.take(until_formatting=until_formatting) if self._tracer else set()

    def pytest_collection_finish(self) -> None:
        self._at_import = self._take()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        """Note what a shared fixture runs, since that counts for every test that uses it."""
        if fixturedef.scope == "function":
            return (yield)
        self._calls |= self._take()
        try:
            return (yield)
        finally:
            ran = self._take()
            self._calls |= ran
            self._by_fixture.setdefault(fixturedef.argname, set()).update(ran)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = show(left), op, show(right)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        early = call.excinfo is not None  # For unittest, a later hook fills it in.
        if call.excinfo:
            self._calls |= self._take(until_formatting=call.excinfo.type is AssertionError)
        report = yield
        if report.failed:
            if not early:
                self._calls |= self._take()
            error = call.excinfo.value if call.excinfo else None
            failure = failure_of(report, error, self._locate, self._summaries)
            failure = add_test_details(failure, item, self._locate)
            if isinstance(error, AssertionError):
                failure = replace(failure, compared=self._compared)
            self._attach_failure(report, failure, error)
            self._take()  # Printing values runs project code that the test did not.
        self._compared = ()
        if call.when == "teardown":
            earlier = getattr(report, ATTRIBUTE, {})
            kept = {name: earlier[name] for name in ("failure", "secrets") if earlier}
            whole = vars(self._finish_test(item)) | {"used_outside": self._used_outside()}
            setattr(report, ATTRIBUTE, whole | kept)
        return report

    def _finish_test(self, item: pytest.Item) -> Observed:
        """Return the case and the calls of a test that has just ended."""
        case = _case_digest(item, self._locate)
        if not self._tracer:
            return Observed(case=case)
        calls, self._calls = self._calls | self._take(), set()
        for name in getattr(item, "fixturenames", ()):
            calls.update(self._by_fixture.get(name, ()))
        if not self._tracer.is_intact:
            calls.add(SPAWNED)
            self._tracer.start()
        at_import, self._at_import = tuple(self._at_import), set()
        return Observed(case=case, calls=tuple(calls), calls_at_import=at_import)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: object) -> None:
        if isinstance(report, pytest.CollectReport) and call.excinfo:
            failure = failure_of(report, call.excinfo.value, self._locate, self._summaries)
            self._attach_failure(report, failure, call.excinfo.value)

    def _attach_failure(
        self,
        report: pytest.TestReport | pytest.CollectReport,
        failure: Failure,
        error: BaseException | None,
    ) -> None:
        shown = (text for frame in failure.frames for text in frame.values.values())
        texts = [failure.message, *failure.compared, *shown, *(text for _, text in report.sections)]
        secrets = self._secrets.find_around(None if error is None else unwrap(error), texts)
        secrets += self._summaries.secrets
        self._summaries.secrets.clear()
        outside = self._used_outside() if failure.phase == "collect" else ()
        setattr(report, ATTRIBUTE, asdict(Observed(failure, tuple(secrets), outside)))


def _case_digest(item: pytest.Item, locate: Locator) -> int:
    """Return a digest of the parameters, so that a repeated case cannot pass for a lost one."""
    values = list(getattr(getattr(item, "callspec", None), "params", {}).values())
    if not values:
        return 0
    text = ascii(values if _is_simple(values, 3) else item.nodeid)
    # A path has the same digest in the user's run as in the scratch copy.
    return zlib.crc32((locate.shortened(text) if "Path(" in text else text).encode())


def _is_simple(value: Any, depth: int) -> bool:
    if type(value) is dict:
        value = list(value.values())
    if type(value) in (list, tuple):
        return depth > 0 and len(value) < 50 and all(_is_simple(v, depth - 1) for v in value)
    if type(value) is int:
        return value.bit_length() < 1000
    return type(value) in (str, bytes, float, bool, type(None), Decimal, date, _PATH)
