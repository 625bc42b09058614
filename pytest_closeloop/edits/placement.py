"""Decides where new statements go in a module or a class, and the blank lines around them."""

import ast
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..core.source import Function, Scope, bound_name, first_line, last_line, name_of, names_in
from .pieces import Piece
from .plan import Insertion, Plan


@dataclass(frozen=True)
class Addition:
    """An Addition is a new statement, together with its neighbours in the reply."""

    piece: Piece
    previous: "ast.stmt | Piece | None"  # The statement before the piece, old or new.
    following: ast.stmt | None  # The first old statement after the piece.


def insert(
    additions: Sequence[Addition], body: list[ast.stmt], plan: Plan, *, is_module: bool
) -> None:
    """Add the insertions for one body to the plan, which must already hold its other edits."""
    layout = _Body(body, plan, is_module)
    by_place: dict[int, list[Piece]] = {}
    for addition in additions:
        by_place.setdefault(layout.place(addition), []).append(addition.piece)
    for place, pieces in by_place.items():
        above = [body[place - 1] if place else None, *(piece.node for piece in pieces)]
        below = [*above[1:], body[place] if place < len(body) else None]
        gaps = tuple(_gap_between(a, b, is_module) for a, b in zip(above, below, strict=True))
        side, neighbour = (
            (plan.before, body[place]) if place < len(body) else (plan.after, body[-1])
        )
        side[neighbour] = Insertion(tuple(pieces), gaps)


def _gap_between(above: ast.stmt | None, below: ast.stmt | None, is_module: bool) -> int:
    """Return the number of blank lines that go between two neighbouring statements."""
    if above is None or below is None:
        return 0
    if isinstance(above, Scope) or isinstance(below, Scope):
        return 2 if is_module else 1
    return 0 if all(map(_is_one_of_a_series, (above, below))) else 1


def _is_one_of_a_series(node: ast.stmt) -> bool:
    """Tell whether a statement is an assignment or a call, which are listed without gaps."""
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call or isinstance(node, ast.Assign) or bool(name_of(node))


class _Body:
    """A _Body chooses places for new statements in one module, class or function.

    Place `n` is the one above the statement `body[n]`, and `len(body)` is the end.
    """

    def __init__(self, body: list[ast.stmt], plan: Plan, is_module: bool) -> None:
        self._body = body
        self._is_module = is_module
        self._starts = [first_line(node) for node in body]
        self._placed: dict[Piece, int] = {}
        self._defined_by: dict[str, int] = {}  # The first place at which a name exists.
        self._first_use: dict[str, int] = {}  # The first place that mentions each name.
        # The first place that reads each name as the body runs, rather than inside a function.
        self._first_use_on_import: dict[str, int] = {}
        versions = [(place, node) for place, node in enumerate(body) if node not in plan.deleted]
        for place, node in versions:
            self._defined_by |= dict.fromkeys(_bound_by(node), place + 1)
        for node, rewrite in plan.rewritten.items():
            if (index := self._index_of(node)) is not None:
                versions.append((index, rewrite.piece.node))
        for place, node in versions:
            self._note_uses(node, place)
        scopes = (place for place, node in enumerate(body) if isinstance(node, Scope))
        self._first_scope = next(scopes, len(body))
        ends_in_main = isinstance(body[-1], ast.If) and "__name__" in names_in(body[-1].test)
        self._end = len(body) - ends_in_main  # New code goes above a final `if __name__ == ...`.

    def place(self, addition: Addition) -> int:
        """Choose and record the place for a new statement.

        It follows the reply's order where it can, but comes after the names that it reads on
        import, and otherwise before any statement that reads it on import.
        """
        node, name = addition.piece.node, addition.piece.name
        needed = (self._defined_by.get(used, 0) for used in _used_on_import(node))
        latest = self._first_use_on_import.get(name, len(self._body))
        place = max([min(self._preferred_place(addition), latest), *needed])
        self._placed[addition.piece] = place
        self._defined_by |= dict.fromkeys(_bound_by(node), place)
        self._note_uses(node, place)
        return place

    def _preferred_place(self, addition: Addition) -> int:
        """Return the place that the reply's order suggests or, failing that, the customary one.

        By custom, a module's new function or class goes above its first user, a constant or field
        above the first function or class, a docstring at the top, and the rest at the end.
        """
        node, name, previous = addition.piece.node, addition.piece.name, addition.previous
        before = self._index_of(addition.following)
        if isinstance(previous, Piece):
            after, previous = self._placed.get(previous), previous.node
        else:
            after = None if (index := self._index_of(previous)) is None else index + 1
        if isinstance(node, Scope):
            above_user = self._first_use.get(name) if self._is_module else None
            options = [before, after, above_user, self._end]
        elif name:  # A constant or field stays with the others, away from functions and classes.
            options = [
                None if isinstance(previous, Scope) else after,
                None if before is None or isinstance(self._body[before], Scope) else before,
                min(self._first_scope, self._first_use.get(name, self._end), self._end),
            ]
        else:
            is_docstring = isinstance(getattr(node, "value", None), ast.Constant) and not previous
            first = 0 if is_docstring and isinstance(node, ast.Expr) else after
            options = [first, before, self._end]
        return next(option for option in options if option is not None)

    def _index_of(self, node: ast.stmt | None) -> int | None:
        """Return the index of the statement that is or holds an old node, or None if none does."""
        if node is None or not self._starts[0] <= node.lineno <= last_line(self._body[-1]):
            return None
        return bisect_right(self._starts, node.lineno) - 1

    def _note_uses(self, node: ast.stmt, place: int) -> None:
        """Record that the names in a statement are used at this place, unless they are earlier."""
        for uses, names in (
            (self._first_use, names_in(node)),
            (self._first_use_on_import, _used_on_import(node)),
        ):
            for name in names:
                uses[name] = min(uses.get(name, place), place)


def _bound_by(node: ast.stmt) -> list[str]:
    """Return the names that an import or a definition binds."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [bound_name(alias) for alias in node.names]
    return [name] if (name := name_of(node)) else []


def _used_on_import(node: ast.AST) -> Iterator[str]:
    """Yield the names that running a statement reads. A function's body does not run."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, Function):
        children = [*node.decorator_list, node.args, *filter(None, [node.returns])]
    for child in children:
        yield from _used_on_import(child)
