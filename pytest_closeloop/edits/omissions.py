"""Decides whether a part of a definition that a reply leaves out is kept or removed.

Models drop docstrings, decorators and methods by accident, so those stay. They are removed only
where the reply can mean nothing else. A class that restates its fields is taken to list them all.
"""

import ast
from collections.abc import Sequence

from ..core.source import Function, code_of, docstring_of, name_of
from .elision import is_placeholder
from .pieces import Piece
from .plan import Part


def function_parts_to_keep(old: ast.stmt, new: ast.stmt) -> frozenset[Part]:
    """Return the parts of the old function that stay although the new one lacks them.

    Decorators go if dropping them is the only change, or if the new signature contradicts them.
    Nothing stays unless both statements are functions.
    """
    if not (isinstance(old, Function) and isinstance(new, Function)):
        return frozenset()
    kept: set[Part] = set()
    if docstring_of(old) and not docstring_of(new) and _has_block(old) and _has_block(new):
        kept.add("docstring")
    does_other_work = dumps([old.args, *code_of(old)]) != dumps([new.args, *code_of(new)])
    if old.decorator_list and not new.decorator_list and does_other_work:
        kept |= set() if _contradicts_decorators(old, new) else {"decorators"}
    return frozenset(kept)


def _has_block(function: Function) -> bool:
    """Tell whether the body starts below the `def`. `def f(): return 1` has no docstring line."""
    return function.body[0].lineno > function.lineno


def _contradicts_decorators(old: Function, new: Function) -> bool:
    """Tell whether the new parameters rule out the old decorators.

    A new `self` rules out `@staticmethod`, for example, and a second parameter `@property`.
    """
    decorators = {ast.unparse(d).rpartition(".")[2] for d in old.decorator_list}
    was, now = ([a.arg for a in (*f.args.posonlyargs, *f.args.args)] for f in (old, new))
    if decorators & {"staticmethod", "classmethod"}:
        return was[:1] != now[:1] and not {"self", "cls"}.isdisjoint([*was[:1], *now[:1]])
    return bool(decorators & {"property", "cached_property"}) and len(now) != 1


def class_parts_to_keep(old: ast.ClassDef, new: ast.ClassDef) -> frozenset[Part]:
    """Return the parts of the old class's header that stay although the new one lacks them."""
    if dumps(code_of(old)) == dumps(code_of(new)):
        return frozenset()  # Only the header changed, so what it leaves out is meant to go.
    kept: set[Part] = set()
    if old.decorator_list and not new.decorator_list:
        kept.add("decorators")
    if (old.bases or old.keywords) and not (new.bases or new.keywords):
        kept.add("bases")
    return frozenset(kept)


def removed_members(old: ast.ClassDef, piece: Piece) -> list[ast.stmt]:
    """Return the fields and inner classes that the reply removes by leaving them out.

    - A class without methods that is sent empty loses all its members.
    - A reply with fields lists them all if it repeats one unchanged, or has all the methods.
    - An inner class goes if the reply has a new field, as when `config = {}` replaces
      `class Config`.
    - A reply with a placeholder, such as `# ... other fields`, removes nothing.
    """
    members = [member for member in piece.members if member.name]
    fields = [member for member in members if not isinstance(member.node, Function)]
    is_partial = any(is_placeholder(line) for line in piece.lines_between_members)
    body = code_of(piece.node) if isinstance(piece.node, ast.ClassDef) else []
    is_emptied = all(isinstance(statement, ast.Pass) for statement in body)
    if is_emptied and not is_partial and not any(isinstance(node, Function) for node in old.body):
        return [node for node in old.body if name_of(node)]
    if is_partial or not fields:
        return []
    names = {member.name for member in members}
    old_fields = [node for node in old.body if name_of(node) and not isinstance(node, Function)]
    methods = {node.name for node in old.body if isinstance(node, Function)}
    restates_a_field = not {field.dump for field in fields}.isdisjoint(dumps(old_fields))
    is_whole = restates_a_field or bool(methods and methods <= names)
    has_new_field = not {field.name for field in fields} <= set(map(name_of, old_fields))
    return [
        node
        for node in old_fields
        if name_of(node) not in names
        if is_whole or (isinstance(node, ast.ClassDef) and has_new_field)
    ]


def is_stub(node: ast.stmt) -> bool:
    """Tell whether a statement is a function with only constants, such as a docstring or `...`."""
    return isinstance(node, Function) and all(
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        for statement in node.body
    )


def dumps(nodes: Sequence[ast.AST]) -> list[str]:
    """Return the nodes in a form that can be compared, ignoring comments and layout."""
    return [ast.dump(node) for node in nodes]
