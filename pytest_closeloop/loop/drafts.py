"""A draft: edits that are kept on top of the verified state while no test has yet been won."""

from dataclasses import dataclass

from ..core.tree import Tree
from ..patches import Patch
from ..sessions.steps import patch_on, step_of
from ..verify.state import SuiteState


@dataclass(frozen=True)
class Draft:
    base: Tree
    tree: Tree
    last_run: SuiteState  # Of an earlier step or of the base, if the latest edits have not run.
    author: str
    explanations: tuple[str, ...]
    is_inherited: bool = False  # From another base or session, so it runs before it is built on.

    @property
    def has_run(self) -> bool:
        return self.last_run.tree is self.tree

    def patch_for(self, tree: Tree) -> Patch | None:
        """Its edits on another base; None if they do not fit there."""
        return patch_on(tree, step_of(self.tree.since(self.base)))

    def moved_to(self, base: SuiteState) -> "Draft | None":
        patch = self.patch_for(base.tree)
        return inherited(patch, base, self.author, *self.explanations) if patch else None


def inherited(patch: Patch, base: SuiteState, author: str, *explanations: str) -> Draft:
    return Draft(base.tree, base.tree.after(patch), base, author, explanations, is_inherited=True)


@dataclass(frozen=True)
class Advice:
    """An edit of frozen files, which a model gave as it gave up."""

    tests: tuple[str, ...]
    reason: str
    patch: Patch
    finding: str  # What one run of it showed.
