"""Generates single edits that undo common slips, or that make one for the tests to notice.

Each edit has a cost, and the search tries the cheapest first. A lower cost means a likelier, more
general edit: `<=` for `<` costs 1, while wrapping a result in `abs()` costs 4.
"""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise

from .source import Definition, Function, code_of, docstring_of, variables_in
from .spans import Mutation, Node, Text

DROPPED = "None"  # This stands in place of a call that is dropped.
_COMMENT_OR_CODE = re.compile(r"#.*|(?P<code>[^#\n]+)")
# For each operator: how it is written, then its replacements, likeliest first.
_OPERATORS: dict[type, tuple[str, ...]] = {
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
# Each string lists functions or methods that are easily mistaken for one another.
_CONFUSED_NAMES = (
    *("min max", "any all", "floor ceil", "int round float", "sum len", "append extend"),
    *("lower upper title", "strip lstrip rstrip", "startswith endswith", "keys values items"),
    *("find rfind", "split rsplit", "partition rpartition", "match search fullmatch"),
    *("sorted reversed", "pop popleft", "remove discard", "copy deepcopy", "union intersection"),
)
# The exceptions to try in an `except` clause that catches a built-in one.
_ERRORS = (
    "ValueError",
    "TypeError",
    "KeyError",
    "IndexError",
    "AttributeError",
    "ZeroDivisionError",
)
# Expressions that need no parentheses after `not` or before `is None`.
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant)
# A text that these hold is often a message or a key, which is for no test to pin.
_TAKES_WORDS = (ast.Call, ast.keyword, ast.Subscript, ast.Dict, ast.BinOp)
_TUNING = re.compile(r"timeout|stacklevel|delay|maxsize|chunk|buf")
_LOGS = re.compile(
    r"(?is)(.*[._])?(get_?)?log(ger|ging)?(\(.*\))?"
    r"\.(debug|info|warn(ing)?|error|exception|critical|log|get_?logger)"
)


