"""Locks folders between processes. The system frees a lock when its process dies.

Where the file system has no locks, nobody waits and no session counts as running.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_LOCK_FILE = "lock"


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Hold the folder's lock for the block, first waiting until nobody else holds it."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(_locked(folder, wait=True))
        yield


def is_held(folder: Path) -> bool:
    """Return whether someone holds the folder's lock, without waiting or creating a file."""
    try:
        with _locked(folder, wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Take the lock. Without `wait`, only probe it, and raise BlockingIOError if it is held."""
    handle = os.open(folder / _LOCK_FILE, os.O_RDWR | os.O_CREAT if wait else os.O_RDONLY, 0o666)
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
