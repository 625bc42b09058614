"""Turns a proposal into a checked patch, whole or not at all."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.redact import PLACEHOLDER, Redactor
from ..core.tree import Tree
from ..patches import FileChange, Patch
from ..records import Proposal
from .elision import refuse_elision
from .files import Files
from .pieces import syntax_problem
from .splicing import EditError

_MOST_NOTES = 12


@dataclass(frozen=True)
class Edited:
    """Edited is the result of `make_patch`: the patch, and notes on how it was made."""

    patch: Patch
    notes: tuple[str, ...]  # For the model: what was not done just as its reply had it.


def make_patch(
    proposal: Proposal,
    tree: Tree,
    redactor: Redactor,
    is_test_module: Callable[[str], bool],
    *,
    ends_a_draft: bool = False,
) -> Edited:
    """Apply a proposal's edits to the tree, and return the patch with notes for the model.

    Raise EditError if an edit cannot be made, or the result is damaged or means the same as before.
    The steps of a draft are excused from the last rule: one with more to follow may change only
    comments or layout, and the final one (`ends_a_draft`) may change nothing.

    Changes that only add tests are dropped, unless the proposal has no others.
    """
    files = Files(tree, redactor, proposal, restores_marks=True)
    patch = files.edited().since(tree)
    # If restoring the typographic marks undid the whole edit, replacing them was its purpose.
    if not patch.changes and files.has_restored_marks:
        files = Files(tree, redactor, proposal, restores_marks=False)
        patch = files.edited().since(tree)
    changes = patch.changes
    fixes = tuple(c for c in changes if not (is_test_module(c.path) and _only_adds_tests(c)))
    for change in Patch(fixes).edited:
        _check(change)
    notes = tuple(files.notes)[:_MOST_NOTES]
    is_a_step = bool(changes) if proposal.more else ends_a_draft
    if not is_a_step and all(map(_means_the_same, changes)):
        raise EditError(" ".join(["That leaves the code as it is.", *notes]))
    return Edited(Patch(fixes or changes), notes)


def _means_the_same(change: FileChange) -> bool:
    """Tell whether a change alters only the comments and layout of an existing file."""
    return None not in (change.before, change.content) and change.old.meaning == change.new.meaning


def _only_adds_tests(change: FileChange) -> bool:
    """Tell whether a change adds test functions, and neither alters a function nor removes a line.

    Tests that a model invents beside its fix are dropped, not held against it.
    """
    had = {definition.name for definition in change.old.definitions}
    new = [d for d in change.touched if d.kind == "function"]
    removes = any(a != b for a, b, _, _ in change.spans if any(change.old.lines[a:b]))
    are_tests = all(d.name not in had and d.short_name.startswith("test") for d in new)
    return bool(new) and are_tests and not removes and not change.moved_from


def _check(change: FileChange) -> None:
    """Raise EditError if the new file has a secret's placeholder, elided code or a syntax error."""
    for placeholder in set(PLACEHOLDER.findall(change.new.text)):
        if placeholder not in change.old.text:
            raise EditError(f"{placeholder} stands for a secret and cannot go into {change.path}.")
    refuse_elision(change)
    if change.new.is_python:
        try:
            compile(change.after, change.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise EditError(f"{change.path} would not compile: {syntax_problem(error)}") from None
