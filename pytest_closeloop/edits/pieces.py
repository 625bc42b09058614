"""A block of a reply, cut into its statements."""

import ast
import re
from dataclasses import dataclass, replace

from ..source import Function, first_line, indent_of, last_line, name_of
from .lines import EditError


@dataclass(frozen=True)
class Piece:
    node: ast.stmt
    block: tuple[str, ...]  # All the lines of the block.

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def lines(self) -> list[str]:
        return list(self.block[first_line(self.node) - 1 : last_line(self.node)])

    @property
    def indent(self) -> str:
        return indent_of(self.lines[0])

    @property
    def comments_above(self) -> list[str]:
        top = start = first_line(self.node) - 1
        while top and self.block[top - 1].startswith(f"{self.indent}#"):
            top -= 1
        return list(self.block[top:start])

    @property
    def comments_below(self) -> list[str]:
        """Those indented as if they were part of the body."""
        below = []
        for line in self.block[last_line(self.node) :]:
            if line.strip() and len(indent_of(line)) <= len(self.indent):
                break
            below.append(line)
        return below

    @property
    def members(self) -> list["Piece"]:
        body = self.node.body if isinstance(self.node, ast.ClassDef) else []
        return [replace(self, node=node) for node in body]

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_method(self) -> bool:
        if not isinstance(self.node, Function):
            return False
        first = [*self.node.args.posonlyargs, *self.node.args.args][:1]
        return any(argument.arg in ("self", "cls") for argument in first)

    @property
    def looks_like_a_test(self) -> bool:
        is_scope = isinstance(self.node, Function | ast.ClassDef)
        return is_scope and bool(re.match(r"test(_|$)|Test[A-Z_]|\w+Test(s|Case)?$", self.name))


def split(code: str) -> list[Piece]:
    """Methods may come indented, with or without imports above them."""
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
            return [Piece(node, tuple(attempt)) for node in nodes]
    raise EditError(f"The code does not parse: {syntax_problem(errors[0])}")


def _unwrapped(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.If(test=ast.Constant("indented")):
            return node.body
    return [node]


def syntax_problem(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.msg} at `{error.text.strip()}`" if error.text else str(error.msg)
    return str(error) or type(error).__name__
