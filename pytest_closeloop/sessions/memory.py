"""What earlier sessions learnt about the same failures in the same code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..core.tree import Tree
from ..patches import Patch
from . import hunks, store
from .result import Fix, Held, Ledger, Miss, SessionResult, Step
from .steps import patch_on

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
                patch = patch_on(tree, step)
                if patch and not self.rejection(patch):
                    yield fix, patch

    def held_patches(self, tests: Sequence[str], tree: Tree) -> Iterator[tuple[str, Patch]]:
        """Those that an earlier session kept unrun and that still fit, with their explanations."""
        for held in (held for _, ledger in self.sessions for held in ledger.held):
            if not set(tests).isdisjoint(held.tests) and (patch := patch_on(tree, held.step)):
                yield held.explanation, patch

    def draft(self, tests: Sequence[str], tree: Tree) -> tuple[str, Patch] | None:
        """What the last session that worked on these tests left, if the code is as it was."""
        for result, ledger in self.sessions:
            for draft in ledger.drafts:
                if _still_holds(draft, tests, tree) and (patch := patch_on(tree, draft.step)):
                    return draft.explanation, patch
            if result.iterations and not set(tests).isdisjoint((*result.fixed, *result.remaining)):
                break  # It has finished or dropped any older draft.
        return None


def _is_based_on(step: Step, tree: Tree) -> bool:
    return all(hunks.digest_of(tree.read(edit.path)) == edit.before for edit in step.forward)


def _still_holds(record: Miss | Held, tests: Sequence[str], tree: Tree) -> bool:
    is_unchanged = (
        (hunks.digest_of(tree.read(file[0])) or "") == file[-1] for file in record.files
    )
    return not set(tests).isdisjoint(record.tests) and all(is_unchanged)
