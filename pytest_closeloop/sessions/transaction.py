"""Changes several of the user's files as one, even if the process is killed halfway.

Before the first file is touched, `.closeloop/intent.json` records how to undo each. It is
removed after the last. Whoever finds it there, with the project's lock free, undoes the change.
"""

import json
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..core import bytecode
from ..core.repository import top_of
from ..core.serialization import revive
from ..core.text import some
from . import hunks, lock
from .files import read_or_none, staging_path, write_all
from .hunks import Conflict, FileEdit
from .store import FOLDER, Session, SessionError, as_json


@dataclass(frozen=True)
class Intent:
    action: str  # "apply", "revert" or "review"
    session: str
    undo: tuple[FileEdit, ...]


@dataclass(frozen=True)
class Recovery:
    intent: Intent
    conflicts: tuple[str, ...]  # Files whose changed lines were edited again since.

    @property
    def message(self) -> str:
        text = f"An interrupted {self.intent.action} of session {self.intent.session} was undone"
        if self.conflicts:
            return f"{text}, except in {some(self.conflicts)}: check your later edits there."
        return f"{text}: your files are as they were before it."


@contextmanager
def exclusive(root: Path) -> Iterator[Recovery | None]:
    """Hold this from reading the files until they are written."""
    with lock.hold(root / FOLDER):
        yield _undo_interrupted(root)


def recover(root: Path) -> Recovery | None:
    if not _intent_path(root).exists():
        return None
    with exclusive(root) as recovery:
        return recovery


def commit(
    session: Session, action: str, contents: Mapping[str, bytes | None], modes: Mapping[str, int]
) -> None:
    """Write files, given by their paths from the root. None removes one.

    `modes` are for those that do not exist yet.
    """
    root = session.root
    undo = (
        hunks.record(name, data, read_or_none(root / name), _mode(root / name))
        for name, data in contents.items()
    )
    write_all({_intent_path(root): as_json(Intent(action, session.id, tuple(undo)))})
    try:
        _write(root, contents, modes)
    except OSError:
        _undo_interrupted(root)
        raise
    _intent_path(root).unlink()


def _undo_interrupted(root: Path) -> Recovery | None:
    record = _intent_path(root)
    if not record.exists():
        return None
    try:
        intent = revive(Intent, json.loads(record.read_bytes()))
    except (ValueError, TypeError) as error:
        raise SessionError(
            f"{record} is damaged: {error}. Check your files, and remove it."
        ) from None
    contents, conflicts = {}, []
    for edit in intent.undo:
        try:
            path = inside(root, edit.path)
            now = read_or_none(path)
            if (restored := hunks.apply(edit, now)) != now:
                contents[edit.path] = restored
        except Conflict:
            if not staging_path((root / edit.path).resolve()).exists():  # Else it is unwritten.
                conflicts.append(edit.path)
    _write(root, contents, {e.path: e.mode for e in intent.undo if e.mode is not None})
    for path in ((root / edit.path).resolve() for edit in intent.undo):
        with suppress(OSError):
            staging_path(path).unlink()
            _tidy(path, root)
    record.unlink()
    return Recovery(intent, tuple(conflicts))


def inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not any(path.is_relative_to(top) for top in (top_of(root), (root / FOLDER).resolve())):
        raise Conflict(f"{name} leads outside the project")
    return path


def _mode(path: Path) -> int | None:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else None


def _write(root: Path, contents: Mapping[str, bytes | None], modes: Mapping[str, int]) -> None:
    files = {inside(root, name): data for name, data in contents.items()}
    write_all(files, {inside(root, name): modes[name] for name in modes.keys() & contents.keys()})
    for path in files:
        _tidy(path, root)


def _tidy(path: Path, root: Path) -> None:
    """Removes what would outlive a write and change imports: bytecode, and empty folders."""
    with suppress(OSError):
        bytecode.drop(path)
    if path.exists():
        return
    with suppress(OSError):
        (path.parent / "__pycache__").rmdir()
    with suppress(OSError):
        for folder in path.parents:
            if folder == root.resolve():
                break
            folder.rmdir()


def _intent_path(root: Path) -> Path:
    return root / FOLDER / "intent.json"
