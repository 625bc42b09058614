"""Locks between processes. The system frees those of one that dies.

Where the file system has no locks, nobody waits and no session counts as running.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_NAME = "lock"


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Waits until nobody else holds the folder's lock."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(_locked(folder, wait=True))
        yield


def is_held(folder: Path) -> bool:
    try:
        with _locked(folder, wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    handle = os.open(folder / _NAME, os.O_RDWR | os.O_CREAT if wait else os.O_RDONLY, 0o666)
    try:
        if sys.platform == "win32":
            import msvcrt

            try:
                msvcrt.locking(handle, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
            except PermissionError as error:
                raise BlockingIOError from error
        else:
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
