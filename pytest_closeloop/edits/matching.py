"""Decides which of a file's statements each piece of a reply stands for."""

import ast
import re
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

from ..core.source import Source, name_of
from .pieces import Piece
from .splicing import EditError

# Matches the decorators under which several functions have one name: `@overload`, `@size.setter`,
# `@size.deleter` and `@show.register`.
_SHARES_ITS_NAME = re.compile(r"overload$|\.(setter|deleter)$|\.register\b")


def identity(node: ast.stmt) -> Hashable:
    """Return a key that is equal for two versions of one statement.

    A definition is known by its name and any decorator that lets it share the name. Another
    statement is known by its head: the target of an assignment, the condition of an `if`, or a
    call's function and first argument. So `register(up, 2)` is a version of `register(up, 1)`.
    """
    if name := name_of(node):
        decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
        return name, next(filter(_SHARES_ITS_NAME.search, decorators), "")
    match node:
        case ast.Expr(ast.Constant(str())):
            return "a string"
        case ast.Expr(ast.Call(function, arguments)):
            parts: list[ast.AST] = [function, *arguments[:1]]
        case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
            parts = [target]
        case ast.If(test) | ast.While(test):
            parts = [test]
        case ast.For(target):
            parts = [target]
        case ast.With(items):
            parts = list(items)
        case ast.Try(body):
            parts = [body[0]]
        case _:
            parts = [node]
    return type(node), *map(ast.dump, parts)


def counterparts(
    pieces: Sequence[Piece], candidates: Sequence[ast.stmt], source: Source
) -> dict[Piece, ast.stmt]:
    """Pair pieces of one block with the old statements that have the same identity.

    There are several candidates in a set of overloads, or where a file has a version for each
    platform. Unchanged pieces are paired first. The rest are paired in order if the reply lists all
    versions, and otherwise by likeness. A piece that is missing from the result is new.
    """
    unmatched = {node: ast.dump(node) for node in candidates}
    found = {}
    for piece in pieces:
        if twin := next((n for n, dump in unmatched.items() if dump == piece.dump), None):
            found[piece] = twin
            del unmatched[twin]
    rest = [piece for piece in pieces if piece not in found]
    if len(pieces) >= len(candidates):  # The reply lists every version.
        found |= dict(zip(rest, unmatched, strict=False))
        # A block may also quote one definition twice, as it was and as it should be.
        if len(candidates) == 1 and pieces[0].name and not pieces[0].is_overload:
            return dict.fromkeys(pieces, candidates[0])
    elif len(rest) == 1 and rest[0].name:
        found[rest[0]] = _likeliest(rest[0], list(unmatched), source)
    elif rest:
        raise _ambiguity_error(rest[0], source)
    return found


def _likeliest(piece: Piece, nodes: list[ast.stmt], source: Source) -> ast.stmt:
    """Return the statement most like the piece. Raise EditError if the second is nearly as like."""
    words = ast.unparse(piece.node).split()
    likeness = {
        node: SequenceMatcher(None, ast.unparse(node).split(), words, autojunk=False).ratio()
        for node in nodes
    }
    best, second = sorted(nodes, key=likeness.__getitem__, reverse=True)[:2]
    if likeness[best] - likeness[second] < 0.05:
        raise _ambiguity_error(piece, source)
    return best


def _ambiguity_error(piece: Piece, source: Source) -> EditError:
    return EditError(f"{source.path} has {piece.label} more than once. Use search and replace.")
