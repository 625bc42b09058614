"""This module notes which of some lines each test runs, to find those that none does."""

import sys
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from types import CodeType, FrameType

import pytest

from ..capture.recorder import without_group
from ..capture.tracer import FrameTracer, Locator, TraceFunction, claim_monitoring
from ..protocol import Job, RanLines, Send

# Monitoring costs next to nothing outside the lines, and leaves coverage.py alone.
IS_CHEAP = sys.version_info >= (3, 12)


class LineWatch:
    """This plugin sends `RanLines` after collection, and for each test that ran any of them."""

    def __init__(self, job: Job, send: Send) -> None:
        self._wanted = {path: frozenset(lines) for path, lines in job.lines.items()}
        self._locate = Locator(job.root, job.top)
        self._send = send
        self._seen: set[tuple[str, int]] = set()
        self._tracer: AbstractContextManager[None] = nullcontext()
        if not self._monitor():
            self._tracer = FrameTracer(self._locate, self._choose_handler, lines=True)

    def _note(self, code: CodeType, line: int) -> bool:
        """Note that a line ran, and say whether it is a wanted one."""
        path = self._locate(code.co_filename)
        if is_wanted := line in self._wanted[path]:
            self._seen.add((path, line))
        return is_wanted

    def _holds_a_line(self, path: str, code: CodeType) -> bool:
        return path in self._wanted and any(n in self._wanted[path] for *_, n in code.co_lines())

    def _monitor(self) -> bool:
        if sys.version_info >= (3, 12) and (tool := claim_monitoring()) is not None:
            monitoring, events = sys.monitoring, sys.monitoring.events

            def on_start(code: CodeType, _: int) -> object:
                if self._holds_a_line(self._locate(code.co_filename), code):
                    monitoring.set_local_events(tool, code, events.LINE)
                return monitoring.DISABLE

            def on_line(code: CodeType, line: int) -> object:
                return None if self._note(code, line) else monitoring.DISABLE

            monitoring.register_callback(tool, events.PY_START, on_start)
            monitoring.register_callback(tool, events.LINE, on_line)
            monitoring.set_events(tool, events.PY_START)
            return True
        return False

    def _choose_handler(self, path: str, code: CodeType) -> TraceFunction | None:
        return self._on_event if self._holds_a_line(path, code) else None

    def _on_event(self, frame: FrameType, event: str, _: object) -> TraceFunction:
        if event == "line":
            self._note(frame.f_code, frame.f_lineno)
        return self._on_event

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        return (yield from self._watch(""))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from self._watch(without_group(item.nodeid, item.config)))

    def _watch(self, nodeid: str) -> Generator[None, object, object]:
        with self._tracer:
            result = yield
        seen, self._seen = self._seen, set()
        if seen or not nodeid:
            paths = {path for path, _ in seen}
            self._send(RanLines(nodeid, {p: tuple(n for q, n in seen if q == p) for p in paths}))
        return result
