"""Runs a job in a fresh pytest process, and stops one that hangs, floods or swells."""

import json
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic
from typing import BinaryIO

from ..clock import Clock
from ..records import Invocation, Run
from . import command
from .home import remove
from .job import JOB_VARIABLE, Job
from .processes import (
    BOOT,
    Process,
    Supervisor,
    hang_up,
    has_ended,
    log_tail,
    printed_mb,
    resident_mb,
)
from .recorder import RunBuilder
from .scratch import Scratch

_MOST_OUTPUT_MB = 100
_GRACE_SECONDS = 3  # For a child that has reported its end, to clean up and exit.


class Runner:
    def __init__(
        self,
        invocation: Invocation,
        scratch: Scratch,
        supervisor: Supervisor,
        clock: Clock,
        most_memory_mb: float | None,
    ) -> None:
        self.scratch = scratch
        self.env = command.environment(invocation, scratch)
        self._invocation = invocation
        self.supervisor = supervisor
        self._clock = clock
        self._most_memory_mb = most_memory_mb or max(2000, 4 * resident_mb(os.getpid()))
        self._count = 0
        self._spare: tuple[Process, Path] | None = self._start()

    def _start(self) -> tuple[Process, Path]:
        self._count += 1
        folder = self.scratch.root.parents[1] / f"run-{self._count}"
        folder.mkdir()
        invocation, scratch = self._invocation, self.scratch
        launch = [
            *command.interpreter(),
            str(BOOT / "closeloop_launch.py"),
            "cwd" if invocation.cwd_importable else "nothing",
            "before-pytest" if invocation.plugins_import_project else "before-conftest",
            *command.arguments(invocation, scratch, folder),
        ]
        cwd = command.working_folder(invocation, scratch)
        env = self.env | {JOB_VARIABLE: str(folder / "job")}
        return self.supervisor.start(launch, cwd, env, folder / "log"), folder

    def run(self, job: Job, patience: float, progress: Callable[[int], None]) -> Run:
        """`patience` is how long the child may go without finishing a test."""
        process, folder = self._spare or self._start()
        builder = RunBuilder()
        with (folder / "entries").open("w+b") as entries:
            self._send(job, process, folder)
            self._spare = self._start() if job.tests else None  # A whole run is often the last.
            try:
                trouble = self._follow(process, folder, entries, builder, patience, progress)
                if trouble and sys.platform != "win32":
                    with suppress(OSError):
                        process.send_signal(signal.SIGUSR2)  # It dumps its stack.
                    has_ended(process, 0.2)
            finally:
                self.supervisor.end(process)
        if trouble or "end" not in builder.notes:
            trouble = self._explain(trouble, process, folder, builder.running)
        remove(folder)
        builder.notes["altered"] = self.scratch.restore()
        return builder.build(trouble)

    def _send(self, job: Job, process: Process, folder: Path) -> None:
        job = replace(
            job,
            random_seed=self._invocation.random_seed,
            root=str(self.scratch.root),
            origin=str(self.scratch.origin),
            folder=str(folder),
        )
        (folder / "draft").write_text(json.dumps(asdict(job)), encoding="ascii")
        (folder / "draft").rename(folder / "job")
        hang_up(process)

    def _follow(
        self,
        process: Process,
        folder: Path,
        entries: BinaryIO,
        builder: RunBuilder,
        patience: float,
        progress: Callable[[int], None],
    ) -> str:
        """Read entries until the child ends. Returns why it has to be stopped, if it has."""
        heard, partial = monotonic(), b""
        while True:
            ended = has_ended(process, min(0.1, self._clock.left()))
            *lines, partial = (partial + entries.read()).split(b"\n")
            for line in lines:
                with suppress(ValueError):
                    builder.add(json.loads(line))
            if lines:
                heard = monotonic()
                progress(builder.notes.get("screened", len(builder.results)))
            silence = monotonic() - heard
            if ended or ("end" in builder.notes and silence > _GRACE_SECONDS):
                return ""
            if silence > patience:
                return f"The run hung: nothing finished for {patience:.0f} s"
            if printed_mb(process.pid, folder / "log") > _MOST_OUTPUT_MB:
                return f"The run printed more than {_MOST_OUTPUT_MB} MB"
            if resident_mb(process.pid) > self._most_memory_mb:
                return f"The run took more than {self._most_memory_mb:.0f} MB of memory"

    def _explain(self, trouble: str, process: Process, folder: Path, running: str) -> str:
        log = log_tail(folder / "log", 20_000)
        if (folder / "stack").exists():
            log += log_tail(folder / "stack", 20_000)
        root = re.escape(f"{self.scratch.root}{os.sep}")
        places = dict.fromkeys(re.findall(rf'File "{root}(.+)", line (\d+) in (.+)', log))
        stack = "".join(f"\n  {path}:{line} in {name}" for path, line, name in list(places)[:8])
        if not trouble and process.returncode < 0:
            trouble = f"The run crashed ({signal.strsignal(-process.returncode)})"
        elif not trouble:
            trouble = "The run ended before pytest had finished"
            stack = stack or "\n" + log[-1500:].replace(f"{self.scratch.root}{os.sep}", "").strip()
        return f"{trouble}{f' in {running}' if running else ''}.{stack}"
