"""Writes files so that a crash or a full disk leaves each as it was."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ..core.platforms import patiently
from ..patches import digest


def read_or_none(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def write_all(
    contents: Mapping[Path, bytes | None], modes: Mapping[Path, int] | None = None
) -> None:
    """Writes files, keeping their modes and owners. None removes one. `modes` are for new ones.

    All the new contents are on disk before the first file is replaced.
    """
    with _uninterrupted():
        try:
            for path, data in contents.items():
                if data is not None:
                    _stage(staging_path(path), path, data, (modes or {}).get(path))
            for path, data in contents.items():
                if data is None:
                    patiently(partial(path.unlink, missing_ok=True))
                else:
                    patiently(partial(staging_path(path).replace, path))
        except OSError:
            for path in contents:
                with suppress(OSError):
                    staging_path(path).unlink()
            raise


def staging_path(path: Path) -> Path:
    """Where a file's new content waits. It is always the same, so that a leftover is found."""
    return path.with_name(f".closeloop-{digest(os.fsencode(path.name))}.tmp")


def _stage(staged: Path, path: Path, data: bytes, mode: int | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged.unlink(missing_ok=True)
    with staged.open("xb") as file:
        if path.exists():
            shutil.copymode(path, staged)
            if sys.platform != "win32":
                with suppress(PermissionError):
                    os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
        elif mode is not None:
            staged.chmod(mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the writing is over."""
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {n: signal.signal(n, lambda number, _: arrived.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for early in arrived[:1]:
            signal.raise_signal(early)