class Mutator:
    """A Mutator generates the mutations of one definition.

    It does not check them: some change nothing or do not parse, and the search drops those.
    """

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
        """Yield the mutations of every node in the definition, breadth first."""
        top = self._definition.node
        pending: list[tuple[ast.AST, ast.AST]] = [(top, top)]
        while pending:
            node, parent = pending.pop(0)
            skipped = _children_to_skip(node)
            pending += [(n, node) for n in ast.iter_child_nodes(node) if n not in skipped]
            yield from self._mutate_operators(node)
            yield from self._mutate_values(node, parent)
            yield from self._mutate_calls(node, parent)
            yield from self._mutate_flow(node)
            yield from self._mutate_edge_cases(node, parent)

    def probes(self, parts: Sequence[ast.AST]) -> Iterator[Mutation]:
        """Yield slips in some parts of one statement, which a test of that statement should notice.

        Only edits that nearly always change the result are among them: the likeliest other
        operator, the next number, another text and a dropped call.
        """
        pending = [(part, part) for part in parts]
        while pending:
            node, parent = pending.pop(0)
            if _is_tuning(node):
                continue
            pending += [
                (n, node) for n in ast.iter_child_nodes(node) if n not in _children_to_skip(node)
            ]
            match node:
                case ast.Expr(ast.Call() | ast.Await(ast.Call())):
                    yield self._put(node, DROPPED, 1)
                case ast.BinOp(ast.Constant(str())) | ast.BinOp(_, _, ast.Constant(str())):
                    pass  # Any other operator on a text only raises an error.
                case ast.Compare() | ast.BoolOp() | ast.BinOp() | ast.AugAssign() | ast.UnaryOp():
                    yield from islice(self._mutate_operators(node), 1)
                case ast.Constant(bool() | int() | float()):
                    yield from islice(self._mutate_values(node, parent), 1)
                case ast.Constant(str()) | ast.JoinedStr() if not isinstance(parent, _TAKES_WORDS):
                    yield self._put(node, '"?"', 3)

    def _put(self, node: Node, new: str, cost: float) -> Mutation:
        """Return the mutation that puts the code `new` in place of a node."""
        return Mutation(*self._text.span(node), new, cost)

    def _swap(self, one: ast.expr, other: ast.expr, cost: float) -> Mutation:
        """Return the mutation that exchanges two expressions. `one` must come first in the file."""
        (a, b), (c, d) = self._text.span(one), self._text.span(other)
        text = self._text.source.text
        return Mutation(a, d, text[c:d] + text[b:c] + text[a:b], cost)

    def _other_operators(self, left: ast.expr, right: ast.expr, op: ast.AST) -> Iterator[Mutation]:
        """Yield each replacement for the operator that stands between `left` and `right`."""
        start, end = self._text.span(left)[1], self._text.span(right)[0]
        old, *others = _OPERATORS.get(type(op), ("",))
        for piece in _COMMENT_OR_CODE.finditer(self._text.source.text, start, end):
            if (code := piece["code"]) and old in code:
                for place, new in enumerate(others):
                    yield Mutation(*piece.span(), code.replace(old, new, 1), 1 + place / 2)

    def _mutate_operators(self, node: ast.AST) -> Iterator[Mutation]:
        """Yield edits that change or drop an operator, or swap or drop its operands.

        `a or b` also becomes `b if a is None else a`, for a value such as 0 that is false but
        valid.
        """
        code = self._text.code
        match node:
            case ast.Compare(left, ops, rights):
                for one, other, comparison in zip([left, *rights], rights, ops, strict=False):
                    yield from self._other_operators(one, other, comparison)
            case ast.BoolOp(logic, [one, other, *rest]):
                yield from self._other_operators(one, other, logic)
                if isinstance(logic, ast.Or) and not rest:
                    unless_none = f"{code(other)} if {code(one)} is None else {code(one)}"
                    yield self._put(node, unless_none, 2.5)
            case ast.AugAssign(target, op, value):
                yield from self._other_operators(target, value, op)
                yield self._put(node, f"{code(target)} = {code(value)}", 2.5)
            case ast.UnaryOp(ast.Not() | ast.USub(), operand):
                yield self._put(node, code(operand), 1.5)
            case ast.BinOp(left, op, right):
                yield from self._other_operators(left, right, op)
                yield self._swap(left, right, 2)
                yield self._put(node, code(left), 1.5 if code(right) == "1" else 3.5)
                yield from self._add_parentheses(node)

    def _add_parentheses(self, node: ast.BinOp) -> Iterator[Mutation]:
        """Yield forgotten parentheses: `(a + b) / 2` for `a + b / 2`, or `a * (b + 1)`."""
        span, text = self._text.span, self._text.source.text
        first = node.right
        while isinstance(first, ast.BinOp):
            first = first.left
        last = node.left.right if isinstance(node.left, ast.BinOp) else node.left
        for start, end in ((span(node)[0], span(first)[1]), (span(last)[0], span(node)[1])):
            if (start, end) != span(node):
                yield Mutation(start, end, f"({text[start:end]})", 1.5)

    def _mutate_values(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        """Yield edits that use another constant, variable or attribute, or swap two values."""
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
                yield from self._mutate_f_string(node)

    def _mutate_f_string(self, node: ast.JoinedStr) -> Iterator[Mutation]:
        """Yield edits that swap neighbouring fields of an f-string, or give one a number format."""
        code = self._text.code(node)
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

    def _mutate_calls(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        """Yield edits that call a similar function, or swap, add or shift arguments.

        A method's result that is thrown away is also assigned: `s.strip()` becomes `s = s.strip()`.
        """
        if not isinstance(node, ast.Call):
            return
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        end, close = self._text.span(node.func)[1], self._text.span(node)[1] - 1
        for family in (family.split() for family in _CONFUSED_NAMES if name in family.split()):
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
            yield self._put(
                node, f"{self._text.code(node.func.value)} = {self._text.code(node)}", 1.5
            )

    def _off_by_one(self, node: ast.expr, cost: float) -> Iterator[Mutation]:
        """Yield `node + 1` and `node - 1`, except for a constant, which `_mutate_values` varies."""
        if not isinstance(node, ast.Constant):
            for step in ("+ 1", "- 1"):
                yield self._put(node, f"{self._text.code(node)} {step}", cost)

    def _mutate_flow(self, node: ast.AST) -> Iterator[Mutation]:
        """Yield edits to conditions, loops, assignments, `except` clauses and missing returns."""
        code = self._text.code
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            test = node.test
            negated = f"not {code(test)}" if isinstance(test, _ATOMS) else f"not ({code(test)})"
            yield self._put(test, negated, 2.2)
            if isinstance(test, ast.UnaryOp) and isinstance(test.operand, _ATOMS):
                yield self._put(test, f"{code(test.operand)} is None", 1.5)
            elif isinstance(test, _ATOMS):
                yield self._put(test, f"{code(test)} is not None", 1.5)
        match node:
            case ast.Break() | ast.Continue():
                yield self._put(node, "continue" if isinstance(node, ast.Break) else "break", 1.5)
            case ast.Assign([target], value) if isinstance(self._definition.node, Function):
                yield self._put(node, f"{code(target)} += {code(value)}", 2.5)
            case ast.ExceptHandler(type=ast.Name(name) as caught) if hasattr(builtins, name):
                for other in _ERRORS:
                    yield self._put(caught, other, 2)
            case (
                ast.For(body=[*_, _, last])
                | ast.While(body=[*_, _, last])
                | ast.If(body=[*_, _, last])
            ):
                start = self._text.span(last)[0]  # Move the block's last statement out of it.
                yield Mutation(start - (last.col_offset - node.col_offset), start, "", 2)
            case ast.FunctionDef(body=[*_, last]) | ast.AsyncFunctionDef(body=[*_, last]):
                yield from self._missing_return(last)

    def _missing_return(self, last: ast.stmt) -> Iterator[Mutation]:
        """Yield edits that return a function's last expression, or one of its variables."""
        start, end = self._text.span(last)
        if isinstance(last, ast.Expr):
            yield Mutation(start, start, "return ", 1)
        if not isinstance(last, ast.Return):
            line_end = (self._text.source.text + "\n").index("\n", end)
            indent = self._text.source.lines[last.lineno - 1][: last.col_offset]
            for name in reversed(self._variables):
                yield Mutation(line_end, line_end, f"\n{indent}return {name}", 2)

    def _mutate_edge_cases(self, node: ast.AST, parent: ast.AST) -> Iterator[Mutation]:
        """Yield edits that shift an index or a result by one, or copy or normalise a value.

        Examples are `items[i - 1]`, `for x in list(items)`, `name.copy()` and `name.lower()`.
        """
        code = self._text.code
        match node:
            case ast.Subscript(slice=ast.Slice(lower, upper)):
                for bound in filter(None, (lower, upper)):
                    yield from self._off_by_one(bound, 2)
            case ast.Subscript(slice=index):
                yield from self._off_by_one(index, 2)
            case ast.Return(ast.BinOp() | ast.Call() as value):
                yield from self._off_by_one(value, 4)
                yield self._put(value, f"abs({code(value)})", 4)
            case ast.For(iter=ast.Name() | ast.Attribute() | ast.Call() as items):
                yield self._put(items, f"list({code(items)})", 2)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield from self._mutable_defaults(node)
            case ast.Name(name, ast.Load()) if name in self._variables:
                if isinstance(parent, ast.Assign | ast.Return):
                    yield self._put(node, f"{name}.copy()", 3)
                for method in ("lower", "strip", "upper"):
                    is_used_here = f".{method}()" in self._text.source.text
                    yield self._put(node, f"{name}.{method}()", 2.4 if is_used_here else 3.8)

    def _mutable_defaults(self, function: Function) -> Iterator[Mutation]:
        """Yield edits that replace a default such as `x=[]` by None, and build it in the body."""
        arguments, defaults = function.args.args, function.args.defaults
        first = (code_of(function) or function.body)[0]
        indent = self._text.source.lines[first.lineno - 1][: first.col_offset]
        step = indent[function.col_offset :]
        for argument, default in zip(reversed(arguments), reversed(defaults), strict=False):
            if isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call):
                (start, end), body = self._text.span(default), self._text.span(first)[0]
                name, value = argument.arg, self._text.code(default)
                fresh = f"if {name} is None:\n{indent}{step}{name} = {value}\n{indent}"
                yield Mutation(start, body, f"None{self._text.source.text[end:body]}{fresh}", 1)


def _is_tuning(node: ast.AST) -> bool:
    """Say whether a node sets a time or a size that no test should pin, or only logs."""
    match node:
        case ast.keyword(str(name)):
            return bool(_TUNING.search(name))
        case ast.Call(function) | ast.Expr(ast.Call(function) | ast.Await(ast.Call(function))):
            return is_logging(node) or ast.unparse(function).endswith("sleep")
    return False


def is_logging(node: ast.AST) -> bool:
    """Say whether a call, or a statement that is only a call, uses a logger."""
    call = node.value if isinstance(node, ast.Expr | ast.Assign) else node
    return isinstance(call, ast.Call) and bool(_LOGS.fullmatch(ast.unparse(call.func)))


def _children_to_skip(node: ast.AST) -> list[ast.AST]:
    """Return the children of a node that are not mutated.

    Annotations, docstrings, decorators and the parts of `raise` and `assert` are left alone. So are
    the parts of an f-string, whose positions Python 3.11 does not give.
    """
    if isinstance(node, ast.JoinedStr | ast.Raise | ast.Assert):
        return list(ast.iter_child_nodes(node))
    parts = [getattr(node, "annotation", None), getattr(node, "returns", None), docstring_of(node)]
    return [*filter(None, parts), *getattr(node, "decorator_list", ())]
