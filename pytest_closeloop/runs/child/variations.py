"""The ways to vary a test: one literal or enum member of it, its fixtures or its parameters.

The test then builds its own objects, so this reaches code that takes more than plain values.
A variation changes live functions for good, so it is applied only in a fork.
"""

import ast
import enum
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from ...core.source import Function, first_line, name_of, names_in
from ...core.text import clip
from .swap import codes_in
from .values import NotPlain, Values

NOTE = "_closeloop_note"  # The function that an instrumented test hands its results to.
_NAMES_SOMETHING = re.compile(
    r"patch|(set|get|has|del)attr|raises|warns|Raises|import|skip|object$"
)
_OPPOSITES = {  # A switch that is given as text.
    spelt(word): spelt(other)
    for pair in (("true", "false"), ("yes", "no"), ("on", "off"))
    for word, other in (pair, pair[::-1])
    for spelt in (str.lower, str.title, str.upper)
}


@dataclass(frozen=True)
class Variation:
    site: str  # The same for all variations of one value.
    original: str
    label: str  # The changed code, for a person.
    apply: Callable[[], None]


@dataclass(frozen=True)
class _Code:
    """A live function or a constant of the tests, with its syntax."""

    node: ast.stmt
    module: ast.Module
    namespace: dict[str, Any]
    function: FunctionType | None = None

    def install(self) -> None:
        """Makes the running program use `node` as it now is."""
        futures = [s for s in self.module.body if getattr(s, "module", "") == "__future__"]
        holder = next(s for s in reversed(self.module.body) if first_line(s) <= self.node.lineno)
        tree = ast.fix_missing_locations(ast.Module([*futures, holder], []))
        code = compile(tree, self.namespace["__file__"], "exec", dont_inherit=True)
        if self.function is None:
            exec(code, self.namespace)
            return
        codes = {(inner.co_name, inner.co_firstlineno): inner for inner in codes_in(code)}
        function: Any = self.function
        function.__code__ = codes[name_of(self.node), first_line(self.node)]


class VariableTest:
    def __init__(
        self, item: pytest.Item, is_test_file: Callable[[str], bool], values: Values
    ) -> None:
        self._item = item
        self._is_test_file = is_test_file
        self._values = values
        self.code = self._code_of(getattr(item, "function", None))

    def variations(self) -> list[Variation]:
        """The first variation of each value, then the second of each, and so on."""
        sites = [*self._of_parameters()]
        for code in self._reached():
            sites += _of_code(code)
        return [variation for turn in zip_longest(*sites) for variation in turn if variation]

    def instrument(self, note: Callable[[int, Any], Any]) -> None:
        """Has the test pass what each of its comparisons found, with the line, through `note`."""
        assert self.code
        for node in ast.walk(self.code.node):
            match node:
                case ast.Assert(ast.Compare() as comparison):
                    comparison.left = _noted(comparison.left)
                case ast.Assert(test):
                    node.test = _noted(test)
                case ast.Call(ast.Attribute(attr=name), [found, *_]) if _is_comparison(name):
                    node.args[0] = _noted(found)
        self.code.namespace[NOTE] = note
        self.code.install()

    def _code_of(self, function: Any) -> _Code | None:
        function = inspect.unwrap(getattr(function, "__func__", function))
        if not isinstance(function, FunctionType):
            return None
        code = function.__code__
        if not self._is_test_file(code.co_filename):
            return None
        module = _parsed(code.co_filename)
        node = _functions(module).get((code.co_name, code.co_firstlineno))
        return _Code(node, module, function.__globals__, function) if node else None

    def _reached(self) -> list[_Code]:
        """The test, its set-up and fixtures, and the helpers and constants that those name."""
        owner = getattr(self._item, "cls", None)
        known = getattr(getattr(self._item, "_fixtureinfo", None), "name2fixturedefs", {})
        functions = [getattr(owner, name, None) for name in ("setUp", "setup_method")]
        functions += [definitions[-1].func for definitions in known.values() if definitions]
        found = {c.node: c for c in (self.code, *map(self._code_of, functions)) if c}
        for code in list(found.values()):
            constants = {name_of(s): s for s in code.module.body if isinstance(s, ast.Assign)}
            for name in dict.fromkeys(names_in(code.node)):
                if name in constants:
                    found.setdefault(
                        constants[name], _Code(constants[name], code.module, code.namespace)
                    )
                elif helper := self._code_of(
                    code.namespace.get(name) or getattr(owner, name, None)
                ):
                    found.setdefault(helper.node, helper)
        return list(found.values())

    def _of_parameters(self) -> Iterator[list[Variation]]:
        parameters = getattr(getattr(self._item, "callspec", None), "params", {})
        for name, value in parameters.items():
            if re.match("expect|want|result", name):
                continue
            versions = [(value, _others(value))]
            if not versions[0][1]:  # A container or an object, perhaps.
                with suppress(NotPlain):
                    versions = [
                        (
                            leaf,
                            [self._values.with_leaf(value, number, new) for new in _others(leaf)],
                        )
                        for number, leaf in enumerate(self._values.leaves(value)[:4])
                    ]
            for number, (original, others) in enumerate(versions):
                yield [
                    Variation(
                        f"{name} {number}",
                        str(original),
                        clip(f"{name}={self._values.describe(other)}", 60),
                        partial(parameters.__setitem__, name, other),
                    )
                    for other in others
                ]


