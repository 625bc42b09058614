"""This module records the arguments and results of project functions in a failing test."""

import dis
import inspect
import sys
from collections import deque
from collections.abc import Generator, Mapping
from functools import partial
from types import CodeType, FrameType
from typing import Any

import pytest

from ...core.observations import Call, Calls
from ..capture.recorder import without_group
from ..capture.summaries import ROOMY, SCALARS, Summaries
from ..capture.tracer import FrameTracer, Locator, TraceFunction, formats_a_failure, parameters_of
from ..protocol import Job, Recorded, Recording, SecretsFound, Send

_KEPT = 3  # This many first calls are kept, and as many last ones.
_ROOM = 160  # One value gets this many characters.
# Describing an object takes time. Past these numbers of calls, only plain values are kept.
_OF_A_FUNCTION, _OF_A_TRACED_FUNCTION, _OF_A_TEST = 40, 20_000, 1500
_MOST_EVENTS = 1_500_000  # After this many calls of any code, a process records no more.
_MOST_VARIABLES = 16
_RETURNS = {dis.opmap.get(name) for name in ("RETURN_VALUE", "RETURN_CONST")}
_YIELDS = dis.opmap["YIELD_VALUE"], dis.opmap["RESUME"]  # A suspended frame stands at one.


class _Described(str):
    """_Described marks text that already stands for a value."""


class _Function:
    """_Function keeps the first and the last calls of one function in one test."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[_Call] = []
        self.last: deque[_Call] = deque(maxlen=_KEPT)

    def add(self, call: "_Call") -> None:
        self.count += 1
        (self.first if self.count <= _KEPT else self.last).append(call)


class _Call:
    """_Call is the trace function of one frame. It holds no object, so it delays no clean-up."""

    def __init__(self, frame: FrameType, summaries: Summaries | None, with_locals: bool) -> None:
        self._summaries = summaries
        self._room = ROOMY if with_locals else _ROOM
        self._with_locals = with_locals
        self._name, self._used = frame.f_code.co_name, frame.f_code.co_names
        self._arguments = self._hold_all(frame.f_locals, parameters_of(frame.f_code))
        self._yielded: list[object] = []
        self._ending: tuple[str, object] | None = None
        self._error: object = None
        self._variables: dict[str, object] = {}

    def _hold(self, name: str, value: object) -> object:
        """Return a scalar as it is, and any other value as text, since it may still change."""
        if type(value) in SCALARS:
            return value
        if self._summaries is None:
            return _Described(f"<{type(value).__name__}>")
        return _Described(self._summaries.of(name, value, self._room, self._used))

    def _hold_all(self, variables: Mapping[str, object], names: Any) -> dict[str, object]:
        return {name: self._hold(name, variables[name]) for name in names if name in variables}

    def __call__(self, frame: FrameType, event: str, value: Any) -> "_Call":
        if event == "exception":
            self._error = self._hold("", value[1])
        elif event == "return":
            code = frame.f_code
            operation = code.co_code[frame.f_lasti]
            if operation in _RETURNS:
                self._end(frame, "returned", self._hold(self._name, value))
            elif operation not in _YIELDS or (value is None and self._error):
                self._end(frame, "raised", self._error)
            elif code.co_flags & inspect.CO_GENERATOR and len(self._yielded) <= _KEPT:
                self._yielded.append(self._hold(self._name, value))
            self._error = None
        return self

    def _end(self, frame: FrameType, verb: str, value: object) -> None:
        self._ending = verb, value
        # A function that returns nothing is there for what it does to its arguments.
        if self._with_locals or (self._summaries and value is None):
            variables = frame.f_locals
            names = list(variables)[:_MOST_VARIABLES] if self._with_locals else self._arguments
            self._variables = self._hold_all(variables, names)

    def describe(self, summaries: Summaries) -> Call:
        """Return the call as text, with only those variables that it changed or added."""

        def text(name: str, held: object) -> str:
            return str(held) if type(held) is _Described else summaries.of(name, held, self._room)

        arguments = {name: text(name, held) for name, held in self._arguments.items()}
        variables = {name: text(name, held) for name, held in self._variables.items()}
        items = [text(self._name, item) for item in self._yielded[:_KEPT]]
        outcome = "had not returned"
        if self._ending:
            outcome = f"{self._ending[0]} {text(self._name, self._ending[1])}"
        if items:
            failed = outcome.startswith("raised") and "GeneratorExit" not in outcome
            more = ", ..." * (len(self._yielded) > _KEPT)
            outcome = f"yielded {', '.join(items)}{more}" + f", then {outcome}" * failed
        changed = {name: now for name, now in variables.items() if arguments.get(name) != now}
        return Call(arguments, outcome, changed)


class CallRecorder:
    """This plugin answers a `Recording` job, with one `Recorded` message for each test."""

    def __init__(self, job: Job, recording: Recording, send: Send) -> None:
        locate = Locator(job.root, job.top)
        self._tracer = FrameTracer(locate, self._choose_handler, most_calls=_MOST_EVENTS)
        self._tests = set(recording.tests)
        self._test_files = set(recording.test_files)
        self._traced = set(recording.functions)
        self._send = send
        self._functions: dict[str, _Function] = {}
        self._summaries = Summaries()
        self._described = 0

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._functions, self._described = {}, 0
        return (yield from self._record_phase(item))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        return (yield from self._record_phase(item))

    def _record_phase(self, item: pytest.Item) -> Generator[None]:
        is_wanted = without_group(item.nodeid, item.config) in self._tests
        if not is_wanted or sys.gettrace() is not None:  # A debugger comes first.
            return (yield)
        with self._tracer:
            return (yield)

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        summaries = self._summaries
        found = {
            target: Calls(
                function.count,
                tuple(call.describe(summaries) for call in (*function.first, *function.last)),
                self._tracer.calls_left >= 0,
            )
            for target, function in list(self._functions.items())
        }
        if (nodeid := without_group(item.nodeid, item.config)) in self._tests:
            self._send(SecretsFound(tuple(summaries.secrets)))
            self._send(Recorded(nodeid, found))
            summaries.secrets.clear()

    def _choose_handler(self, path: str, code: CodeType) -> TraceFunction | None:
        if formats_a_failure(code):
            return self._pause_until_return
        if not path or not code.co_flags & inspect.CO_OPTIMIZED or code.co_name.startswith("<"):
            return None
        target = f"{path}::{code.co_qualname.replace('.<locals>', '')}"
        is_wanted = target in self._traced if self._traced else path not in self._test_files
        return partial(self._begin_call, target) if is_wanted else None

    def _begin_call(self, target: str, frame: FrameType, *_: object) -> TraceFunction:
        """Return the trace function for a frame of the function `target`."""
        if frame.f_trace is not None:  # A generator or a coroutine goes on.
            return frame.f_trace
        function = self._functions.get(target) or self._functions.setdefault(target, _Function())
        if self._traced:
            in_full = function.count < _OF_A_TRACED_FUNCTION
        else:
            is_affordable = function.count < _OF_A_FUNCTION and self._described < _OF_A_TEST
            in_full = is_affordable or not function.count
        self._described += in_full
        function.add(call := _Call(frame, self._summaries if in_full else None, bool(self._traced)))
        return call

    def _pause_until_return(self, _frame: FrameType, event: str, _value: object) -> TraceFunction:
        """Record nothing while pytest explains a failure, which calls the project's `repr`s."""
        self._tracer.is_on = event == "return"
        return self._pause_until_return
