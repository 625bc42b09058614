"""Merges whole definitions into a file by their qualified names."""

import ast
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from ..source import (
    Definition,
    Function,
    Scope,
    Source,
    code_of,
    docstring_of,
    first_line,
    indent_of,
    last_line,
)
from . import placement
from .elision import refuse_elision
from .layout import laid_out
from .lines import EditError, splice
from .pieces import Piece


def merge(source: Source, scope: str, piece: Piece, after: str = "", before: str = "") -> Source:
    """Replace or add one definition. `after` and `before` are its neighbours in the reply."""
    name = f"{scope}.{piece.name}".lstrip(".")
    old = _counterpart(source, name, piece)
    if old is None:
        _, indent = placement.body_of(source, scope)
        comments = [indent + line.strip() for line in piece.comments_above if "..." not in line]
        lines = comments + laid_out(piece, indent, source)
        return _parsed(placement.add(source, scope, piece.node, lines, after, before), name)
    if _same(old.node, piece.node):
        return source
    if old.kind == "class" and piece.members and not _is_one_line(source, old):
        return _merge_class(source, old, piece)
    return _replace(source, old, piece)


def _replace(source: Source, old: Definition, piece: Piece) -> Source:
    if not placement.owns_its_lines(source, old):
        raise EditError(f"{old.name} shares a line with other code. Use search and replace.")
    former = source.lines[old.start - 1 : old.end]
    refuse_elision(piece.lines + piece.comments_below, former, old.name)
    if _is_stub(piece.node) and not _is_stub(old.node):
        raise EditError(f"The code for {old.name} has no body. Write it out in full.")
    lines = laid_out(piece, indent_of(former[0]), source)
    lines[0] = former[0][: former[0].rfind("\f") + 1] + lines[0].lstrip("\f")
    if isinstance(old.node, Function) and isinstance(piece.node, Function):
        lines = _with_what_was_left_out(lines, piece.node, old.node, source)
    if lines == former:
        return source
    return _parsed(splice(source, old.start - 1, old.end, lines), old.name)


def _with_what_was_left_out(
    lines: list[str], new: Function, old: Function, source: Source
) -> list[str]:
    """Models drop docstrings and decorators by accident. If nothing else changed, it was none."""
    prose, top = docstring_of(old), first_line(new)
    if prose and not docstring_of(new) and new.body[0].lineno > new.lineno < last_line(new):
        at = new.body[0].lineno - top
        indent = indent_of(lines[at])
        while not lines[at - 1].strip() or lines[at - 1].lstrip().startswith("#"):
            at -= 1
        kept = source.lines[prose.lineno - 1 : last_line(prose)]
        if kept[0][: prose.col_offset] == indent:
            lines = [*lines[:at], *kept, *lines[at:]]
    if not new.decorator_list and _work(new) != _work(old):
        lines = source.lines[first_line(old) - 1 : old.lineno - 1] + lines
    return lines


def _work(function: Function) -> list[str]:
    return _dumps([function.args, *code_of(function)])


def _is_stub(node: ast.stmt) -> bool:
    def is_nothing(statement: ast.stmt) -> bool:
        return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)

    return isinstance(node, Function) and all(map(is_nothing, node.body))


def _merge_class(source: Source, old: Definition, piece: Piece) -> Source:
    """Member by member, so that those that the reply leaves out stay."""
    members = [
        member for member in piece.members if member.name and not _is_elided(member, old, source)
    ]
    for place, member in enumerate(members):
        after = members[place - 1].name if place else ""
        following = members[place + 1].name if place + 1 < len(members) else ""
        source = merge(source, old.name, member, after, "" if after else following)
    current = next(d for d in source.named(old.name) if d.start == old.start)
    return _with_header(source, current, piece)


def _is_elided(member: Piece, owner: Definition, source: Source) -> bool:
    """`def other(self): ...` in a class stands for the method as it is."""
    return _is_stub(member.node) and bool(source.named(f"{owner.name}.{member.name}"))


def _with_header(source: Source, old: Definition, piece: Piece) -> Source:
    """Take the reply's bases and decorators, where it gives any."""
    was, now = old.node, piece.node
    assert isinstance(was, ast.ClassDef) and isinstance(now, ast.ClassDef)
    indent = indent_of(source.lines[was.lineno - 1])

    def moved(start: int, stop: int) -> list[str]:
        return [indent + line.removeprefix(piece.indent) for line in piece.block[start:stop]]

    bases = [*now.bases, *now.keywords]
    if bases and _dumps(bases) != _dumps([*was.bases, *was.keywords]):
        if now.body[0].lineno == now.lineno:
            raise EditError(f"Write class {old.name} on more than one line.")
        lines = moved(now.lineno - 1, _header_end(now, piece.block))
        source = splice(source, was.lineno - 1, _header_end(was, source.lines), lines)
    if now.decorator_list and _dumps(now.decorator_list) != _dumps(was.decorator_list):
        source = splice(
            source, old.start - 1, was.lineno - 1, moved(first_line(now) - 1, now.lineno - 1)
        )
    return _parsed(source, old.name)


def _header_end(node: Scope, lines: list[str] | tuple[str, ...]) -> int:
    end = first_line(node.body[0]) - 1
    while re.match(r"\s*(#|$)", lines[end - 1]):
        end -= 1
    return end


def _is_one_line(source: Source, definition: Definition) -> bool:
    return definition.end == definition.node.lineno


def _counterpart(source: Source, name: str, piece: Piece) -> Definition | None:
    """Of same-named definitions (overloads, a getter and its setter), the one that is meant."""
    found = source.named(name)
    role = _role(piece.node)
    if role:
        found = [old for old in found if _role(old.node) == role]
    elif len(found) > 1:
        found = [old for old in found if not _role(old.node)] or found
    if len(found) < 2:
        return found[0] if found else None
    if same := [old for old in found if _same(old.node, piece.node)]:
        return same[0]
    text = " ".join(piece.lines).split()
    likeness = {
        old: SequenceMatcher(None, source.code(old).split(), text, autojunk=False).ratio()
        for old in found
    }
    best, second = sorted(found, key=likeness.__getitem__, reverse=True)[:2]
    if likeness[best] - likeness[second] < 0.05:
        raise EditError(f"{source.path} defines {name} more than once. Use search and replace.")
    return best


def _role(node: ast.stmt) -> str:
    """The decorator that lets a function share its name with another."""
    decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
    return next((d for d in decorators if re.search(r"overload$|\.(setter|deleter)$", d)), "")


def _same(one: ast.AST, other: ast.AST) -> bool:
    return ast.dump(one) == ast.dump(other)


def _dumps(nodes: Sequence[ast.AST]) -> list[str]:
    return [ast.dump(node) for node in nodes]


def _parsed(source: Source, name: str) -> Source:
    if source.tree is None:
        raise EditError(f"{source.path} does not parse with the new {name}. Check its indentation.")
    return source
