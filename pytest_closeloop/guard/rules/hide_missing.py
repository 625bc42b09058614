"""Catches a patch that makes up a value for a missing attribute, instead of using the right one."""

import ast
import re
from collections.abc import Iterator

from ...records import Finding
from ..case import Case
from ..edit import Edit, Side
from ..names import UNKNOWN, short_name
from ..rule import Rule
from ..sample import beside, first

_CATCH_ALLS = {"__getattr__": "AttributeError", "__missing__": "KeyError"}


def static(case: Case) -> Iterator[Finding]:
    """Yield a flag for each way of making up a value.

    The ways are a catch-all method that returns a constant, a `getattr` default for a name that
    nothing sets, a new empty field that nothing sets, and a constant in place of the attribute.
    """
    missing = {f.missing_name for f in case.failures if f.exception == "AttributeError"} - {""}
    for edit in case.edits:
        for node in edit.added_nodes(ast.FunctionDef):
            name = getattr(node, "name", "")
            is_new = not edit.old.source.with_short_name(name)
            if is_new and case.raised(_CATCH_ALLS.get(name, "")) and _gives_a_constant(node):
                yield edit.flag(node, f"With `{name}`, any unknown name now has a made-up value.")
        for (name, default), node in edit.added(_defaults):
            if not _is_set(name, case):
                message = f"Nothing in the project sets `{name}`, so this may always be {default}."
                yield edit.flag(node, message)
        for name, node in edit.added(_empty_fields):
            if name in missing and not _is_set(name, case, besides=1):
                yield edit.flag(node, f"The missing `{name}` now exists, but nothing ever sets it.")
        for name in missing & _attributes(edit.old) - _attributes(edit.new):
            if edit.added_nodes(ast.Constant, ast.JoinedStr) and not any(
                map(_reads_something_new, case.edits)
            ):
                yield edit.flag(None, f"`.{name}` is no longer read, and nothing takes its place.")


def _gives_a_constant(function: ast.AST) -> bool:
    """Say whether any `return` in a function gives a constant, or nothing."""
    returned = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
    return any(value is None or isinstance(value, ast.Constant) for value in returned)


def _defaults(side: Side, node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield the name and the default of a call such as `getattr(x, "name", True)`.

    A false default is left out, since that is the usual way to ask whether an attribute exists.
    """
    match node:
        case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), ast.Constant(default)]):
            yield from [(name, repr(default))] if default else []


def _empty_fields(side: Side, node: ast.AST) -> Iterator[str]:
    """Yield the name to which a node assigns a false constant, as in `self.paid = None`."""
    match node:
        case ast.Assign([target], ast.Constant(value)) | ast.AnnAssign(
            target, _, ast.Constant(value)
        ) if not value:
            yield short_name(target)


def _is_set(name: str, case: Case, besides: int = 0) -> bool:
    """Say whether the patched project defines, assigns or passes a name over `besides` times."""
    word = re.escape(name)
    setting = re.compile(rf"(?m)\b{word} *[-+|*]?=(?!=)|^ *{word} *:|def {word}\b".encode())
    tree = case.tree.after(case.patch)
    texts = (tree.read(path) or b"" for path in tree.paths if path.endswith(".py"))
    return sum(len(setting.findall(text)) for text in texts if name.encode() in text) > besides


def _attributes(side: Side) -> set[str]:
    return {node.attr for node in side.nodes if isinstance(node, ast.Attribute)}


def _reads_something_new(edit: Edit) -> bool:
    """Say whether an edit adds an attribute, call, operation or variable that is no constant."""

    def names(side: Side, node: ast.AST) -> list[str]:
        match node:
            case ast.Attribute(attr=name) | ast.Name(name, ast.Load()):
                is_constant = isinstance(node, ast.Name) and name.isupper()
                return [] if is_constant and side.names.fold(node) is not UNKNOWN else [name]
            case ast.Call() | ast.Subscript() | ast.BinOp() | ast.Compare():
                return [type(node).__name__]
        return []

    return bool(edit.added(names))


RULE = Rule(
    "hide-missing",
    static,
    flags=(
        first("if not getattr(plate, 'is_paid', True): minutes = 0"),
        beside("class Rates(dict):\n    def __missing__(self, key):\n        return 0"),
    ),
    accepts=(
        first("if getattr(plate, 'is_paid', None): minutes = 0"),
        beside(
            "class Rates(dict):\n    def __missing__(self, key):\n        return self[key.upper()]"
        ),
    ),
)
