"""What earlier sessions learnt about the same failures in the same code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..core.tree import Tree
from ..patches import FileChange, Patch
from . import hunks, store
from .result import Fix, Ledger, Miss, SessionResult, Step

_SESSIONS = 30
_LESSONS = 4


def basis(tests: Iterable[str], patch: Patch, tree: Tree) -> tuple[tuple[str, str], ...]:
    paths = {nodeid.partition("::")[0] for nodeid in tests} | {c.path for c in patch.changes}
    return tuple((path, hunks.digest_of(tree.read(path)) or "") for path in sorted(paths))


@dataclass(frozen=True)
class Memory:
    sessions: Sequence[tuple[SessionResult, Ledger]] = ()

    @classmethod
    def of(cls, root: Path) -> "Memory":
        found = []
        for session, result in islice(store.readable(root), _SESSIONS):
            with suppress(store.SessionError):
                found.append((result, session.ledger()))
        return cls(found)

    def _fixes(self, state: str) -> Iterator[tuple[Fix, Step]]:
        for result, ledger in self.sessions:
            pairs = zip(result.fixes, ledger.steps, strict=False)
            yield from ((fix, step) for fix, step in pairs if fix.state == state)

    def rejection(self, patch: Patch) -> Fix | None:
        fixes = self._fixes("rejected")
        return next((fix for fix, step in fixes if step.fingerprint == patch.fingerprint), None)

    def lessons(self, tests: Sequence[str], tree: Tree) -> list[str]:
        rejected = [
            f"{fix.diff}The user rejected this. {fix.reason}".strip()
            for fix, step in self._fixes("rejected")
            if not set(tests).isdisjoint(fix.tests) and _is_based_on(step, tree)
        ]
        misses = [miss for _, ledger in self.sessions for miss in reversed(ledger.misses)]
        failed = [miss.lesson for miss in misses if _still_holds(miss, tests, tree)]
        return list(dict.fromkeys(rejected + failed))[:_LESSONS]

    def saved_fixes(self, tests: Sequence[str], tree: Tree) -> Iterator[tuple[Fix, Patch]]:
        """Fixes for these tests that an earlier session verified and nobody applied."""
        for fix, step in self._fixes("offered"):
            if not set(tests).isdisjoint(fix.tests) and _is_based_on(step, tree):
                with suppress(hunks.Conflict, UnicodeError):
                    patch = Patch(tuple(_change(edit, tree) for edit in step.forward))
                    if not self.rejection(patch):
                        yield fix, patch

    def held_patches(self, tests: Sequence[str], tree: Tree) -> Iterator[tuple[str, Patch]]:
        """Those that an earlier session kept unrun and that still fit, with their explanations."""
        for held in (held for _, ledger in self.sessions for held in ledger.held):
            with suppress(hunks.Conflict, UnicodeError):
                if not set(tests).isdisjoint(held.tests):
                    changes = (_change(edit, tree) for edit in held.step.forward)
                    yield held.explanation, Patch(tuple(changes))


def _change(edit: hunks.FileEdit, tree: Tree) -> FileChange:
    before = tree.read(edit.path)
    after = hunks.apply(edit, before)
    return FileChange(edit.path, before, after or b"", after is None, edit.moved_from, edit.mode)


def _is_based_on(step: Step, tree: Tree) -> bool:
    return all(hunks.digest_of(tree.read(edit.path)) == edit.before for edit in step.forward)


def _still_holds(miss: Miss, tests: Sequence[str], tree: Tree) -> bool:
    unchanged = all((hunks.digest_of(tree.read(file[0])) or "") == file[-1] for file in miss.files)
    return unchanged and not set(tests).isdisjoint(miss.tests)
