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

from ..core.platforms import retry_if_locked
from ..patches import digest


def read_or_none(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def write_all(
    contents: Mapping[Path, bytes | None], modes: Mapping[Path, int] | None = None
) -> None:
    """Write several files, keeping their modes and owners. A content of None removes the file.

    All the new contents are on disk before the first file is replaced. `modes` gives the
    permissions of files that do not exist yet.
    """
    with _signals_deferred():
        try:
            for path, data in contents.items():
                if data is not None:
                    _stage(staging_path(path), path, data, (modes or {}).get(path))
            for path, data in contents.items():
                if data is None:
                    retry_if_locked(partial(path.unlink, missing_ok=True))
                else:
                    retry_if_locked(partial(staging_path(path).replace, path))
        except OSError:
            for path in contents:
                with suppress(OSError):
                    staging_path(path).unlink()
            raise


def staging_path(path: Path) -> Path:
    """Return the temporary file that holds a file's new content until it is renamed into place.

    The name depends only on the file's own, so that recovery can find what a crash left behind.
    """
    return path.with_name(f".closeloop-{digest(os.fsencode(path.name))}.tmp")


def _stage(staged: Path, path: Path, data: bytes, mode: int | None) -> None:
    """Write `data` to `staged` and flush it to disk, with the mode and owner that `path` has."""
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
def _signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block ends, then deliver the first that arrived.

    Outside the main thread this does nothing, because only that thread may set signal handlers.
    """
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {n: signal.signal(n, lambda number, _: arrived.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for first_signal in arrived[:1]:
            signal.raise_signal(first_signal)
