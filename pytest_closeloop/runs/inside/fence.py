"""Keeps trial calls from touching the world, and from running for ever."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_EFFECTS = (
    *("os.remove", "os.rmdir", "os.rename", "os.truncate", "os.mkdir", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.kill", "os.system", "os.exec", "os.spawn", "os.posix_spawn"),
    *("os.fork", "os.startfile", "shutil.", "subprocess.", "socket.", "sqlite3.connect", "ctypes."),
)
_WRITING = os.O_WRONLY | os.O_RDWR


class Interrupted(BaseException):
    """A trial call took too long, or tried to change something outside the process."""


class Fence:
    def __init__(self) -> None:
        self._up = False
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self._up and (event.startswith(_EFFECTS) or (event == "open" and args[2] & _WRITING)):
            raise Interrupted(event)

    @contextmanager
    def around(self, seconds: float) -> Iterator[None]:
        with time_limit(seconds):
            self._up = True
            try:
                yield
            finally:
                self._up = False


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Where there is no alarm signal, the parent's limit for the whole process holds."""
    if sys.platform == "win32":
        yield
        return

    def ring(*_: object) -> None:
        raise Interrupted("time")

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
