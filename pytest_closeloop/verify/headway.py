"""Notices a test that still fails but has got further, as to the next import error."""

import re
from collections.abc import Mapping

from ..core.tree import Tree
from ..records import Failure, collectors_of
from .state import SuiteState

_PHASES = ("collect", "setup", "call", "teardown")


def find_further_failures(
    before: SuiteState, tree: Tree, failures: Mapping[str, Failure]
) -> list[str]:
    """Return the tests whose `failures` on `tree` lie beyond where they stopped before."""
    changes = _Changes(before.tree, tree)
    uncollected = {n for n, failure in before.failures.items() if failure.phase == "collect"}

    def is_further(now: Failure) -> bool:
        if then := before.failures.get(now.nodeid):
            return not changes.raised(now) and _is_beyond(now, then, changes)
        was_hidden = not uncollected.isdisjoint(collectors_of(now.nodeid))
        return was_hidden and not (now.phase == "collect" and changes.raised(now))

    return [n for n, failure in failures.items() if n not in before.aside and is_further(failure)]


def only_hides_errors(before: SuiteState, after: SuiteState) -> bool:
    """Say whether each test that got further has merely traded an error for a wrong result."""
    pairs = [(before.failures.get(nodeid), after.failures[nodeid]) for nodeid in after.moved]
    return all(
        then and then.phase == now.phase and _is_a_wrong_result(now) > _is_a_wrong_result(then)
        for then, now in pairs
    )


class _Changes:
    def __init__(self, old: Tree, new: Tree) -> None:
        self._by_path = {change.path: change for change in new.since(old).edited}

    def raised(self, failure: Failure) -> bool:
        """Say whether the error arose in a line that the edit wrote, which is no progress."""
        last = failure.frames[-1] if failure.frames else None
        change = self._by_path.get(last.path) if last else None
        return bool(last and change and last.line in change.added_lines)

    def lines_for(self, path: str, line: int) -> tuple[int, int]:
        """Return the first and the last of the lines that now stand for an old one."""
        change = self._by_path.get(path)
        return change.lines_now(line) if change else (line, line)


def _is_beyond(now: Failure, then: Failure, changes: _Changes) -> bool:
    if now.phase != then.phase:
        return _PHASES.index(now.phase) > _PHASES.index(then.phase)
    if now.strikes_anywhere and then.strikes_anywhere:
        return False
    # From the test inwards, the first frame that stands at another line decides.
    for new, old in zip(now.frames, then.frames, strict=False):
        if (new.path, new.function) != (old.path, old.function):
            break
        first, last = changes.lines_for(old.path, old.line)
        if not first <= new.line <= last:
            return new.line > last
    # At the same line, an error that gave way to another is cured. A wrong value is still wrong.
    return not _is_a_wrong_result(then) and _gist(now) != _gist(then)


def _is_a_wrong_result(failure: Failure) -> bool:
    return "AssertionError" in failure.lineage or failure.exception in ("Failed", "DocTestFailure")


def _gist(failure: Failure) -> str:
    """Return the error without the addresses and numbers that differ from run to run."""
    return re.sub(r"0x[0-9a-f]+|\d+", "", f"{failure.exception} {failure.message[:300]}")
