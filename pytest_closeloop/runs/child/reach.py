"""This module notes where tests reach past the copy, since their results then prove little.

A test may look for a file that was left out of the copy, read or import the user's own file by its
full path, or import an installed version of the project. Each xdist worker reports for itself.
"""

import functools
import os
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from ...core.repository import is_outside, top_of
from ..capture.modules import loaded_files
from ..capture.recorder import without_group
from ..capture.tracer import Locator
from ..protocol import Gap, Job, Loaded, Send

_OPENING = ("open", "sqlite3.connect", "ctypes.dlopen", "os.chdir")
_LISTING = ("os.listdir", "os.scandir")
_BOOT = str(Path(__file__).with_name("boot"))


class Reach:
    """This plugin sends a `Gap` for each such reach, and `Loaded` at the end of the session."""

    def __init__(self, job: Job, send: Send) -> None:
        self._job = job
        self._send = send
        self._in_copy = Locator(job.root, job.top)
        self._in_origin = Locator(job.origin, top_of(Path(job.origin)))
        self._temp_folder = os.path.join(job.workspace, "")
        self._test = ""  # It is empty during collection.
        self._executed: set[str] = set()
        self._sent: set[Gap] = set()
        self._is_on = True
        self._imports_file = Path(job.folder, "imports")  # `sitecustomize` writes it.
        self._imports_file.touch()
        os.environ["PYTEST_CLOSELOOP_IMPORTS"] = str(self._imports_file)
        sys.addaudithook(self._audit)
        os.stat = self._noting_misses(os.stat)

    def _noting_misses(self, stat: Callable[..., os.stat_result]) -> Any:
        """Wrap `os.stat`, which `Path.exists` calls and which raises no audit event."""

        @functools.wraps(stat)
        def noting(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                self._audit("open", (path,))
                raise

        # shutil looks a function up in these sets before it calls it.
        for capable in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            capable.update([noting] if stat in capable else [])
        return noting

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "exec":
            self._executed.add(getattr(args[0], "co_filename", "<none>"))
        elif self._is_on and (
            event in _OPENING or event in _LISTING or event == "subprocess.Popen"
        ):
            self._is_on = False
            with suppress(Exception):  # An audit hook's error would become the test's.
                if self._is_asked_by_the_project(sys._getframe(1)):
                    self._note_event(event, args)
            self._is_on = True

    def _is_asked_by_the_project(self, frame: FrameType | None) -> bool:
        """Say whether project code is calling. The import system's own search does not count."""
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            if self._in_copy(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def _note_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":
            _, command, folder, env = args
            words = [word for part in command for word in os.fsdecode(part).split()]
            if _escapes_the_redirect(words, os.environ if env is None else env):
                self._report(Gap(self._test, "subprocess", os.path.basename(words[0])))
            for word in words:
                self._note_path(os.path.join(folder or "", word))
        elif event in _OPENING:
            self._note_path(os.fsdecode(args[0]))
        else:
            folder = os.fsdecode(args[0] or ".")
            self._note_path(folder)
            if original := self._original_of(folder):
                for name in set(os.listdir(original)) - set(os.listdir(folder)):
                    self._note_path(os.path.join(folder, name))

    def _original_of(self, path: str) -> str:
        """Return the user's path for one in or above the copy, and otherwise nothing."""
        path = os.path.abspath(path)
        if not path.startswith(self._temp_folder) or path.startswith(self._job.folder):
            return ""
        inner = os.path.relpath(path, self._job.root)
        return os.path.normpath(os.path.join(os.path.realpath(self._job.origin), inner))

    def _note_path(self, path: str) -> None:
        if original := self._original_of(path):
            if os.path.lexists(original) and not os.path.lexists(path):
                inner = os.path.relpath(path, self._job.root).replace(os.sep, "/")
                self._report(Gap(self._test, "missing", inner))
        elif inner := self._in_origin(os.path.abspath(path)):
            self._report(Gap(self._test, "original", inner))

    def _report(self, gap: Gap) -> None:
        if gap not in self._sent:
            self._sent.add(gap)
            self._send(gap)

    def pytest_collection_finish(self) -> None:
        for entry in sys.path:  # The setting `pythonpath` can name a folder beside the root.
            self._note_path(entry)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._test = without_group(item.nodeid, item.config)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._is_on = False
        lines = self._imports_file.read_text("utf-8").splitlines()
        modules = {name: file for name, _, file in (line.partition(" ") for line in lines)}
        modules = dict(loaded_files()) | modules
        strays = tuple(filter(self._is_stray, dict.fromkeys([*modules.values(), *self._executed])))
        foreign = {
            name: file
            for name, file in modules.items()
            if name.partition(".")[0] not in sys.stdlib_module_names and file.endswith(".py")
            if not self._in_copy(file) and file not in strays
        }
        self._send(Loaded(strays, foreign))

    def _is_stray(self, file: str) -> bool:
        """Say whether it is one of the user's own files that has a counterpart in the copy."""
        is_ours = self._in_copy(file) or "pytest_closeloop" in file
        path = "" if is_ours else self._in_origin(file)
        return bool(path) and (not is_outside(path) or Path(self._job.root, path).exists())


def _escapes_the_redirect(words: list[str], env: Any) -> bool:
    """Say whether a command starts Python so that it would import the user's editable install."""
    is_python = "python" in os.path.basename(words[0]) or words[0].startswith(sys.prefix)
    is_isolated = "-I" in words[1:3] or "-E" in words[1:3]
    return is_python and (is_isolated or _BOOT not in env.get("PYTHONPATH", ""))
