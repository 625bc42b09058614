"""Runs variants of tests, each in a contained fork, and reports what the code did in them."""

import ast
import sys
import threading
from collections.abc import Generator
from time import monotonic
from types import FrameType
from typing import Any

import pytest

from ...core.observations import LineOutcome, VariantRun
from ...core.source import last_line
from ...core.text import clip
from ..capture.tracer import Locator
from ..protocol import Job, Send, Varied, Varying
from .containment import NoResult, map_contained
from .forked import PASSED, ForkedTests
from .values import Values
from .variations import VariableTest, Variation

_AS_WRITTEN = Variation("", "", "", lambda: None)
_NO_BEHAVIOUR = (StopIteration, StopAsyncIteration, AssertionError, pytest.fail.Exception)


class Varier(ForkedTests):
    def __init__(self, job: Job, varying: Varying, send: Send) -> None:
        super().__init__(job.folder)
        self._job = job
        self._varying = varying
        self._send = send
        self._locate = Locator(job.root, job.top)
        self._values = Values(self._locate)
        # What the one variant of a fork does:
        self._test_code: object = None
        self._outcomes: dict[int, str] = {}  # By the test's line.
        self._lines: dict[str, set[int]] = {path: set() for path in varying.traced}

    def run_all(self, items: list[pytest.Item]) -> None:
        deadline, test_files = monotonic() + self._varying.seconds, set(self._varying.test_files)
        for item in items:
            test = VariableTest(item, lambda file: self._locate(file) in test_files, self._values)
            if test.code and item.nodeid in self._varying.most and monotonic() < deadline:
                self._send(self._vary(item, test, deadline))

    def _vary(self, item: pytest.Item, test: VariableTest, deadline: float) -> Varied:
        def run(variation: Variation, seconds: float) -> VariantRun | NoResult:
            work = lambda _: self._run(item, test, variation)  # noqa: E731
            [result] = map_contained(work, [None], seconds, [self._job.folder])
            return result

        started = monotonic()
        control = run(_AS_WRITTEN, self._varying.seconds)
        if isinstance(control, NoResult):
            return Varied(item.nodeid, was_blocked=control is NoResult.BLOCKED)
        seconds_each, runs = 0.3 + 3 * (monotonic() - started), [control]
        for variation in test.variations()[: self._varying.most[item.nodeid]]:
            if monotonic() > deadline:
                return Varied(item.nodeid, tuple(runs))
            if isinstance(result := run(variation, seconds_each), VariantRun):
                runs.append(result)
        return Varied(item.nodeid, tuple(runs), is_complete=True)

    def _run(self, item: pytest.Item, test: VariableTest, variation: Variation) -> VariantRun:
        assert test.code and test.code.function
        variation.apply()
        texts = _texts_by_line(test.code.node)
        test.instrument(self._note)
        self._test_code = test.code.function.__code__
        passed = self.run_one(item) == PASSED
        return VariantRun(
            variation.site,
            variation.original,
            variation.label,
            passed,
            tuple(LineOutcome(n, texts.get(n, ""), text) for n, text in self._outcomes.items()),
            {path: tuple(lines) for path, lines in self._lines.items()},
        )

    def _note(self, line: int, value: Any) -> Any:
        shown = self._values.describe(value).replace(self._job.folder, "")
        self._outcomes.setdefault(line, f"gave {clip(shown, 200)}")
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)  # It ends with the fork.
        yield

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code is self._test_code:
            return self._in_the_test
        return (
            self._in_the_source if self._locate(frame.f_code.co_filename) in self._lines else None
        )

    def _in_the_test(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception" and not issubclass(argument[0], _NO_BEHAVIOUR):
            self._outcomes.setdefault(frame.f_lineno, f"raised {argument[0].__name__}")
        return self._in_the_test

    def _in_the_source(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self._lines[self._locate(frame.f_code.co_filename)].add(frame.f_lineno)
        return self._in_the_source


def _texts_by_line(test: ast.stmt) -> dict[int, str]:
    """For each line of a test, the expression that it evaluates."""
    texts: dict[int, str] = {}
    for node in ast.walk(test):
        match node:
            case ast.Assert(ast.Compare(found)) | ast.Assert(found):
                pass
            case ast.Expr(ast.Call(ast.Attribute(attr=name), [found, *_])) if "assert" in name:
                pass
            case ast.Expr(found) | ast.Assign(value=found):
                pass
            case _:
                continue
        lines = range(node.lineno, last_line(node) + 1)
        texts |= dict.fromkeys(lines, clip(ast.unparse(found), 90))
    return texts
