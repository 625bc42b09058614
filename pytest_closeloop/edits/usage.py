"""Tells a block's real code from the example of its use that a model puts below it."""

import ast
from collections.abc import Sequence

from ..core.source import Scope, Source, name_of
from .pieces import Piece


def examples_in(pieces: Sequence[Piece], source: Source) -> set[Piece]:
    """Return the pieces that only demonstrate the block's code, as `print(total([1, 2]))` does.

    In a block with no function or class, only assertions are examples. These never are: a name that
    the file already has, an upper-case or private name, and a `__main__` block if the file has one.
    """
    assert source.tree
    defined = {piece.name for piece in pieces if isinstance(piece.node, Scope)}
    loose = [p for p in pieces if not isinstance(p.node, Scope) and not p.is_import]
    if not defined or not loose:
        return {piece for piece in loose if isinstance(piece.node, ast.Assert)}
    known = {definition.short_name for definition in source.definitions}
    has_main = any(map(_is_main, source.tree.body))
    loose = [p for p in loose if p.name not in known and not (has_main and _is_main(p.node))]
    loose = [piece for piece in loose if not (piece.name.isupper() or piece.name.startswith("_"))]
    examples = {piece for piece in loose if _is_demonstration(piece.node, defined, defined & known)}
    # Going backwards adds the examples' inputs. Going forwards adds whatever uses their results.
    for ordered in (loose[::-1], loose):
        involved: set[str] = set()
        for piece in ordered:
            if piece in examples or (piece.name in involved) or involved & _names_read(piece.node):
                examples.add(piece)
                involved |= (
                    {piece.name} if ordered is loose else _names_read(piece.node) - known - defined
                )
    return examples


def _is_demonstration(node: ast.stmt, defined: set[str], existing: set[str]) -> bool:
    """Tell whether a statement prints, asserts, or tries out one of the block's definitions.

    `defined` holds the names of the block's functions and classes, and `existing` those of them
    that the file already has.
    """
    match node:
        case ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
            return True
        case ast.Expr(ast.Call(ast.Name(name), arguments)) if name in defined:
            if name.startswith("_") and name not in existing:
                return False  # A call of a new private helper sets something up.
            # `register(down)` hands over a definition, where `total([1, 2])` tries one out.
            return not any(getattr(argument, "id", "") in defined for argument in arguments)
        case ast.Expr(ast.Call() | ast.Constant()):
            return False
        case ast.Expr():
            return True
    calls = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    called = {getattr(function, "id", "") for function in calls}
    return _is_main(node) or "print" in called or bool(name_of(node) and called & existing)


def _is_main(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__name__" in _names_read(node.test)


def _names_read(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
