"""Writes a session's fixes to the user's files, or takes them back. All or nothing."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import bytecode
from . import hunks
from .files import write_all
from .hunks import Conflict, FileEdit
from .result import Fix, SessionResult, Step
from .store import Session, SessionError, as_json


def steps_of(session: Session, result: SessionResult) -> tuple[Step, ...]:
    if session.is_running:  # It would save over whatever is recorded now.
        raise SessionError(f"Session {session.id} is still running. Wait for it, or stop it.")
    if not result.fixes:
        raise SessionError(f"Session {session.id} has no patch: {result.message}")
    steps = session.ledger().steps
    if len(steps) != len(result.fixes):
        raise SessionError(f"Session {session.id} is damaged: its ledger does not match it.")
    return steps


def is_untouched(session: Session) -> bool:
    """Whether the files that the patch changes are still exactly those that it was tested on."""
    edits = [edit for step in session.ledger().steps for edit in step.forward]
    first = {edit.path: edit.before for edit in reversed(edits)}
    return all(hunks.digest_of(_read(session.root / p)) == before for p, before in first.items())


def apply(session: Session, chosen: Collection[int] | None = None) -> SessionResult:
    """By default, every fix that is on offer."""
    result = session.result()
    steps = steps_of(session, result)
    offered = [n for n, fix in enumerate(result.fixes) if fix.state == "offered"]
    numbers = sorted(offered if chosen is None else chosen)
    if not numbers:
        states = " or ".join(sorted({fix.state for fix in result.fixes}))
        raise SessionError(f"Every fix of session {session.id} is already {states}.")
    fixes = [replace(f, state="applied") if n in numbers else f for n, f in enumerate(result.fixes)]
    return _write(session, result, fixes, (edit for n in numbers for edit in steps[n].forward))


def revert(session: Session) -> SessionResult:
    result = session.result()
    steps = steps_of(session, result)
    numbers = [n for n, fix in enumerate(result.fixes) if fix.state == "applied"][::-1]
    if not numbers:
        raise SessionError(f"Session {session.id} is not applied, so there is nothing to revert.")
    fixes = [replace(f, state="offered") if n in numbers else f for n, f in enumerate(result.fixes)]
    return _write(session, result, fixes, (edit for n in numbers for edit in steps[n].backward))


def reject(session: Session, number: int, reason: str) -> SessionResult:
    result = session.result()
    fixes = list(result.fixes)
    fixes[number] = replace(fixes[number], state="rejected", reason=reason)
    return _write(session, result, fixes, ())


def _write(
    session: Session, result: SessionResult, fixes: list[Fix], edits: Iterable[FileEdit]
) -> SessionResult:
    contents: dict[Path, bytes | None] = {}
    result = replace(result, fixes=tuple(fixes), applied=any(f.state == "applied" for f in fixes))
    try:
        for edit in edits:
            path = _inside(session.root, edit.path)
            contents[path] = hunks.apply(edit, contents[path] if path in contents else _read(path))
        write_all(contents | {session.folder / "session.json": as_json(result)})
    except Conflict as conflict:
        raise SessionError(f"Conflict: {conflict}. No file was changed.") from None
    except (OSError, UnicodeError) as error:
        raise SessionError(f"Cannot write: {error}. No file was changed.") from None
    for path, data in contents.items():
        _tidy(path, session.root, removed=data is None)
    return result


def _inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()):
        raise Conflict(f"{name} leads outside the project")
    if path.exists() and not os.access(path, os.W_OK):
        raise Conflict(f"{name} is read-only")
    return path


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _tidy(path: Path, root: Path, *, removed: bool) -> None:
    """Stale bytecode would hide an edit of the same size, and an empty folder still imports."""
    with suppress(OSError):
        bytecode.drop(path)
        if removed:
            (path.parent / "__pycache__").rmdir()
    with suppress(OSError):
        for folder in path.parents if removed else ():
            if folder == root.resolve():
                break
            folder.rmdir()
