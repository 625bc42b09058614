"""Looks up what earlier sessions learnt about the same failures in the same code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..core.ids import file_of
from ..core.tree import Tree
from ..patches import Patch
from . import hunks, store
from .result import Fix, Held, Ledger, Miss, SavedChallenge, SessionResult, Step
from .steps import patch_on

_MAX_SESSIONS = 30
_MAX_LESSONS = 4


def file_digests(tests: Iterable[str], patch: Patch, tree: Tree) -> tuple[tuple[str, str], ...]:
    """Return the path and digest of each file that a miss or a draft depends on.

    These are the tests' own files and those that the patch changes. A missing file's digest is "".
    """
    paths = {file_of(nodeid) for nodeid in tests} | {c.path for c in patch.changes}
    return tuple((path, hunks.digest_of(tree.read(path)) or "") for path in sorted(paths))


@dataclass(frozen=True)
class Memory:
    """A Memory holds the results and ledgers of the project's latest sessions, newest first."""

    sessions: Sequence[tuple[SessionResult, Ledger]] = ()

    @classmethod
    def of(cls, root: Path) -> "Memory":
        """Load the latest sessions under `root`, skipping any that cannot be read."""
        found = []
        for session, result in islice(store.readable(root), _MAX_SESSIONS):
            with suppress(store.SessionError):
                found.append((result, session.ledger()))
        return cls(found)

    def _fixes_in_state(self, state: str) -> Iterator[tuple[Fix, Step]]:
        for result, ledger in self.sessions:
            pairs = zip(result.fixes, ledger.steps, strict=False)
            yield from ((fix, step) for fix, step in pairs if fix.state == state)

    def rejection(self, patch: Patch) -> Fix | None:
        """Return the rejected fix, if any, that equals `patch` apart from comments and layout."""
        fixes = self._fixes_in_state("rejected")
        return next((fix for fix, step in fixes if step.fingerprint == patch.fingerprint), None)

    def lessons(self, tests: Sequence[str], tree: Tree) -> list[str]:
        """Return texts that tell a model which edits were rejected or failed for these tests.

        Rejections come first. A lesson is left out once the files that it depends on have changed.
        """
        rejected = [
            f"{fix.diff}The user rejected this. {fix.reason}".strip()
            for fix, step in self._fixes_in_state("rejected")
            if not set(tests).isdisjoint(fix.tests) and _is_based_on(step, tree)
        ]
        misses = [miss for _, ledger in self.sessions for miss in reversed(ledger.misses)]
        failed = [miss.lesson for miss in misses if _still_applies(miss, tests, tree)]
        return list(dict.fromkeys(rejected + failed))[:_MAX_LESSONS]

    def saved_fixes(self, tests: Sequence[str], tree: Tree) -> Iterator[tuple[Fix, Patch]]:
        """Yield fixes for these tests that an earlier session verified and nobody applied."""
        for fix, step in self._fixes_in_state("offered"):
            if not set(tests).isdisjoint(fix.tests) and _is_based_on(step, tree):
                patch = patch_on(tree, step)
                if patch and not self.rejection(patch):
                    yield fix, patch

    def challenge(self, tests: Sequence[str]) -> SavedChallenge | None:
        """Return the latest challenge tests that were written about any of these tests."""
        saved = (one for _, ledger in self.sessions for one in ledger.challenges)
        return next((one for one in saved if not set(tests).isdisjoint(one.tests)), None)

    def held_patches(self, tests: Sequence[str], tree: Tree) -> Iterator[tuple[str, Patch]]:
        """Yield the explanation and patch of each edit that awaits permission and still fits.

        The guard kept these from running because of a hazard that the user had not allowed.
        """
        for held in (held for _, ledger in self.sessions for held in ledger.held):
            if not set(tests).isdisjoint(held.tests) and (patch := patch_on(tree, held.step)):
                yield held.explanation, patch

    def draft(self, tests: Sequence[str], tree: Tree) -> tuple[str, Patch] | None:
        """Return the explanation and patch of a saved draft for these tests, if it still applies.

        Sessions older than the last one that asked a model about these tests are not searched.
        """
        for result, ledger in self.sessions:
            for draft in ledger.drafts:
                if _still_applies(draft, tests, tree) and (patch := patch_on(tree, draft.step)):
                    return draft.explanation, patch
            if result.iterations and not set(tests).isdisjoint((*result.fixed, *result.remaining)):
                break  # That session has finished or dropped any older draft.
        return None


def _is_based_on(step: Step, tree: Tree) -> bool:
    """Return whether each file that the step edits is exactly as it was before the step."""
    return all(hunks.digest_of(tree.read(edit.path)) == edit.before for edit in step.forward)


def _still_applies(record: Miss | Held, tests: Sequence[str], tree: Tree) -> bool:
    """Return whether a record concerns any of these tests, and its files are unchanged."""
    is_unchanged = (
        (hunks.digest_of(tree.read(file[0])) or "") == file[-1] for file in record.files
    )
    return not set(tests).isdisjoint(record.tests) and all(is_unchanged)
