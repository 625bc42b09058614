"""Defines the two kinds of edit that are saved though they are no fix: drafts and advice."""

from dataclasses import dataclass

from ..core.tree import Tree
from ..patches import Patch
from ..sessions.steps import patch_on, step_of
from ..verify.state import SuiteState


@dataclass(frozen=True)
class Draft:
    """A Draft holds edits on top of the base that make no test pass yet, as halfway in a rename."""

    base: Tree
    tree: Tree
    last_seen: SuiteState  # This is the latest step that has run, or else the base.
    author: str
    explanations: tuple[str, ...]
    is_inherited: bool = False  # It stems from another base or session, and must run first.

    @property
    def has_run(self) -> bool:
        """Say whether the tests have run with the latest edits."""
        return self.last_seen.tree.revision == self.tree.revision

    @property
    def explanation(self) -> str:
        return " ".join(self.explanations)

    def extend(self, patch: Patch, author: str, explanation: str) -> "Draft":
        """Return the draft with one more step, which has not run yet."""
        explanations = tuple(dict.fromkeys(filter(None, (*self.explanations, explanation))))
        return Draft(self.base, self.tree.after(patch), self.last_seen, author, explanations)

    def patch_for(self, tree: Tree) -> Patch | None:
        """Return the draft's edits as a patch on another tree, or None if they do not fit."""
        return patch_on(tree, step_of(self.tree.since(self.base)))

    def moved_to(self, base: SuiteState) -> "Draft | None":
        """Return the draft on a new base, or None if its edits do not fit there."""
        patch = self.patch_for(base.tree)
        return inherit_draft(patch, base, self.author, *self.explanations) if patch else None


def inherit_draft(patch: Patch, base: SuiteState, author: str, *explanations: str) -> Draft:
    return Draft(base.tree, base.tree.after(patch), base, author, explanations, is_inherited=True)


@dataclass(frozen=True)
class Advice:
    """Advice is an edit of frozen files, which a model suggested as it gave up."""

    tests: tuple[str, ...]
    reason: str
    patch: Patch
    finding: str  # This says what one run of it showed.