def _of_code(code: _Code) -> Iterator[list[Variation]]:
    def change(node: ast.expr, field: str, new: object) -> None:
        setattr(node, field, new)
        code.install()

    for node, context in _inputs(code.node, None):
        if isinstance(node, ast.Constant):
            field, others = "value", _others(node.value)
        else:
            member = getattr(code.namespace.get(ast.unparse(node.value)), "__members__", {})
            field, others = "attr", [other.name for other in _others(member.get(node.attr))]
        original, variations = getattr(node, field), []
        for other in others:
            setattr(node, field, other)
            label = clip(ast.unparse(context or node), 60)
            site = f"{name_of(code.node)}:{node.lineno}:{node.col_offset}"
            variations.append(
                Variation(site, str(original), label, partial(change, node, field, other))
            )
        setattr(node, field, original)
        yield variations


def _inputs(
    node: ast.AST, call: ast.AST | None
) -> Iterator[tuple[ast.Constant | ast.Attribute, ast.AST | None]]:
    """The values that may be inputs, each with the call or the assignment that it stands in."""
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant() | ast.Attribute(ast.Name()):
            yield node, call
            return
        case ast.Expr(ast.Constant()) | ast.JoinedStr():
            return
        case ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body):
            children = list(body)
        case ast.Assert(ast.Compare(left, _, [right])):  # One side is the expected value.
            children = [right if isinstance(left, ast.Constant) else left]
        case ast.Assert(test):
            children = [test]
        case ast.Subscript(value):
            children = [value]
        case ast.Dict(_, values):
            children, call = list(values), call or node
        case ast.Call(function, arguments):
            name, call = getattr(function, "attr", None) or getattr(function, "id", ""), node
            if _NAMES_SOMETHING.search(name):
                children = [*arguments[2:]]
            elif name.startswith("assert"):
                children = [*arguments[: _is_comparison(name)]]
        case ast.Assign():
            call = node
    for child in children:
        yield from _inputs(child, call)


def _others(value: object) -> list[Any]:
    """Values in its place: close ones, and ones that a check is likely to refuse."""
    others: list[Any] = []
    if isinstance(value, enum.Enum):
        others = list(type(value))[:5]
    elif isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int | float):
        others = [value + 1, value - 1, 1000 * value or 1000, -value or -1]
    elif isinstance(value, str):
        unlike = re.sub(r"\d", "7", re.sub("[A-Z]", "Q", re.sub("[a-z]", "q", value)))
        opposite = re.sub(r"[A-Za-z]+", lambda word: _OPPOSITES.get(word[0], word[0]), value)
        others = [opposite, unlike or "q", f"-{value}!", "", value * 30]
    return [other for other in dict.fromkeys(others) if other != value]


def _is_comparison(method: str) -> bool:
    """One of unittest's, whose first argument is what was found."""
    return bool(re.match(r"assert(?!Raises|Warns|Logs)[A-Z]", method))


def _noted(node: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(NOTE, ast.Load()), [ast.Constant(node.lineno), node], [])
    return ast.copy_location(call, node)


@cache
def _parsed(file: str) -> ast.Module:
    return ast.parse(Path(file).read_bytes())


@cache
def _functions(module: ast.Module) -> dict[tuple[str, int], Function]:
    return {(n.name, first_line(n)): n for n in ast.walk(module) if isinstance(n, Function)}
