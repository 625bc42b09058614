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
    """An Intent is the content of `intent.json`: a change under way, and the edits that undo it."""

    action: str  # "apply", "revert" or "review"
    session: str
    undo: tuple[FileEdit, ...]


@dataclass(frozen=True)
class Recovery:
    """A Recovery reports that an interrupted change was undone."""

    intent: Intent
    conflicts: tuple[str, ...]  # Files left alone, because their changed lines were edited again.

    @property
    def message(self) -> str:
        text = f"An interrupted {self.intent.action} of session {self.intent.session} was undone"
        if self.conflicts:
            return f"{text}, except in {some(self.conflicts)}: check your later edits there."
        return f"{text}: your files are as they were before it."


@contextmanager
def exclusive(root: Path) -> Iterator[Recovery | None]:
    """Lock the project, undo any interrupted change, and yield that recovery or None.

    Hold this from reading the files until they are written, or two applies could lose a patch.
    """
    with lock.hold(root / FOLDER):
        yield _undo_interrupted(root)


def recover(root: Path) -> Recovery | None:
    """Undo a change that was interrupted, if there is one, and return what was done."""
    if not _intent_path(root).exists():
        return None
    with exclusive(root) as recovery:
        return recovery


def commit(
    session: Session, action: str, contents: Mapping[str, bytes | None], modes: Mapping[str, int]
) -> None:
    """Write all the files or none. The caller must hold `exclusive`.

    `contents` is keyed by paths from the root, and None removes a file. `modes` gives the
    permissions of files that do not exist yet.
    """
    root = session.root
    undo = (
        hunks.record(name, data, read_or_none(root / name), _permissions(root / name))
        for name, data in contents.items()
    )
    write_all({_intent_path(root): as_json(Intent(action, session.id, tuple(undo)))})
    try:
        _write_files(root, contents, modes)
    except OSError:
        _undo_interrupted(root)
        raise
    _intent_path(root).unlink()


def _undo_interrupted(root: Path) -> Recovery | None:
    """Restore the files that `intent.json` lists, keeping later edits, and then remove it."""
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
            path = resolve_in_project(root, edit.path)
            now = read_or_none(path)
            if (restored := hunks.apply(edit, now)) != now:
                contents[edit.path] = restored
        except Conflict:
            # If its new content is still staged, the file was never replaced: nothing to undo.
            if not staging_path((root / edit.path).resolve()).exists():
                conflicts.append(edit.path)
    _write_files(root, contents, {e.path: e.mode for e in intent.undo if e.mode is not None})
    for path in ((root / edit.path).resolve() for edit in intent.undo):
        with suppress(OSError):
            staging_path(path).unlink()
            _remove_leftovers(path, root)
    record.unlink()
    return Recovery(intent, tuple(conflicts))


def resolve_in_project(root: Path, name: str) -> Path:
    """Resolve a path from the root, or raise Conflict if it leads outside the repository.

    `.closeloop` is allowed too, wherever it resolves to.
    """
    path = (root / name).resolve()
    if not any(path.is_relative_to(top) for top in (top_of(root), (root / FOLDER).resolve())):
        raise Conflict(f"{name} leads outside the project")
    return path


def _permissions(path: Path) -> int | None:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else None


def _write_files(
    root: Path, contents: Mapping[str, bytes | None], modes: Mapping[str, int]
) -> None:
    files = {resolve_in_project(root, name): data for name, data in contents.items()}
    write_all(
        files,
        {resolve_in_project(root, name): modes[name] for name in modes.keys() & contents.keys()},
    )
    for path in files:
        _remove_leftovers(path, root)


def _remove_leftovers(path: Path, root: Path) -> None:
    """Remove a written file's stale bytecode and, if the file is gone, the folders left empty.

    Both would change imports: an empty folder still imports as a namespace package.
    """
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
