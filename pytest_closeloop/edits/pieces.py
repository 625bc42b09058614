"""Cuts a block of code from a reply into its statements."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.source import Function, first_line, indent_of, is_overload, last_line, name_of
from ..core.text import clip
from .elision import is_placeholder
from .splicing import EditError

_PRAGMA = re.compile(r"#\s*(?:noqa|nosec|pragma|\w+:\s*(?:ignore|disable)).*")


@dataclass(frozen=True, eq=False)
class Piece:
    """A Piece is one statement of a reply's block. Pieces are compared by identity."""

    node: ast.stmt
    block: tuple[str, ...]  # All the lines of the block, to which the node's line numbers refer.

    @property
    def name(self) -> str:
        """Return the name that the statement defines, or "" if it is no definition."""
        return name_of(self.node)

    @property
    def label(self) -> str:
        """Return what a message calls the piece: its name, or else the start of its code."""
        return self.name or f"`{clip(self.lines[0].strip(), 60)}`"

    @cached_property
    def dump(self) -> str:
        """Return a text that is equal for statements that differ only in comments and layout."""
        return ast.dump(self.node)

    @cached_property
    def lines(self) -> list[str]:
        """Return the lines as sent, or as `ast` writes them if other code shares a line."""
        lines = list(self.block[first_line(self.node) - 1 : last_line(self.node)])
        before = self.block[self.node.lineno - 1].encode(errors="replace")[: self.node.col_offset]
        after = lines[-1].encode(errors="replace")[self.node.end_col_offset :].lstrip(b" \t;")
        shares_a_line = before.strip() or after[:1] not in (b"", b"#")
        return ast.unparse(self.node).split("\n") if shares_a_line else lines

    @property
    def indent(self) -> str:
        return indent_of(self.lines[0])

    @property
    def comments_above(self) -> list[str]:
        """Return the comments right above the statement, unindented and without placeholders."""
        top = start = first_line(self.node) - 1
        while top and self.block[top - 1].startswith(f"{self.indent}#"):
            top -= 1
        return [line.strip() for line in self.block[top:start] if not is_placeholder(line)]

    @property
    def comments_below(self) -> list[str]:
        """Return the lines after the statement that are blank or indented as if in its body."""
        below = []
        for number in range(last_line(self.node), len(self.block)):
            line = self.block[number]
            if line.strip() and len(indent_of(line)) <= len(self.indent):
                break
            below.append(line)
        return below

    @property
    def pragmas(self) -> list[str]:
        """Return the comments that speak to a tool, such as `noqa` and `type: ignore`."""
        return _PRAGMA.findall("\n".join(self.lines))

    @cached_property
    def members(self) -> list["Piece"]:
        """Return the statements of a class's body. Any other piece has none."""
        body = self.node.body if isinstance(self.node, ast.ClassDef) else []
        return [replace(self, node=node) for node in body]

    @property
    def lines_between_members(self) -> list[str]:
        """Return the lines of a class outside its members: the header, comments and filler."""
        code = [member.node for member in self.members if not member.is_filler]
        taken = {number for node in code for number in range(first_line(node), last_line(node) + 1)}
        numbered = enumerate([*self.lines, *self.comments_below], first_line(self.node))
        return [line for number, line in numbered if number not in taken]

    @property
    def is_filler(self) -> bool:
        """Tell whether the statement is `pass` or `...`."""
        return (
            isinstance(self.node, ast.Pass) or self.dump == "Expr(value=Constant(value=Ellipsis))"
        )

    @property
    def is_overload(self) -> bool:
        return is_overload(self.node)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_method(self) -> bool:
        """Tell whether this is a function whose first parameter is `self` or `cls`."""
        if not isinstance(self.node, Function):
            return False
        first = [*self.node.args.posonlyargs, *self.node.args.args][:1]
        return any(argument.arg in ("self", "cls") for argument in first)

    @property
    def looks_like_a_test(self) -> bool:
        """Tell whether this is a function or class named like `test_a`, `TestA` or `ATests`."""
        is_scope = isinstance(self.node, Function | ast.ClassDef)
        return is_scope and bool(re.match(r"test(_|$)|Test[A-Z_]|\w+Test(s|Case)?$", self.name))


def split(code: str) -> list[Piece]:
    """Parse a block into its top-level statements. Raise EditError if it does not parse.

    A method may come indented, with or without imports above it. Such code is parsed under an added
    `if 'indented':` line, so that its text need not change.
    """
    lines = code.split("\n")
    first = next((n for n, s in enumerate(lines) if not re.match(r"\s*(#|$)|import |from ", s)), 0)
    attempts = [lines]
    if indent_of(lines[first]):
        attempts.insert(0, [*lines[:first], "if 'indented':", *lines[first:]])
    errors = []
    for attempt in attempts:
        try:
            body = ast.parse("\n".join(attempt)).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            errors.append(error)
        else:
            nodes = [inner for node in body for inner in _unwrapped(node)]
            block = tuple(attempt)
            return [Piece(node, block) for node in nodes]
    raise EditError(f"The code does not parse: {syntax_problem(errors[0])}")


def _unwrapped(node: ast.stmt) -> list[ast.stmt]:
    """Return the statements under the `if` that `split` added, or else the node itself."""
    match node:
        case ast.If(test=ast.Constant("indented")):
            return node.body
    return [node]


def syntax_problem(error: BaseException) -> str:
    """Describe an error from the parser or compiler, quoting the faulty line if it is known."""
    if isinstance(error, SyntaxError):
        return f"{error.msg} at `{error.text.strip()}`" if error.text else str(error.msg)
    return str(error) or type(error).__name__
