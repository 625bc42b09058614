"""Writes a session's fixes to the user's files, or takes them back, changing all files or none.

A fix is identified by its number: its index in `SessionResult.fixes` and in `Ledger.steps`.
"""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace

from . import hunks, transaction
from .files import read_or_none
from .hunks import Conflict, FileEdit
from .result import FixState, SessionResult, Step
from .store import Session, SessionError, as_json


def checked_steps(session: Session, result: SessionResult) -> tuple[Step, ...]:
    """Return the edits of each fix. Raise SessionError if the session cannot be applied."""
    if session.is_running:  # Its next save would erase the record of an apply.
        raise SessionError(f"Session {session.id} is still running. Wait for it, or stop it.")
    if not result.fixes:
        raise SessionError(f"Session {session.id} has no patch: {result.message}")
    steps = session.ledger().steps
    if len(steps) != len(result.fixes):
        raise SessionError(f"Session {session.id} is damaged: its ledger does not list its fixes.")
    return steps


def is_untouched(session: Session) -> bool:
    """Return whether the files that the patch changes are still those that it was made for."""
    edits = [edit for step in session.ledger().steps for edit in step.forward]
    original_digests = {edit.path: edit.before for edit in reversed(edits)}
    return all(
        _current_digest(session, path) == before for path, before in original_digests.items()
    )


def files_matching_patch(session: Session) -> dict[str, bool]:
    """Return, for each patched file, whether it now holds exactly what the whole patch gives."""
    patched_digests = {
        edit.path: edit.after for step in session.ledger().steps for edit in step.forward
    }
    return {
        path: _current_digest(session, path) == after for path, after in patched_digests.items()
    }


def _current_digest(session: Session, path: str) -> str | None:
    return hunks.digest_of(read_or_none(session.root / path))


def apply(
    session: Session,
    chosen: Collection[int] | None = None,
    *,
    only_untouched: bool = False,
    with_tests: bool = False,
) -> SessionResult:
    """Write fixes that are on offer to the user's files, and return the updated result.

    `chosen` holds the numbers of the fixes; None means all. With `only_untouched`, refuse if a file
    has changed since the patch was made, even where the patch would still fit. `with_tests` adds
    the challenge tests that pass, even if the fixes are already applied.
    """
    with transaction.exclusive(session.root):
        result = session.result()
        steps = checked_steps(session, result)
        if only_untouched and not is_untouched(session):
            raise SessionError("a file that the patch changes was saved while the loop ran.")
        numbers = [n for n in _fixes_in_state(result, "offered") if chosen is None or n in chosen]
        tests = _step_of_new_tests(session, result) if with_tests else None
        if not numbers and not tests:
            states = " or ".join(sorted({fix.state for fix in result.fixes}))
            raise SessionError(f"Every fix of session {session.id} is already {states}.")
        edits = [edit for n in numbers for edit in steps[n].forward]
        if tests:
            edits, result = [*edits, *tests.forward], replace(result, new_tests_applied=True)
        return _commit_edits(session, "apply", _with_state(result, numbers, "applied"), edits)


def _step_of_new_tests(session: Session, result: SessionResult) -> Step | None:
    """Return the edits that add the new tests, or None if they are already made."""
    if not (step := session.ledger().new_tests):
        raise SessionError(f"Session {session.id} has no new tests. Leave out --tests.")
    if _fixes_in_state(result, "rejected"):
        raise SessionError("The new tests need all the fixes, and you rejected one.")
    return None if result.new_tests_applied else step


def revert(session: Session) -> SessionResult:
    """Take the applied tests and fixes back, and return the result with them on offer again."""
    with transaction.exclusive(session.root):
        result = session.result()
        steps = checked_steps(session, result)
        numbers = _fixes_in_state(result, "applied")
        if not numbers:
            raise SessionError(
                f"Session {session.id} is not applied, so there is nothing to revert."
            )
        edits = [edit for n in reversed(numbers) for edit in steps[n].backward]
        if result.new_tests_applied and (tests := session.ledger().new_tests):
            edits, result = [*tests.backward, *edits], replace(result, new_tests_applied=False)
        return _commit_edits(session, "revert", _with_state(result, numbers, "offered"), edits)


def reject(session: Session, number: int, reason: str) -> SessionResult:
    """Record that the user rejected a fix, so that later sessions do not offer it again."""
    with transaction.exclusive(session.root):
        result = _with_state(session.result(), [number], "rejected", reason)
        return _commit_edits(session, "review", result, ())


def _fixes_in_state(result: SessionResult, state: FixState) -> list[int]:
    return [number for number, fix in enumerate(result.fixes) if fix.state == state]


def _with_state(
    result: SessionResult, numbers: Collection[int], state: FixState, reason: str = ""
) -> SessionResult:
    """Return the result with the fixes of these numbers in the given state."""
    fixes = tuple(
        replace(fix, state=state, reason=reason) if number in numbers else fix
        for number, fix in enumerate(result.fixes)
    )
    return replace(result, fixes=fixes, applied=any(fix.state == "applied" for fix in fixes))


def _commit_edits(
    session: Session, action: str, result: SessionResult, edits: Iterable[FileEdit]
) -> SessionResult:
    """Make the edits and save `result` in one transaction, so that the two always agree."""
    contents: dict[str, bytes | None] = {}
    modes: dict[str, int] = {}
    try:
        for edit in edits:
            path = transaction.resolve_in_project(session.root, edit.path)
            if path.exists() and not os.access(path, os.W_OK):
                raise Conflict(f"{edit.path} is read-only")
            current = contents[edit.path] if edit.path in contents else read_or_none(path)
            contents[edit.path] = hunks.apply(edit, current)
            modes |= {} if edit.mode is None else {edit.path: edit.mode}
        result_path = (session.folder / "session.json").relative_to(session.root).as_posix()
        transaction.commit(session, action, contents | {result_path: as_json(result)}, modes)
    except Conflict as conflict:
        raise SessionError(f"Conflict: {conflict}. No file was changed.") from None
    except (OSError, UnicodeError) as error:
        raise SessionError(f"Cannot write the files: {error}. No file was changed.") from None
    return result
