"""This module tells the project's code from all other code, and traces it.

`CallMapTracer` notes only which functions run. It slows the user's own run, so it does as little
as it can for each call, and filters afterwards. `FrameTracer` is for children that need a frame's
values or lines.
"""

import inspect
import os
import sys
import threading
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ...core.platforms import without_root
from ...core.repository import from_root

SPAWNED = "<spawned>"
# Switching a function's events off saves its calls, but switching them on again for the next
# test wakes all of pytest's own functions too. That costs about as much as this many calls.
_CALLS_WORTH_A_RESTART = 3000
_SPAWNERS = {"Popen.__init__", "BaseProcess.start", "ProcessPoolExecutor.submit"}
_SPAWNING_CALLS = {"system", "fork", "forkpty", "posix_spawn", "spawnv", "spawnl", "execv"}
_FORMATTERS = {"_call_reprcompare", "_saferepr", "_format_assertmsg"}
TraceFunction = Callable[[FrameType, str, Any], Any]


class Locator:
    """A Locator tells the project's files from all others, even a virtualenv's in the root.

    The project reaches up to `top`, which is the root itself or a folder above it.
    """

    def __init__(self, root: Path | str, top: Path | str) -> None:
        self.root = root
        self.top = os.path.join(os.path.realpath(top), "")
        real_root = os.path.join(os.path.realpath(root), "")
        self.prefix = real_root[len(self.top) :].replace(os.sep, "/")
        self._known: dict[str, str] = {}

    def __call__(self, filename: str) -> str:
        """Return a project file's path from the root, and for any other an empty string."""
        if filename not in self._known:
            real = "" if filename.startswith("<") else _realpath(filename)
            inside = real.startswith(self.top) and not real.startswith(_OURSELVES)
            path = real[len(self.top) :].replace(os.sep, "/") if inside else ""
            is_own = path and "site-packages/" not in path and not _in_python(real, self.top)
            self._known[filename] = from_root(path, self.prefix) if is_own else ""
        return self._known[filename]

    def shortened(self, text: str) -> str:
        """Return the text with the project's paths made relative to the root."""
        text = without_root(without_root(text, self.top + self.prefix), self.root)
        return without_root(text, self.top, from_root("", self.prefix)) if self.prefix else text


def _in_python(path: str, root: str) -> bool:
    """Say whether a path belongs to a Python installation that lies inside the project."""
    return any(home != root and home.startswith(root) and path.startswith(home) for home in _HOMES)


def _realpath(filename: str) -> str:
    try:
        return _unpatched_realpath(filename)
    except Exception:  # A test has mocked the file system.
        return filename


_unpatched_realpath = os.path.realpath
_OURSELVES = os.path.join(Path(os.path.realpath(__file__)).parents[2], "")
_HOMES = {os.path.join(os.path.realpath(home), "") for home in (sys.prefix, sys.base_prefix)}


def symbol_of(path: str, qualname: str) -> str:
    """Return `path::Qualified.name`. A closure or a lambda counts as its outer definition."""
    return f"{path}::{qualname.partition('<')[0].rstrip('.') or '<module>'}"


def formats_a_failure(code: CodeType) -> bool:
    """Say whether pytest runs this code to explain an assertion that has failed."""
    return code.co_name in _FORMATTERS and code.co_filename.endswith("rewrite.py")


def parameters_of(code: CodeType) -> tuple[str, ...]:
    """Return the names of a function's parameters, with `*args` and `**kwargs` last."""
    names, star, stars = inspect.getargs(code)
    return tuple(name for name in (*names, star, stars) if name)


def _install(setter: str, function: TraceFunction | None) -> None:
    """Set the trace or profile function of this thread, and of threads that start later."""
    getattr(threading, setter)(function)
    getattr(sys, setter)(function)


def claim_monitoring() -> int | None:
    """Take a free tool id of `sys.monitoring`, or return None if there is none."""
    if sys.version_info >= (3, 12):
        # The other ids are reserved for debuggers, coverage, profilers and optimisers.
        for tool in (tool for tool in (4, 3) if sys.monitoring.get_tool(tool) is None):
            sys.monitoring.use_tool_id(tool, "closeloop")
            return tool
    return None


