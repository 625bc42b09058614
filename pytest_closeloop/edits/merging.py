"""Merges the pieces of a reply into one Python file."""

import ast
from collections.abc import Sequence

from ..core.source import Scope, Source, name_of
from ..core.text import some
from .blocks import Placed
from .engine import apply_plan
from .imports import with_imports
from .plan import Plan
from .planner import Note, plan_for, plan_to_delete
from .splicing import EditError


def merge_pieces(source: Source, items: Sequence[Placed], note: Note) -> Source:
    """Return the file with the pieces merged in, and with the imports that they need."""
    original = source
    pending = [item for item in items if not item.piece.is_import]
    # A reply may hold a class and, separately, a method of it. The method waits for the next round,
    # when the class is in the file.
    while pending:
        wholes = {item.name for item in pending if isinstance(item.piece.node, Scope)}
        ready = [item for item in pending if wholes.isdisjoint(_enclosing_scopes(item.scope))]
        pending = [item for item in pending if not wholes.isdisjoint(_enclosing_scopes(item.scope))]
        source = _apply_plan(plan_for(source, ready, note), source)
    _note_what_stays(original, items, note)
    return with_imports(source, items, note)


def delete_definition(source: Source, name: str) -> Source:
    """Return the file without the definition `name`."""
    return _apply_plan(plan_to_delete(source, name), source)


def _enclosing_scopes(scope: str) -> list[str]:
    """Return a scope and those around it: `["A", "A.f"]` for `A.f`."""
    parts = scope.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _apply_plan(plan: Plan, source: Source) -> Source:
    """Return the file with the plan carried out. Raise EditError if it no longer parses."""
    edited = apply_plan(plan, source)
    if edited.tree is None:
        raise EditError(f"{source.path} does not parse with the new code. Check its indentation.")
    return edited


def _note_what_stays(source: Source, items: Sequence[Placed], note: Note) -> None:
    """Tell the model which statements stay, if its reply looks meant to be the whole file.

    It looks so if it has three or more statements, and restates more than half of the file's
    functions and classes, and at least two.
    """
    assert source.tree
    sent = {item.piece.name or item.piece.dump for item in items}
    scopes = [node.name for node in source.tree.body if isinstance(node, Scope)]
    if len(items) > 2 and sum(name in sent for name in scopes) > max(len(scopes) / 2, 1):
        left = [
            name_of(node) or f"`{source.lines[node.lineno - 1].strip()[:60]}`"
            for node in source.tree.body
            if (name_of(node) or ast.dump(node)) not in sent
        ]
        if left:
            note(f"{source.path} keeps what your code left out: {some(left, 12)}.")
