"""Child processes that never outlive the session."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.platforms import APART

BOOT = Path(__file__).parent / "child" / "boot"
Process = subprocess.Popen[bytes]


class Supervisor:
    """Starts each child in a process group of its own, and tells the reaper about it."""

    def __init__(self, temp_folder: Path) -> None:
        command = [sys.executable, "-I", "-S", str(BOOT / "closeloop_reaper.py"), str(temp_folder)]
        self._reaper = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **APART,
        )
        self._children: list[Process] = []

    def start(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, **streams: Any
    ) -> Process:
        """Output goes to a file: a grandchild could hold a pipe open for ever."""
        with log.open("wb") as output:
            usual = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.STDOUT}
            options: dict[str, Any] = usual | streams | APART
            process: Process = subprocess.Popen(command, cwd=cwd, env=env, bufsize=0, **options)
        self._children.append(process)
        send(self._reaper, f"+{process.pid}")
        return process

    def end(self, process: Process) -> None:
        """End a child and all that it started."""
        with suppress(OSError):
            if sys.platform == "win32":
                kill = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(kill, capture_output=True, check=False)
            else:
                os.killpg(process.pid, signal.SIGKILL)
        hang_up(process)
        process.wait()
        self._children.remove(process)
        send(self._reaper, f"-{process.pid}")

    def close(self) -> None:
        for process in list(self._children):
            self.end(process)
        self._reaper.kill()
        hang_up(self._reaper)
        self._reaper.wait()


def send(process: Process, line: str) -> None:
    with suppress(OSError, ValueError):
        if process.stdin:
            process.stdin.write(f"{line}\n".encode())


def hang_up(process: Process) -> None:
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()


def has_ended(process: Process, within: float) -> bool:
    """Wait a little. Where the system can, wake at the very moment that the process ends."""
    if sys.platform == "linux" and process.poll() is None:
        with suppress(OSError, AttributeError, ValueError):
            handle = os.pidfd_open(process.pid)
            try:
                select.select([handle], [], [], within)
            finally:
                os.close(handle)
            return process.poll() is not None
    with suppress(subprocess.TimeoutExpired):
        process.wait(within)
    return process.poll() is not None


def printed_mb(pid: int, log: Path) -> float:
    """The size of a process's output, also while pytest captures it in a file of its own."""
    sizes = [0]
    for path in (log, f"/proc/{pid}/fd/1", f"/proc/{pid}/fd/2"):
        with suppress(OSError):
            sizes.append(os.stat(path).st_size)
    return max(sizes) / 1e6


def log_tail(log: Path, size: int) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace")
