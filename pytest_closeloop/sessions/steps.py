"""Converts between a patch and a Step, which can be saved and applied to changed files."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ..core.tree import Tree
from ..patches import FileChange, Patch
from . import hunks
from .result import Step


def step_of(patch: Patch) -> Step:
    """Return the edits that apply a patch, and those that revert it."""
    forward = tuple(
        replace(hunks.record(c.path, c.before, c.content, c.mode), moved_from=c.moved_from)
        for c in patch.changes
    )
    backward = tuple(hunks.record(c.path, c.content, c.before, c.mode) for c in patch.changes)
    return Step(forward, backward, patch.fingerprint)


def patch_on(tree: Tree, step: Step) -> Patch | None:
    """Return the step as a patch for `tree`, or None if it no longer fits or is already made."""
    with suppress(hunks.Conflict, UnicodeError):
        changes = tuple(_file_change(edit, tree) for edit in step.forward)
        if any(change.before != change.content for change in changes):
            return Patch(changes)
    return None


def merge_patches(patches: Iterable[Patch], base: Tree) -> Patch:
    """Merge patches into one for `base`, leaving out any that clashes with those before it."""
    tree = base
    for patch in patches:
        tree = tree.after(patch_on(tree, step_of(patch)) or Patch())
    return tree.since(base)


def _file_change(edit: hunks.FileEdit, tree: Tree) -> FileChange:
    before = tree.read(edit.path)
    after = hunks.apply(edit, before)
    return FileChange(edit.path, before, after or b"", after is None, edit.moved_from, edit.mode)
