"""Runs a job in a fresh pytest process, and stops one that hangs, floods or swells."""

import json
import os
import re
import secrets
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import BinaryIO

from ..core.clock import Clock
from ..core.platforms import without_root
from ..core.sensitive import in_output
from ..records import Invocation
from . import command
from .memory import ProcessTree, resident_mb
from .processes import BOOT, Process, Supervisor, hang_up, has_ended, log_tail, printed_mb
from .protocol import JOB_VARIABLE, Job, decoded
from .results import Run, RunBuilder
from .scratch.copy import Scratch
from .scratch.temp_folder import remove

_MOST_OUTPUT_MB = 100
_CLEAN_UP_SECONDS = 20  # An interrupted child gets this long to drop its test database.
_GRACE_SECONDS = 3  # A child that has reported its end gets this long to exit.


@dataclass(frozen=True)
class Patience:
    """Patience says how long to wait for a child before it is stopped."""

    seconds: float  # The longest time that may pass without a message from the child.
    # The time to exit after the last test. It applies only if `must_exit` is true of the run.
    exit_seconds: float
    must_exit: Callable[[Run], bool]


@dataclass(frozen=True)
class _Child:
    process: Process
    folder: Path
    settings: tuple[bytes, ...]  # The content of pytest's settings files when the child started.
    family: ProcessTree
    builder: RunBuilder = field(default_factory=RunBuilder)


