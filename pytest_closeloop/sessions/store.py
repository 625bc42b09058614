"""Creates, finds, reads and saves sessions under `.closeloop/sessions/<id>/`."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from ..core.repository import from_root, prefix_of
from ..core.serialization import revive
from ..core.text import some
from ..patches import Patch
from . import lock
from .files import write_all
from .result import FORMAT, Ledger, SessionResult

FOLDER = ".closeloop"
T = TypeVar("T")


class SessionError(Exception):
    """A saved session cannot be used as asked. The message says why."""


def as_json(record: Any) -> bytes:
    return json.dumps(asdict(record), indent=2).encode() + b"\n"


@dataclass(frozen=True)
class Session:
    """A Session is a handle on one session's folder. It caches nothing: each read goes to disk."""

    root: Path
    id: str

    @property
    def folder(self) -> Path:
        return self.root / FOLDER / "sessions" / self.id

    @property
    def journal_path(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def is_running(self) -> bool:
        """Return whether a live process holds this session's lock."""
        return lock.is_held(self.folder)

    def result(self) -> SessionResult:
        return self._read("session.json", SessionResult)

    def ledger(self) -> Ledger:
        return self._read("ledger.json", Ledger)

    def _read(self, name: str, kind: type[T]) -> T:
        """Load one of the session's JSON files, or raise SessionError if it is unusable."""
        path = self.folder / name
        try:
            data = json.loads(path.read_bytes())
            if isinstance(data, dict) and data.get("format", FORMAT) > FORMAT:
                raise SessionError(f"Session {self.id} is from a newer pytest-closeloop.")
            return revive(kind, data)
        except (OSError, ValueError, TypeError) as error:
            raise SessionError(f"Session {self.id} is damaged: {path}: {error}") from None

    def update(self, result: SessionResult) -> None:
        """Rewrite `session.json`, leaving the ledger and the patches as they are."""
        write_all({self.folder / "session.json": as_json(result)})

    def save(
        self, result: SessionResult, ledger: Ledger, patches: Mapping[str, Patch]
    ) -> SessionResult:
        """Write the result, the ledger and the patches, and return the result with their paths.

        The keys of `patches` are file names without `.patch`. An empty patch removes its file.
        """
        prefix = prefix_of(self.root)
        paths = {
            kind: f"{FOLDER}/sessions/{self.id}/{kind}.patch"
            for kind, patch in patches.items()
            if patch.changes
        }
        result = replace(
            result,
            patch=paths.get("fix"),
            draft=paths.get("draft"),
            advice=paths.get("advice"),
            new_tests=paths.get("tests"),
            git_apply={
                path: _git_apply_command(path, patches[kind], prefix)
                for kind, path in paths.items()
            },
        )
        contents = {f"{kind}.patch": p.for_git(prefix) or None for kind, p in patches.items()}
        contents |= {"ledger.json": as_json(ledger), "session.json": as_json(result)}
        write_all({self.folder / name: data for name, data in contents.items()})
        return result


def _git_apply_command(path: str, patch: Patch, prefix: str) -> str:
    """Return the `git apply` command for a saved patch, to be run in pytest's root.

    `prefix` is the root's path within the repository. In a subfolder git skips files outside it, so
    a patch that changes such files is applied from the repository's top.
    """
    if patch.reaches_outside:
        return shlex.join(["git", "-C", from_root("", prefix).rstrip("/"), "apply", prefix + path])
    return f"git apply {path}"


def create(root: Path) -> Session:
    """Create the folder of a new session. Ids sort by time, and no two sessions get the same."""
    home = root / FOLDER
    home.mkdir(exist_ok=True)
    if not (home / ".gitignore").exists():
        (home / ".gitignore").write_text("*\n", encoding="ascii")
    while True:
        session = Session(root, f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3])
        (home / "sessions").mkdir(exist_ok=True)
        with suppress(FileExistsError):
            session.folder.mkdir()
            return session


def sessions_in(root: Path) -> list[Session]:
    """Return the sessions under `root`, newest first."""
    folders = (root / FOLDER / "sessions").glob("*")
    return [Session(root, f.name) for f in sorted(folders, reverse=True) if f.is_dir()]


def readable(root: Path) -> Iterator[tuple[Session, SessionResult]]:
    """Yield each session with its result, newest first, skipping any that cannot be read."""
    for session in sessions_in(root):
        with suppress(SessionError):
            yield session, session.result()


def find_root(start: Path) -> Path:
    """Return the project root for a command that is run in `start`.

    That is the nearest folder with `.closeloop`, else the nearest with a pytest configuration file,
    else `start`. The search does not leave the git repository.
    """
    for marks in ((FOLDER,), ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")):
        for folder in (start, *start.parents):
            if any((folder / mark).exists() for mark in marks):
                return folder
            if (folder / ".git").exists():
                break
    return start


def find(root: Path, wanted: str | None) -> Session:
    """Return the one session whose id starts or ends with `wanted`, or the latest for None."""
    sessions = sessions_in(root)
    if not sessions:
        raise SessionError(f"There is no session in {root} yet. Run `pytest --closeloop` first.")
    if wanted is None:
        return sessions[0]
    matching = [s for s in sessions if s.id.startswith(wanted) or s.id.endswith(wanted)]
    if len(matching) != 1:
        problem = "matches several sessions" if matching else "matches none of the sessions"
        raise SessionError(f"{wanted!r} {problem}: {some([s.id for s in matching or sessions])}.")
    return matching[0]
