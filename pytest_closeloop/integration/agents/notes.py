"""Remembers, between the events of one conversation, how its project stood.

A note lies in the user's temporary folder, so neither git nor the project is written to. It holds
a commit and the files that differed from it, which together are the working tree at that time.
"""

import base64
import getpass
import json
import os
import stat
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...core.repository import from_root, prefix_of, top_of
from ...core.serialization import revive
from ...core.tree import LINK, Blob
from ...patches import digest
from ...runs import git
from ...runs.changes.change import Change, read_blob
from ...runs.changes.from_git import Base, find_base, read_change
from ...runs.scratch.inventory import is_private
from ...sessions.files import write_all

_KEPT_SECONDS = 7 * 24 * 3600
_LARGEST_FILE = 5_000_000


@dataclass(frozen=True)
class SavedFile:
    content: str  # It is in base 64.
    mode: int


@dataclass(frozen=True)
class TurnStart:
    """A TurnStart holds how the working tree differed from the note's commit at the prompt."""

    files: Mapping[str, SavedFile | None] = field(default_factory=dict)  # From the top.
    unsaved: tuple[str, ...] = ()  # These are key files or very large, and count as unchanged.
    checkouts: tuple[str, ...] = ()  # The repository had these other worktrees.
    obstacle: str = ""  # This says why the working tree could not be noted.


@dataclass(frozen=True)
class Note:
    """A Note is what the hook keeps of one conversation."""

    folder: str = ""  # The conversation began here, wherever the agent has moved since.
    commit: str = ""  # This is the base. It is empty in a repository that had no commit.
    seconds: float = 0.0  # The agent waits this long for the hook.
    turn: TurnStart | None = None  # It is None if only the Stop hook is set up.
    refusals: tuple[str, ...] = ()  # Each is a digest of one refusal's reasons in this turn.
    sent_back: str = ""  # This is the latest message to the agent.
    accepted: str = ""  # This is a digest of the last change that was found sound or doubtful.


def load(conversation: str) -> Note:
    with suppress(OSError, ValueError, TypeError):
        return revive(Note, json.loads(_file_for(conversation).read_bytes()))
    return Note()


def save(conversation: str, note: Note) -> None:
    """Save a conversation's note, and remove those that have not been used for a week."""
    file = _file_for(conversation)
    write_all({file: json.dumps(asdict(note)).encode()})
    for other in file.parent.iterdir():
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                other.unlink()


def _file_for(conversation: str) -> Path:
    folder = Path(tempfile.gettempdir(), f"closeloop_hooks_{getpass.getuser()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder / f"{digest(ascii(conversation).encode())}.json"


def note_turn(folder: Path, seconds: float) -> Note:
    """Return a note of the working tree as it is now."""
    top = top_of(folder)
    change = read_change(top, find_base(top, "HEAD"))
    blobs = {path: change.new[path] for path in change.paths}
    unsaved = [p for p, b in blobs.items() if b and (is_private(p) or len(b.data) > _LARGEST_FILE)]
    files = {
        path: SavedFile(base64.b64encode(blob.data).decode(), _mode_of(top / path))
        if blob
        else None
        for path, blob in blobs.items()
        if path not in unsaved
    }
    checkouts = tuple(map(str, git.other_checkouts(top)))
    turn = TurnStart(files, (*unsaved, *change.unrestorable), checkouts)
    return Note(str(folder), change.commit, seconds, turn)


def change_since(note: Note, turn: TurnStart, root: Path) -> Change:
    """Return what has changed since a turn began, committed or not. Paths start at `root`."""
    top, prefix = top_of(root), prefix_of(root)
    change = read_change(root, Base(note.commit, "the working tree at your prompt"))
    old, new = dict(change.old), dict(change.new)
    for path, saved in turn.files.items():
        new[from_root(path, prefix)] = now = read_blob(top, path)
        # As in any change, a mode is given only where it is not that of the user's file.
        is_alike = saved and now and saved.mode == _mode_of(top / path) != LINK
        mode = saved.mode if saved and not is_alike else None
        old[from_root(path, prefix)] = (
            Blob(base64.b64decode(saved.content), mode) if saved else None
        )
    unsaved = {from_root(path, prefix) for path in turn.unsaved}
    old |= {path: new[path] for path in unsaved if path in new}
    unrestorable = tuple(path for path in change.unrestorable if path not in unsaved)
    return replace(change, old=old, new=new, unrestorable=unrestorable)


def _mode_of(file: Path) -> int:
    return LINK if file.is_symlink() else stat.S_IMODE(file.stat().st_mode)
