"""Keeps pytest processes started ahead of time, so that a job does not wait for pytest to load.

`child/waiting` is the other side. On Linux a server forks a child for each job. Elsewhere it
becomes the child itself, and another is started in its place.
"""

import json
import os
import secrets
import select
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.platforms import FORKS_CHILDREN
from ..records import Invocation
from . import command
from .processes import BOOT, Process, Supervisor, has_ended
from .protocol import JOB_VARIABLE, Job
from .scratch.copy import Scratch
from .scratch.temp_folder import remove

_STANDING_SEEDS = 3


class _Kind(NamedTuple):
    """Jobs of one kind can share a server."""

    hash_seed: str  # It is fixed when a process starts.
    waits_early: bool  # The server waits before it loads pytest and its plugins.


@dataclass(frozen=True)
class _Server:
    kind: _Kind
    process: Process
    folder: Path
    settings: tuple[bytes, ...]  # The content of pytest's settings files when the server started.


class Child:
    """A Child is the process that runs one job. Until its server has forked, it is that server."""

    def __init__(self, server: _Server, supervisor: Supervisor) -> None:
        self.server = server
        self.pid = server.process.pid
        self.folder, self.log = server.folder / "run", server.folder / "log"
        self.exit_status: int | None = None
        self._supervisor = supervisor
        self._answers = server.process.stdout if FORKS_CHILDREN else None

    @property
    def is_fork(self) -> bool:
        return self.pid != self.server.process.pid

    def send(self, job: Job) -> None:
        """Write the job's file, and wake the server."""
        self.folder.mkdir()
        (self.folder / "messages").touch()
        (self.folder / "job").write_text(json.dumps(asdict(job)), encoding="ascii")
        with suppress(OSError):  # The server has died, which `has_ended` will show.
            os.write(self.server.process.stdin.fileno(), b".")  # type: ignore[union-attr]

    def has_ended(self, within: float) -> bool:
        """Wait up to `within` seconds for the child to end, and say whether it has."""
        while self.exit_status is None and self._answers:
            if not select.select([self._answers], [], [], within)[0]:
                return False
            match self._answers.readline().split():
                case [b"pid", number]:
                    self.pid = int(number)
                    self._supervisor.adopt(self.pid)
                case [b"status", number]:
                    self.exit_status = int(number)
                case _:  # The server has died, or runs the job itself.
                    self._answers = None
        if self.exit_status is None and has_ended(self.server.process, within):
            self.exit_status = self.server.process.returncode
        return self.exit_status is not None


class Servers:
    """Servers hands out a child for each job.

    A server stays for each of `hash_seeds`, and for the seed that was used last.
    """

    def __init__(self, invocation: Invocation, scratch: Scratch, supervisor: Supervisor) -> None:
        self.env = command.environment(invocation, scratch)
        self._invocation = invocation
        self._scratch = scratch
        self._supervisor = supervisor
        self._numbers = count(1)
        self._waiting: dict[_Kind, _Server] = {}
        self.hash_seeds = tuple(self.new_hash_seed() for _ in range(_STANDING_SEEDS))
        self.start_ahead(self.hash_seeds[0])

    def new_hash_seed(self) -> str:
        """Return a random hash seed, or the user's if they set one: their tests may need it."""
        users_seed = self._invocation.env.get("PYTHONHASHSEED", "").removeprefix("random")
        return users_seed or str(1 + secrets.randbelow(2**32 - 1))

    def start_ahead(self, *hash_seeds: str) -> None:
        """Start a server for each of these seeds, unless one is waiting."""
        for kind in (_Kind(seed, self._invocation.plugins_import_project) for seed in hash_seeds):
            if kind not in self._waiting:
                self._waiting[kind] = self._start(kind)

    def keep_only(self, hash_seed: str) -> None:
        """End the servers for all other seeds. One that is needed after all starts again."""
        for kind in [kind for kind in self._waiting if kind.hash_seed != hash_seed]:
            self._end(self._waiting.pop(kind))

    def take(self, job: Job) -> Child:
        """Return a child that is ready for this job. `release` must follow."""
        # Containment has to begin before the plugins that the tree's own settings name are loaded.
        waits_early = self._invocation.plugins_import_project or job.is_contained
        kind = _Kind(job.hash_seed or self.hash_seeds[0], waits_early)
        settings = self._read_settings_files()
        for server in list(self._waiting.values()):
            is_stale = server.settings != settings and not server.kind.waits_early
            is_wanted = server.kind == kind or server.kind.hash_seed in self.hash_seeds
            if is_stale or not is_wanted or server.process.poll() is not None:
                self._end(self._waiting.pop(server.kind))
        server = self._waiting.pop(kind) if kind in self._waiting else self._start(kind)
        if not FORKS_CHILDREN and job.tests:  # A run of the whole selection is often the last.
            self._waiting[kind] = self._start(kind)
        return Child(server, self._supervisor)

    def kill(self, child: Child) -> None:
        """End a child and all that it started. Its log stays until `release`."""
        child.has_ended(0)  # This learns of a fork that was made just now.
        if child.is_fork:
            self._supervisor.end_group(child.pid)
        if not (child.is_fork and child.has_ended(5)):
            self._supervisor.end(child.server.process)

    def release(self, child: Child) -> None:
        """Clear away what a killed child left, and keep its server if that still runs."""
        server = child.server
        remove(child.folder)
        if server.process.poll() is None and not child.folder.exists():
            os.truncate(child.log, 0)
            self._waiting[server.kind] = server
        else:
            self._end(server)

    def _end(self, server: _Server) -> None:
        self._supervisor.end(server.process)
        remove(server.folder)

    def _start(self, kind: _Kind) -> _Server:
        invocation, scratch = self._invocation, self._scratch
        folder = scratch.temp_folder / f"server-{next(self._numbers)}"
        folder.mkdir()
        launch = [
            *command.interpreter(),
            str(BOOT / "closeloop_launch.py"),
            "cwd" if invocation.cwd_importable else "nothing",
            "before-pytest" if kind.waits_early else "before-conftest",
            *command.arguments(invocation, scratch, folder / "run"),
        ]
        cwd = command.working_folder(invocation, scratch)
        env = self.env | {JOB_VARIABLE: str(folder / "run" / "job")}
        env["PYTHONHASHSEED"] = kind.hash_seed
        process = self._supervisor.start(launch, cwd, env, folder / "log", stdout=subprocess.PIPE)
        return _Server(kind, process, folder, self._read_settings_files())

    def _read_settings_files(self) -> tuple[bytes, ...]:
        """Return the present content of pytest's settings files in the copy."""
        ini = self._invocation.ini
        names = (*command.SETTINGS_FILES, *([ini.name] if ini else ()))
        files = [self._scratch.root / name for name in names]
        return tuple(file.read_bytes() if file.is_file() else b"" for file in files)
