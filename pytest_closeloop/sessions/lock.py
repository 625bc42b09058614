"""Tells a session that is running from one that was killed: the system frees a dead one's lock.

Where a folder cannot be locked, as on Windows, no session counts as running.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(_locked(folder, exclusive=True))
        yield


def is_held(folder: Path) -> bool:
    try:
        with _locked(folder, exclusive=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locked(folder: Path, *, exclusive: bool) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
