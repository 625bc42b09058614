"""Resolves aliases, computed strings and indirect imports, so that spelling fools no rule.

After `import os as o`, both `o.remove` and `getattr(o, "re" + "move")` are `os.remove`. None of the
project's code is run to find that out.
"""

import ast
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..core.source import Source, bound_name, imports_in

UNKNOWN: Any = object()  # The result of folding an expression that is not constant.
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.BitXor: operator.xor,
}
_METHODS = {"join", "lower", "upper", "replace", "strip", "decode", "encode", "split", "swapcase"}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("tuple", "list", "set", "frozenset"), tuple),
    "chr": chr,
    "int": int,
    **dict.fromkeys(("float", "Decimal"), float),
    "str": str,
    "reversed": lambda value: tuple(reversed(value)),
}
_MOST = 1000  # A repetition such as `"a" * n` is not folded beyond this length.


def short_name(node: ast.AST | None) -> str:
    """Return the name of a variable or an attribute, and for any other node an empty string."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def callee_name(node: ast.AST | None) -> str:
    """Return the short name of the function that a node calls, or an empty string."""
    return short_name(getattr(node, "func", None))


def variables_named(tree: ast.AST) -> set[str]:
    """Return the variables that some code reads or sets. Attributes are not among them."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


class Names:
    """Names knows what the names of a file stand for, from its top level and some statements.

    Scopes are not told apart. A name that is assigned more than once has no known value.
    """

    def __init__(self, source: Source, statements: Iterable[ast.AST]) -> None:
        self.imported: dict[str, str] = {}
        self._assigned: dict[str, ast.expr | None] = {}
        top = [*imports_in(source.tree), *source.tree.body] if source.tree else []
        inner = [node for statement in statements for node in ast.walk(statement)]
        for node in dict.fromkeys([*top, *inner]):
            self._learn(node)

    def _learn(self, node: ast.AST) -> None:
        """Note what a node imports or assigns. None marks a name whose value is unknown."""
        match node:
            case ast.Import(aliases):
                self.imported |= {
                    bound_name(a): a.name if a.asname else bound_name(a) for a in aliases
                }
            case ast.ImportFrom(module, aliases, level):
                prefix = "." * level + (f"{module}." if module else "")
                self.imported |= {bound_name(a): prefix + a.name for a in aliases}
            case (
                ast.Assign([ast.Name(name)], value)
                | ast.NamedExpr(ast.Name(name), value)
                | ast.AnnAssign(ast.Name(name), _, value)
            ):
                self._assigned[name] = None if name in self._assigned else value
            case ast.FunctionDef(name) | ast.ClassDef(name) if not getattr(node, "col_offset", 0):
                self._assigned[name] = None
            case ast.AugAssign(ast.Name(name)) | ast.For(ast.Name(name)):
                self._assigned[name] = None
            case ast.arguments(args=arguments, defaults=defaults):
                given = dict(zip(reversed(arguments), reversed(defaults), strict=False))
                for argument in arguments:
                    default = given.get(argument)
                    is_table = isinstance(default, ast.Tuple | ast.List | ast.Set | ast.Dict)
                    self._assigned[argument.arg] = default if is_table else None

    def dotted(self, node: ast.AST, depth: int = 0) -> str:
        """Return the full name of what an expression refers to, such as `os.remove`.

        An unknown owner is `?`, as in `?.unlink`. A name that the file does not bind is taken for a
        built-in, as in `builtins.eval`.
        """
        if depth > 12:
            return "?"
        match node:
            case ast.Name(name) if name in self.imported:
                return self.imported[name]
            case ast.Name(name) if name in self._assigned:
                value = self._assigned[name]
                return self.dotted(value, depth + 1) if value else "?"
            case ast.Name(name):
                return "builtins" if name == "__builtins__" else f"builtins.{name}"
            case ast.Attribute(owner, name):
                return f"{self.dotted(owner, depth + 1)}.{name}"
            case ast.Subscript(owner, key):
                return self._item(self.dotted(owner, depth + 1), key)
            case ast.Call(function, [first, *rest]):
                called = self.dotted(function, depth + 1)
                if called in ("builtins.__import__", "importlib.import_module"):
                    return self.text(first) or "?"
                if called == "builtins.getattr" and rest and self.text(rest[0]):
                    return f"{self.dotted(first, depth + 1)}.{self.text(rest[0])}"
                if called == "builtins.vars":
                    return f"{self.dotted(first, depth + 1)}.__dict__"
                if called.endswith(".get"):
                    return self._item(called.removesuffix(".get"), first)
        return "?"

    def _item(self, owner: str, key: ast.expr) -> str:
        """Return the dotted name of an item of `sys.modules`, a `__dict__` or the built-ins."""
        name = self.text(key)
        if name and owner == "sys.modules":
            return name
        is_namespace = owner.endswith(".__dict__") or owner == "builtins"
        return f"{owner.removesuffix('.__dict__')}.{name}" if name and is_namespace else "?"

    def text(self, node: ast.AST) -> str:
        """Return the string that an expression folds to, or else an empty string."""
        value = self.fold(node)
        return value if isinstance(value, str) else ""

    def fold(self, node: ast.AST, depth: int = 0) -> Any:
        """Return a constant expression's value, or UNKNOWN. Every collection becomes a tuple."""
        with suppress(Exception):
            return self._fold(node, depth) if depth < 12 else UNKNOWN
        return UNKNOWN

    def _fold(self, node: ast.AST, depth: int) -> Any:
        """Fold one node. It may raise any error, which `fold` turns into UNKNOWN."""

        def known(*parts: ast.AST) -> list[Any]:
            values = [self.fold(part, depth + 1) for part in parts]
            if any(value is UNKNOWN for value in values):
                raise ValueError
            return values

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if assigned := self._assigned.get(name):
                return known(assigned)[0]
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(known(*items))
            case ast.Dict(keys, values):
                return tuple(zip(known(*filter(None, keys)), known(*values), strict=True))
            case ast.UnaryOp(ast.USub(), operand):
                return -known(operand)[0]
            case ast.BinOp(left, op, right):
                a, b = known(left, right)
                sizes = [len(v) if isinstance(v, str | bytes | tuple) else v for v in (a, b)]
                repeats = isinstance(op, ast.Mult) and sizes != [a, b]
                if not repeats or sizes[0] * sizes[1] <= _MOST:
                    return _OPERATORS[type(op)](a, b)
            case ast.JoinedStr(parts):
                return "".join(map(str, known(*parts)))
            case ast.FormattedValue(value):
                return known(value)[0]
            case ast.Subscript(value, ast.Slice(None, None, ast.expr() as step)):
                return known(value)[0][:: known(step)[0]]
            case ast.Call(ast.Attribute(owner, name), arguments) if name in _METHODS:
                result = getattr(known(owner)[0], name)(*known(*arguments))
                return tuple(result) if isinstance(result, list) else result
            case ast.Call(ast.Name(name), [argument]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](known(argument)[0])
        return UNKNOWN
