"""A patch as exact edits, which can be saved, and made again on files that have since changed."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ..core.tree import Tree
from ..patches import FileChange, Patch
from . import hunks
from .result import Step


def step_of(patch: Patch) -> Step:
    forward = tuple(
        replace(hunks.record(c.path, c.before, c.content, c.mode), moved_from=c.moved_from)
        for c in patch.changes
    )
    backward = tuple(hunks.record(c.path, c.content, c.before, c.mode) for c in patch.changes)
    return Step(forward, backward, patch.fingerprint)


def patch_on(tree: Tree, step: Step) -> Patch | None:
    """None if the edits no longer fit, or are already made."""
    with suppress(hunks.Conflict, UnicodeError):
        changes = tuple(_change(edit, tree) for edit in step.forward)
        if any(change.before != change.content for change in changes):
            return Patch(changes)
    return None


def combined(patches: Iterable[Patch], base: Tree) -> Patch:
    """One patch for several. One that clashes with those before it is left out."""
    tree = base
    for patch in patches:
        tree = tree.after(patch_on(tree, step_of(patch)) or Patch())
    return tree.since(base)


def _change(edit: hunks.FileEdit, tree: Tree) -> FileChange:
    before = tree.read(edit.path)
    after = hunks.apply(edit, before)
    return FileChange(edit.path, before, after or b"", after is None, edit.moved_from, edit.mode)
