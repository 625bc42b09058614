"""Handles what Windows and macOS do differently. Only Linux has been tested."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import Any

IS_WINDOWS = os.name == "nt"
FORKS_CHILDREN = sys.platform == "linux"  # On macOS, system libraries can crash in a fork.
# These arguments make Popen start a process that the terminal's Ctrl-C does not reach.
OWN_PROCESS_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
_WAITS_FOR_A_FILE = (0.02, 0.1, 0.4, 1.5)


def is_installed(file: str) -> bool:
    """Say whether a file lies among the packages that pip or the system has installed."""
    return "site-packages" in file or "dist-packages" in file


def words_of(command: str) -> list[str]:
    """Split a command into words, as a shell would. Raise ValueError for an open quote.

    On Windows, a backslash is part of a path and escapes nothing.
    """
    reader = shlex.shlex(command, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    reader.whitespace += "\N{NO-BREAK SPACE}"  # A command copied from a web page may have these.
    if IS_WINDOWS:
        reader.escape = ""
    return list(reader)


def search_path(path: str | None) -> str:
    """Return a PATH that starts with the folder of this Python.

    Tools installed beside pytest are then found even if its environment is not activated.
    """
    return os.pathsep.join([os.path.dirname(sys.executable), path or os.defpath])


def find_program(name: str, path: str | None, *roots: Path) -> str | None:
    """Return a program's full path, or None. Windows needs that path to run a `.cmd` file.

    A bare name is looked up in `path`. A relative one, such as `bin/lint`, is looked up in `roots`.
    """
    if not os.path.dirname(name):
        return shutil.which(name, path=search_path(path))
    places = (root / name for root in roots)
    return next(filter(None, (shutil.which(p.name, path=p.parent) for p in places)), None)


def long_path(path: Path | str) -> str:
    """Return an absolute path in the form that Windows accepts beyond 260 characters."""
    if not IS_WINDOWS or str(path).startswith("\\\\?\\"):
        return str(path)
    whole = os.path.normpath(path).replace("/", "\\")
    return f"\\\\?\\UNC{whole[1:]}" if whole.startswith("\\\\") else f"\\\\?\\{whole}"


def retry_if_locked(change: Callable[[], object]) -> None:
    """Call `change`, and on Windows try again for two seconds if it raises PermissionError.

    Windows refuses to replace or remove a file for as long as anything has it open.
    """
    for seconds in _WAITS_FOR_A_FILE if IS_WINDOWS else ():
        with suppress(PermissionError):
            change()
            return
        sleep(seconds)
    change()


def without_root(text: str, root: Path | str, instead: str = "") -> str:
    """Return the text with `instead` in place of the root in each path, however it is spelt.

    A repr doubles backslashes, and macOS reaches its temporary folders with or without /private.
    """
    first, *rest = re.split(r"[\\/]", str(root).rstrip("\\/"))
    private, rest = ("(?:/private)?", rest[1:]) if rest[:1] == ["private"] else ("", rest)
    separator = r"(?:/|\\{1,2})"
    inner = "".join(f"{separator}{re.escape(part)}" for part in rest)
    pattern = f"{re.escape(first)}{private}{inner}{separator}"
    return (
        re.sub(pattern, instead, text, flags=re.IGNORECASE if IS_WINDOWS else 0) if rest else text
    )
