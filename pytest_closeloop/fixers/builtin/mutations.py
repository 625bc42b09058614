"""Single edits that undo common slips. A lower cost means a likelier, more general edit."""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from ...core.source import Definition, Function, code_of, docstring_of, variables_in
from .spans import Node, Text

_OPERATORS: dict[type, tuple[str, ...]] = {  # The operator as written, then what it may have to be.
    ast.Lt: ("<", "<=", ">", ">="),
    ast.LtE: ("<=", "<", ">=", ">"),
    ast.Gt: (">", ">=", "<", "<="),
    ast.GtE: (">=", ">", "<=", "<"),
    ast.Eq: ("==", "!=", "<=", ">="),
    ast.NotEq: ("!=", "==", "<", ">"),
    ast.Is: ("is", "is not", "=="),
    ast.IsNot: ("is not", "is", "!="),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Add: ("+", "-", "*"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+", "/", "**", "//"),
    ast.Div: ("/", "//", "*"),
    ast.FloorDiv: ("//", "/", "%"),
    ast.Mod: ("%", "//"),
    ast.Pow: ("**", "*"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
    ast.BitXor: ("^", "**"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}
_CONFUSED = (
    *("min max", "any all", "floor ceil", "int round float", "sum len", "append extend"),
    *("lower upper title", "strip lstrip rstrip", "startswith endswith", "keys values items"),
    *("find rfind", "split rsplit", "partition rpartition", "match search fullmatch"),
    *("sorted reversed", "pop popleft", "remove discard", "copy deepcopy", "union intersection"),
)
_ERRORS = (
    "ValueError",
    "TypeError",
    "KeyError",
    "IndexError",
    "AttributeError",
    "ZeroDivisionError",
)
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant)


@dataclass(frozen=True)
class Mutation:
    start: int
    end: int
    new: str
    cost: float


class Mutator:
    def __init__(self, text: Text, definition: Definition) -> None:
        self._text = text
        self._definition = definition
        self._variables = [
            n for n in variables_in(definition.node) if n not in ("self", "cls", "_")
        ]
        owners = text.source.named(definition.parent)
        code = text.source.code(owners[-1]) if owners else ""
        self._attributes = list(dict.fromkeys(re.findall(r"self\.(\w+)\b(?!\()", code)))
        self._attributes += [
            d.short_name
            for d in text.source.definitions
            if owners and d.parent == definition.parent and d.kind == "assignment"
        ]

    def mutations(self) -> Iterator[Mutation]:
        top = self._definition.node
        skipped = {id(part) for node in ast.walk(top) for part in _not_behaviour(node)}
        pending: list[tuple[ast.AST, ast.AST]] = [(top, top)]
        while pending:
            node, parent = pending.pop(0)
            pending += [(n, node) for n in ast.iter_child_nodes(node) if id(n) not in skipped]
            for family in (self._operators, self._values, self._calls, self._flow, self._edges):
                yield from family(node, parent)

    def _put(self, node: Node, new: str, cost: float) -> Mutation:
        return Mutation(*self._text.span(node), new, cost)

    def _swap(self, one: ast.expr, other: ast.expr, cost: float) -> Mutation:
        (a, b), (c, d) = self._text.span(one), self._text.span(other)
        text = self._text.source.text
        return Mutation(a, d, text[c:d] + text[b:c] + text[a:b], cost)

    def _between(self, left: ast.expr, right: ast.expr, op: ast.AST) -> Iterator[Mutation]:
        start, end = self._text.span(left)[1], self._text.span(right)[0]
        gap = self._text.source.text[start:end]
        old, *others = _OPERATORS.get(type(op), ("",))
        for place, new in enumerate(others):
            yield Mutation(start, end, gap.replace(old, new, 1), 1 + place / 2)

    def _operators(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        of = self._text.of
        match node:
            case ast.Compare(left, ops, rights):
                for one, other, comparison in zip([left, *rights], rights, ops, strict=False):
                    yield from self._between(one, other, comparison)
            case ast.BoolOp(logic, [one, other, *rest]):
                yield from self._between(one, other, logic)
                if isinstance(logic, ast.Or) and not rest:
                    yield self._put(node, f"{of(other)} if {of(one)} is None else {of(one)}", 2.5)
            case ast.AugAssign(target, op, value):
                yield from self._between(target, value, op)
                yield self._put(node, f"{of(target)} = {of(value)}", 2.5)
            case ast.UnaryOp(ast.Not() | ast.USub(), operand):
                yield self._put(node, of(operand), 1.5)
            case ast.BinOp(left, op, right):
                yield from self._between(left, right, op)
                yield self._swap(left, right, 2)
                yield self._put(node, of(left), 1.5 if of(right) == "1" else 3.5)
                yield from self._regrouped(node)

    def _regrouped(self, node: ast.BinOp) -> Iterator[Mutation]:
        """Forgotten parentheses: `a + b / 2` for `(a + b) / 2`, `a * b + 1` for `a * (b + 1)`."""
        span, text = self._text.span, self._text.source.text
        first = node.right
        while isinstance(first, ast.BinOp):
            first = first.left
        last = node.left.right if isinstance(node.left, ast.BinOp) else node.left
        for start, end in ((span(node)[0], span(first)[1]), (span(last)[0], span(node)[1])):
            if (start, end) != span(node):
                yield Mutation(start, end, f"({text[start:end]})", 1.5)

    def _values(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        is_called = isinstance(parent, ast.Call) and parent.func is node
        match node:
            case ast.Constant(bool() as value):
                yield self._put(node, str(not value), 1.5)
            case ast.Constant(int() | float() as value):
                near = [value + 1, value - 1, 0, 1, -1, value * 10]
                near += [value // 10] if value % 10 == 0 else []
                for place, number in enumerate(n for n in dict.fromkeys(near) if n != value):
                    yield self._put(node, repr(number), 2 + place / 10)
            case ast.Name(name, ast.Load()) if name in self._variables and not is_called:
                for other in self._variables:
                    yield self._put(node, other, 2.5)
                if name in self._attributes:
                    yield self._put(node, f"self.{name}", 2)
            case ast.Name(name, ast.Store()) if name in self._attributes:
                yield self._put(node, f"self.{name}", 1.5)
            case ast.Attribute(ast.Name(owner), name) if name in self._attributes and not is_called:
                for other in self._attributes:
                    yield self._put(node, f"{owner}.{other}", 2.5)
            case ast.Tuple([one, other]) | ast.IfExp(_, one, other):
                yield self._swap(one, other, 2)
            case ast.JoinedStr():
                yield from self._fields(node)

    def _fields(self, node: ast.JoinedStr) -> Iterator[Mutation]:
        code = self._text.of(node)
        fields = list(re.finditer(r"\{[^{}]+\}", code))
        for a, b in pairwise(fields):
            swapped = code[: a.start()] + b[0] + code[a.end() : b.start()] + a[0] + code[b.end() :]
            yield self._put(node, swapped, 2)
        for field in fields:
            for form in (":02d", ":.2f", ":.1f"):
                bare = field[0][:-1].partition(":")[0]
                yield self._put(
                    node, f"{code[: field.start()]}{bare}{form}}}{code[field.end() :]}", 3
                )

    def _calls(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        if not isinstance(node, ast.Call):
            return
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        end, close = self._text.span(node.func)[1], self._text.span(node)[1] - 1
        for family in (family.split() for family in _CONFUSED if name in family.split()):
            for other in family:
                yield Mutation(end - len(name), end, other, 1.5)
        for one, other_argument in combinations(node.args[:4], 2):
            yield self._swap(one, other_argument, 1.5)
        comma = ", " if node.args or node.keywords else ""
        if name in ("sorted", "sort"):
            yield Mutation(close, close, f"{comma}reverse=True", 2)
        if name in ("split", "rsplit", "enumerate") and len(node.args) == 1:
            yield Mutation(close, close, ", 1", 2)
        if name == "pop" and not node.args:
            yield Mutation(close, close, "0", 2)
        if name == "range":
            for argument in node.args[:2]:
                yield from self._off_by_one(argument, 1.5)
        if isinstance(parent, ast.Expr) and isinstance(node.func, ast.Attribute):
            yield self._put(node, f"{self._text.of(node.func.value)} = {self._text.of(node)}", 1.5)

    def _off_by_one(self, node: ast.expr, cost: float) -> Iterator[Mutation]:
        if not isinstance(node, ast.Constant):
            for step in ("+ 1", "- 1"):
                yield self._put(node, f"{self._text.of(node)} {step}", cost)

    def _flow(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        of = self._text.of
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            test = node.test
            yield self._put(
                test, f"not {of(test)}" if isinstance(test, _ATOMS) else f"not ({of(test)})", 2.2
            )
            if isinstance(test, ast.UnaryOp) and isinstance(test.operand, _ATOMS):
                yield self._put(test, f"{of(test.operand)} is None", 1.5)
            elif isinstance(test, _ATOMS):
                yield self._put(test, f"{of(test)} is not None", 1.5)
        match node:
            case ast.Break() | ast.Continue():
                yield self._put(node, "continue" if isinstance(node, ast.Break) else "break", 1.5)
            case ast.Assign([target], value) if isinstance(self._definition.node, Function):
                yield self._put(node, f"{of(target)} += {of(value)}", 2.5)
            case ast.ExceptHandler(type=ast.Name(name) as caught) if hasattr(builtins, name):
                for other in _ERRORS:
                    yield self._put(caught, other, 2)
            case (
                ast.For(body=[*_, _, last])
                | ast.While(body=[*_, _, last])
                | ast.If(body=[*_, _, last])
            ):
                start = self._text.span(last)[0]  # A last statement that is indented too far.
                yield Mutation(start - (last.col_offset - node.col_offset), start, "", 2)
            case ast.FunctionDef(body=[*_, last]) | ast.AsyncFunctionDef(body=[*_, last]):
                yield from self._missing_return(last)

    def _missing_return(self, last: ast.stmt) -> Iterator[Mutation]:
        start, end = self._text.span(last)
        if isinstance(last, ast.Expr):
            yield Mutation(start, start, "return ", 1)
        if not isinstance(last, ast.Return):
            line_end = (self._text.source.text + "\n").index("\n", end)
            indent = self._text.source.lines[last.lineno - 1][: last.col_offset]
            for name in reversed(self._variables):
                yield Mutation(line_end, line_end, f"\n{indent}return {name}", 2)

    def _edges(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        """Bounds, and values that are shared or compared where they should be copied or cleaned."""
        of = self._text.of
        match node:
            case ast.Subscript(slice=ast.Slice(lower, upper)):
                for bound in filter(None, (lower, upper)):
                    yield from self._off_by_one(bound, 2)
            case ast.Subscript(slice=index):
                yield from self._off_by_one(index, 2)
            case ast.Return(ast.BinOp() | ast.Call() as value):
                yield from self._off_by_one(value, 4)
                yield self._put(value, f"abs({of(value)})", 4)
            case ast.For(iter=ast.Name() | ast.Attribute() | ast.Call() as items):
                yield self._put(items, f"list({of(items)})", 2)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from self._mutable_defaults(node)
            case ast.Name(name, ast.Load()) if name in self._variables:
                if isinstance(parent, ast.Assign | ast.Return):
                    yield self._put(node, f"{name}.copy()", 3)
                for method in ("lower", "strip", "upper"):
                    is_used_here = f".{method}()" in self._text.source.text
                    yield self._put(node, f"{name}.{method}()", 2.4 if is_used_here else 3.8)

    def _mutable_defaults(self, function: Function) -> Iterator[Mutation]:
        arguments, defaults = function.args.args, function.args.defaults
        first = (code_of(function) or function.body)[0]
        indent = self._text.source.lines[first.lineno - 1][: first.col_offset]
        step = indent[function.col_offset :]
        for argument, default in zip(reversed(arguments), reversed(defaults), strict=False):
            if isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call):
                (start, end), body = self._text.span(default), self._text.span(first)[0]
                name, value = argument.arg, self._text.of(default)
                fresh = f"if {name} is None:\n{indent}{step}{name} = {value}\n{indent}"
                yield Mutation(start, body, f"None{self._text.source.text[end:body]}{fresh}", 1)


def _not_behaviour(node: ast.AST) -> list[ast.AST]:
    """Annotations, decorators, error messages, and f-string parts, whose positions 3.11 lacks."""
    if isinstance(node, ast.JoinedStr | ast.Raise | ast.Assert):
        return list(ast.iter_child_nodes(node))
    parts = [getattr(node, "annotation", None), getattr(node, "returns", None), docstring_of(node)]
    return [*filter(None, parts), *getattr(node, "decorator_list", ())]