class Runner:
    """A Runner gives each job to a fresh child in the scratch copy.

    Loading pytest is slow, so spare children start ahead of time and wait for a job. A process's
    hash seed is fixed when it starts, so the spares are kept by seed.
    """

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
        self.clock = clock
        self._most_memory_mb = most_memory_mb or max(2000, 4 * resident_mb(os.getpid()))
        self._count = 0
        self._users_seed = invocation.env.get("PYTHONHASHSEED", "").removeprefix("random")
        self.first_hash_seed = self.new_hash_seed()
        self._spares: dict[str, _Child] = {}  # The waiting children, by hash seed.
        self._start_spare(self.first_hash_seed)

    def new_hash_seed(self) -> str:
        """Return a random hash seed, or the user's if they set one: their tests may need it."""
        return self._users_seed or str(1 + secrets.randbelow(2**32 - 1))

    def _start_spare(self, seed: str) -> None:
        """Start a spare child for this hash seed, unless one is waiting."""
        if seed not in self._spares:
            self._spares[seed] = self._start(seed)

    def _start(self, seed: str) -> _Child:
        self._count += 1
        folder = self.scratch.temp_folder / f"run-{self._count}"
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
        env = self.env | {JOB_VARIABLE: str(folder / "job"), "PYTHONHASHSEED": seed}
        process = self.supervisor.start(launch, cwd, env, folder / "log")
        return _Child(process, folder, self._read_settings_files(), ProcessTree(process.pid))

    def _read_settings_files(self) -> tuple[bytes, ...]:
        """Return the present content of pytest's settings files in the copy."""
        ini = self._invocation.ini
        files = [
            self.scratch.root / name
            for name in (*command.SETTINGS_FILES, *([ini.name] if ini else ()))
        ]
        return tuple(file.read_bytes() if file.is_file() else b"" for file in files)

    def _drop_stale_spares(self) -> None:
        """End the spares that started before a settings file changed."""
        settings = self._read_settings_files()
        for seed in [seed for seed, child in self._spares.items() if child.settings != settings]:
            self.supervisor.end(self._spares.pop(seed).process)

    def run(
        self,
        job: Job,
        patience: Patience,
        progress: Callable[[int], None],
        upcoming_seeds: Sequence[str] = (),
    ) -> Run:
        """Run a job, undo what it did to the copy, and return its results.

        `progress` is called with the number of steps done. Spares for `upcoming_seeds` start while
        the job runs.
        """
        seed = job.hash_seed or self.first_hash_seed
        self._drop_stale_spares()
        child = self._spares.pop(seed, None) or self._start(seed)
        process, folder = child.process, child.folder
        (folder / "messages").touch()
        self._send(job, process, folder)
        if job.tests:  # A run of the whole selection is often the last, and needs no spares.
            for upcoming in upcoming_seeds:
                self._start_spare(upcoming)
        try:
            with (folder / "messages").open("rb") as messages:
                run = self._follow(child, messages, patience, progress)
            _signal(process, "SIGUSR2", 0.2)  # A child that is still there dumps its stack.
        finally:
            if child.builder.must_clean_up:
                _signal(process, "SIGINT", _CLEAN_UP_SECONDS, with_workers=True)
            self.supervisor.end(process)
            child.family.kill()
        if run.exit_status is None or not run.ended:
            run = self._explain_trouble(run, child)
        elif run.exit_status and not run.failures:
            lines = without_root(log_tail(folder / "log", 600), self.scratch.root).splitlines()
            run = replace(run, last_words="\n".join(filter(str.strip, lines[1:][-4:])))
        remove(folder)
        return replace(run, altered=tuple(self.scratch.restore()))

    def _send(self, job: Job, process: Process, folder: Path) -> None:
        """Write the job's file in one step, and wake the child by closing its input."""
        job = replace(
            job,
            random_seed=self._invocation.random_seed,
            may_name_new_tests=self._invocation.may_name_new_tests,
            root=str(self.scratch.root),
            top=str(self.scratch.top),
            origin=str(self.scratch.origin),
            folder=str(folder),
        )
        (folder / "staged").write_text(json.dumps(asdict(job)), encoding="ascii")
        (folder / "staged").rename(folder / "job")
        hang_up(process)

    def _follow(
        self, child: _Child, messages: BinaryIO, patience: Patience, progress: Callable[[int], None]
    ) -> Run:
        """Read messages until the child ends, or has to be stopped."""
        builder, heard, partial, longest_wait = child.builder, monotonic(), b"", 0.0
        while True:
            ended = has_ended(child.process, min(0.1, self.clock.remaining()))
            *lines, partial = (partial + messages.read()).split(b"\n")
            for line in lines:
                with suppress(ValueError):
                    builder.add(decoded(line))
            if lines:
                longest_wait, heard = max(longest_wait, monotonic() - heard), monotonic()
                progress(builder.steps_done)
            silence = monotonic() - heard
            if ended or (builder.has_ended and silence > _GRACE_SECONDS):
                run = replace(builder.build(), longest_wait=longest_wait)
                if not ended and patience.must_exit(run):
                    self._wait(child.process, until=heard + patience.exit_seconds)
                return replace(run, exit_status=child.process.poll())
            if silence > patience.seconds and not builder.has_ended:
                trouble = f"The run hung: nothing finished for {patience.seconds:.0f} s"
                return replace(builder.build(trouble), timed_out=True)
            if printed_mb(child.process.pid, child.folder / "log") > _MOST_OUTPUT_MB:
                return builder.build(f"The run printed more than {_MOST_OUTPUT_MB} MB")
            most = self._most_memory_mb * builder.processes
            if child.family.holds_more_than(most):
                return builder.build(f"The run took more than {most:.0f} MB of memory")

    def _wait(self, process: Process, until: float) -> None:
        while monotonic() < until and not has_ended(process, min(0.1, self.clock.remaining())):
            pass

    def _explain_trouble(self, run: Run, child: _Child) -> Run:
        """Return the run with what went wrong and where, from the child's output and stack."""
        log = log_tail(child.folder / "log", 20_000)
        if (child.folder / "stack").exists():
            log += log_tail(child.folder / "stack", 20_000)
        root = re.escape(f"{self.scratch.root}{os.sep}")
        places = list(dict.fromkeys(re.findall(rf'File "{root}(.+)", line (\d+) in (.+)', log)))
        stuck_at = tuple((path.replace(os.sep, "/"), int(line)) for path, line, _ in places)
        run = replace(run, stuck_at=stuck_at, secrets=(*run.secrets, *in_output(log)))
        if run.ended and not run.trouble:
            return run  # Its tests are done. That it did not exit is for the verdict to weigh.
        stack = "".join(f"\n  {path}:{line} in {name}" for path, line, name in places[:8])
        trouble, status = run.trouble, child.process.returncode
        if not trouble and status < 0:
            trouble = f"The run crashed ({signal.strsignal(-status)})"
        elif not trouble:
            trouble = "The run ended before pytest had finished"
            output = without_root(log[-1500:], self.scratch.root).strip()
            stack = stack or "\n" + output.replace(str(self.scratch.root), ".")
        place = f" in {run.unfinished}" if run.unfinished else ""
        return replace(run, trouble=f"{trouble}{place}.{stack}")


def _signal(process: Process, name: str, seconds: float, *, with_workers: bool = False) -> None:
    """Send a signal to a child that still runs, and give it some time. Windows has none."""
    if process.poll() is None and sys.platform != "win32":
        with suppress(OSError):
            (os.killpg if with_workers else os.kill)(process.pid, getattr(signal, name))
        has_ended(process, seconds)
