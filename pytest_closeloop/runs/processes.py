"""Starts and ends child processes, so that none outlives the session."""

import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.platforms import OWN_PROCESS_GROUP

BOOT = Path(__file__).parent / "child" / "boot"
Process = subprocess.Popen[bytes]


class Supervisor:
    """A Supervisor starts each child in a process group of its own, and tells the reaper.

    The reaper is a separate process. If the session is killed, it ends the children and removes the
    temporary folder.
    """

    def __init__(self, temp_folder: Path) -> None:
        command = [sys.executable, "-I", "-S", str(BOOT / "closeloop_reaper.py"), str(temp_folder)]
        self._reaper = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **OWN_PROCESS_GROUP,
        )
        self._children: list[Process] = []

    def start(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path, **streams: Any
    ) -> Process:
        """Start a child. `streams` may replace its stdin, stdout or stderr.

        Output goes to the file `log`, because a grandchild could hold a pipe open for ever.
        """
        log.write_bytes(b"")
        with log.open("ab") as output:  # It can then be emptied while the process has it open.
            usual = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
            options: dict[str, Any] = usual | streams | OWN_PROCESS_GROUP
            process: Process = subprocess.Popen(command, cwd=cwd, env=env, bufsize=0, **options)
        self._children.append(process)
        self.adopt(process.pid)
        return process

    def adopt(self, pid: int) -> None:
        """Have the reaper end this process's group, unless `end_group` comes first."""
        send(self._reaper, f"+{pid}")

    def end_group(self, pid: int) -> None:
        """Kill a process and all that it started."""
        with suppress(OSError):
            if sys.platform == "win32":
                kill = ["taskkill", "/F", "/T", "/PID", str(pid)]
                subprocess.run(kill, capture_output=True, check=False)
            else:
                os.killpg(pid, signal.SIGKILL)
        send(self._reaper, f"-{pid}")

    def end(self, process: Process) -> None:
        """End a child and all that it started, unless that is done already."""
        if process in self._children:
            self._children.remove(process)
            self.end_group(process.pid)
            hang_up(process)
            if process.stdout:
                process.stdout.close()
            process.wait()

    def close(self) -> None:
        """End all children, and then the reaper."""
        for process in list(self._children):
            self.end(process)
        self._reaper.kill()
        hang_up(self._reaper)
        self._reaper.wait()


def send(process: Process, line: str) -> None:
    """Write a line to a process's input, unless that is closed."""
    with suppress(OSError, ValueError):
        if process.stdin:
            process.stdin.write(f"{line}\n".encode())


def hang_up(process: Process) -> None:
    """Close a process's input."""
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()


def has_ended(process: Process, within: float) -> bool:
    """Wait up to `within` seconds for a process to end, and say whether it has.

    On Linux this wakes at the moment of the exit, whereas `Popen.wait` would poll.
    """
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
    """Return the size of a process's output, also while pytest captures it in a file."""
    sizes = [0]
    for path in (log, f"/proc/{pid}/fd/1", f"/proc/{pid}/fd/2"):
        with suppress(OSError):
            sizes.append(os.stat(path).st_size)
    return max(sizes) / 1e6


def log_tail(log: Path, size: int) -> str:
    """Return the last `size` bytes of a file, as text."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace")
