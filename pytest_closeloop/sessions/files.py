"""Writes files so that a crash or a full disk leaves each as it was."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


def write_all(contents: Mapping[Path, bytes | None]) -> None:
    """All or nothing. None removes a file. Modes and owners stay."""
    previous = {path: path.read_bytes() if path.exists() else None for path in contents}
    staged: dict[Path, Path] = {}
    done: list[Path] = []
    with _uninterrupted():
        try:
            for path, data in contents.items():
                if data is not None:
                    staged[path] = _beside(path)
                    _stage(staged[path], path, data)
            for path in contents:
                if path in staged:
                    staged[path].replace(path)
                else:
                    path.unlink(missing_ok=True)
                done.append(path)
        except OSError:
            for file in staged.values():
                with suppress(OSError):
                    file.unlink()
            if done:
                write_all({path: previous[path] for path in done})
            raise


def _beside(path: Path) -> Path:
    return path.with_name(f".closeloop-{os.urandom(6).hex()}.tmp")


def _stage(staged: Path, path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with staged.open("xb") as file:
        if path.exists():
            shutil.copymode(path, staged)
            if sys.platform != "win32":
                with suppress(PermissionError):
                    os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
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
