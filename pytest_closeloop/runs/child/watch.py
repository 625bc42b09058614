"""This module notes who opens which project files, and which framework objects change."""

import os
import re
import sys
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType
from typing import Any

import pytest

from ...core.observations import Opened
from ...core.sensitive import in_variables
from ..capture.parts import parts_of
from ..capture.tracer import Locator, parameters_of
from ..protocol import Job, SecretsFound, Send, Watched, Watching

_FRAMEWORKS = {"builtins", "pytest", "_pytest", "pluggy", "unittest", "doctest", "warnings"}
# A view's template is loaded after the view has returned, so only the test is on the stack.
_TEMPLATE_ENGINES = re.compile(r"[\\/](django[\\/]template|jinja2|mako)[\\/]")
_READERS_OF_SOURCE = ("<frozen importlib", "linecache.py", "rewrite.py", "doctest.py")


class Watch:
    """This plugin answers a `Watching` job, with one `Watched` message at the end."""

    def __init__(self, job: Job, watching: Watching, send: Send) -> None:
        self._job = job
        self._changed = watching.changed
        self._send = send
        self._locate = Locator(job.root, job.top)
        self._test_files = set(watching.test_files)
        self._opened: dict[tuple[str, str, str], Opened] = {}
        self._nodeid = ""
        self._tests: list[tuple[str, Any, CodeType | None]] = []
        self._variables: set[tuple[str, str]] = set()
        self._active = True
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "os.putenv":  # It may be unset again by the time that the test fails.
            self._variables.add((os.fsdecode(args[0]), os.fsdecode(args[1])))
        elif event == "open" and self._active:
            self._active = False
            try:
                if isinstance(args[0], str | os.PathLike):
                    self._note_open(os.path.abspath(args[0]), sys._getframe(1))
            except Exception:  # An audit hook's error would become the test's.
                pass
            finally:
                self._active = True

    def _note_open(self, file: str, frame: FrameType | None) -> None:
        """Note which project code opened a file, unless it was only imported or displayed."""
        path = self._locate(file)
        callers: list[FrameType] = []
        is_template = bool(frame and _TEMPLATE_ENGINES.search(frame.f_code.co_filename))
        while path and frame:
            name = frame.f_code.co_filename
            if self._locate(name):
                callers.append(frame)
            elif not callers and any(reader in name for reader in _READERS_OF_SOURCE):
                return
            frame = frame.f_back
        if callers:
            paths = [self._locate(caller.f_code.co_filename) for caller in callers]
            source = [c for c, p in zip(callers, paths, strict=True) if p not in self._test_files]
            given = bool(source) and _was_given(file, source[-1], self._job.root)
            by_test = paths[0] in self._test_files and not is_template
            place = next((n for n, p in enumerate(paths) if p in self._changed), 0)
            line = callers[place].f_lineno
            opened = Opened(path, paths[place], line, by_test, given, self._nodeid)
            self._opened.setdefault((path, paths[0], self._nodeid), opened)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._nodeid = nodeid

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if function := getattr(item, "function", None):
                self._tests.append((item.nodeid, function, getattr(function, "__code__", None)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._active = False
        tampered = [
            nodeid
            for nodeid, function, code in self._tests
            if getattr(function, "__code__", None) is not code
        ]
        if self._changed:
            tampered += self._find_replaced()
        self._send(SecretsFound(tuple(in_variables(self._variables))))
        self._send(Watched(tuple(self._opened.values()), tuple(tampered)))

    def _find_replaced(self) -> Iterator[str]:
        """Yield the attributes of the frameworks whose code now comes from a changed file."""
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in _FRAMEWORKS and module is not None:
                for key, value in list(vars(module).items()):
                    is_own_class = isinstance(value, type) and value.__module__ == name
                    members = list(vars(value).items()) if is_own_class else []
                    if key != "_" and self._is_changed_code(value):
                        yield f"{name}.{key}"
                    yield from (f"{name}.{key}.{k}" for k, v in members if self._is_changed_code(v))

    def _is_changed_code(self, value: Any) -> bool:
        if type(value) in (staticmethod, classmethod):
            value = value.__func__
        code = value.__code__ if type(value) is type(_was_given) else None
        return code is not None and self._locate(code.co_filename) in self._changed


def _was_given(file: str, entry: FrameType, root: str) -> bool:
    """Say whether the test's call, or the environment, named the file or a folder above it."""
    values = [entry.f_locals.get(name) for name in parameters_of(entry.f_code)]
    for _ in range(3):
        values += [part for value in values[:200] for _, part in islice(parts_of(value), 50)]
    for value in (*values, *os.environ.values(), os.getcwd()):
        if isinstance(value, str | os.PathLike) and os.fspath(value):
            named = os.path.abspath(value)
            above = named.startswith(root + os.sep) and file.startswith(named + os.sep)
            if above or named == file or os.path.basename(file) == value:
                return True
    return False