class FrameTracer:
    """Inside a `with` block, a FrameTracer hands the frames of chosen code to their handlers.

    `choose` is asked once about each code object. It gets the file's path in the project, which is
    empty for foreign code, and returns a trace function as for `sys.settrace`, or None. That
    function gets line events only with `lines`. After `most_calls` calls of any code, tracing ends.
    """

    def __init__(
        self,
        locate: Locator,
        choose: Callable[[str, CodeType], TraceFunction | None],
        *,
        lines: bool = False,
        most_calls: int = sys.maxsize,
    ) -> None:
        self.is_on = False  # A thread that outlives the block keeps its trace function.
        self.calls_left = most_calls
        self._locate, self._choose, self._lines = locate, choose, lines
        # The keys are ids, because hashing code is slow. Holding the code keeps its id unique.
        self._handlers: dict[int, tuple[CodeType, TraceFunction | None]] = {}

    def __enter__(self) -> None:
        self.is_on, self._previous = True, sys.gettrace()
        _install("settrace", self._on_call)

    def __exit__(self, *_: object) -> None:
        _install("settrace", None)
        sys.settrace(self._previous)
        self.is_on = False

    def _on_call(self, frame: FrameType, event: str, value: object) -> Any:
        self.calls_left -= 1
        if self.calls_left < 0:
            sys.settrace(None)
        code = frame.f_code
        if (known := self._handlers.get(id(code))) is None:
            handler = self._choose(self._locate(code.co_filename), code)
            known = self._handlers[id(code)] = code, handler
        if known[1] is None or not self.is_on:
            return None
        frame.f_trace_lines = self._lines
        return known[1](frame, event, value)


class CallMapTracer:
    """This tracer notes which functions run, by `sys.monitoring` or else the profile hook."""

    def __init__(self, locate: Locator) -> None:
        self._locate = locate
        self._seen: dict[int, CodeType] = {}  # The keys are ids, since hashing code is slow.
        self._symbols: dict[int, tuple[CodeType, tuple[str, ...]]] = {}
        self._foreign: set[int] = set()
        self._calls = 0
        self._tool: int | None = None
        self._hook: object = None

    @property
    def is_intact(self) -> bool:
        """Say whether tracing still works. A profiler or a RecursionError can displace it."""
        return self._tool is not None or (self._hook is not None and sys.getprofile() is self._hook)

    def start(self) -> None:
        if not self._monitor() and sys.getprofile() is None:
            seen = self._seen

            def hook(frame: FrameType, event: str, _: object) -> None:
                if event == "call":
                    code = frame.f_code
                    seen[id(code)] = code

            self._hook = hook
            _install("setprofile", hook)

    def _monitor(self) -> bool:
        """Start `sys.monitoring`. Return False before Python 3.12, or if no tool id is free."""
        if sys.version_info >= (3, 12):
            monitoring, seen = sys.monitoring, self._seen
            disable = monitoring.DISABLE

            def note(code: CodeType, _: int) -> object:
                if (key := id(code)) in self._foreign:
                    return disable
                seen[key] = code
                self._calls += 1
                return disable if self._calls > _CALLS_WORTH_A_RESTART else None

            self._tool = claim_monitoring()
            if self._tool is not None:
                events = monitoring.events
                monitoring.register_callback(self._tool, events.PY_START, note)
                monitoring.register_callback(self._tool, events.PY_RESUME, note)
                monitoring.set_events(self._tool, events.PY_START | events.PY_RESUME)
        return self._tool is not None

    def stop(self) -> None:
        if sys.version_info >= (3, 12) and self._tool is not None:
            sys.monitoring.set_events(self._tool, 0)
            sys.monitoring.free_tool_id(self._tool)
        elif self.is_intact:
            _install("setprofile", None)
        self._tool = self._hook = None

    def take(self, *, until_formatting: bool = False) -> set[str]:
        """Return the definitions that ran since the last call, and forget them.

        With `until_formatting`, leave out what ran only as pytest explained a failed assertion.
        """
        seen = self._seen.copy()  # The order is that of the first calls.
        if until_formatting:
            seen = dict(takewhile(lambda pair: not formats_a_failure(pair[1]), seen.items()))
        for key in set(seen).difference(self._symbols):  # `keys() - keys()` would walk them all.
            self._symbols[key] = seen[key], self._entries_for(seen[key])
            if not self._symbols[key][1] and not formats_a_failure(seen[key]):
                self._foreign.add(key)
        self._seen.clear()
        calls, self._calls = self._calls, 0
        if sys.version_info >= (3, 12) and calls > _CALLS_WORTH_A_RESTART:
            sys.monitoring.restart_events()
        return {symbol for key in seen for symbol in self._symbols[key][1]}

    def _entries_for(self, code: CodeType) -> tuple[str, ...]:
        """Return the call map's entries for some code, with SPAWNED if it may start a process."""
        path = self._locate(code.co_filename)
        if not path:
            return (SPAWNED,) if code.co_qualname in _SPAWNERS else ()
        symbol = sys.intern(symbol_of(path, code.co_qualname))
        return (symbol,) if _SPAWNING_CALLS.isdisjoint(code.co_names) else (symbol, SPAWNED)
