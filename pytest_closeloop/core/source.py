"""Reads a file's bytes as text, and finds the definitions in Python code."""

import ast
import codecs
import io
import re
import tokenize
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_DEEPEST = 100  # An expression that is nested deeper than this is cut; see `_cut_deep_expressions`.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Definition:
    """A Definition is a function, a class, or an assignment outside functions."""

    name: str  # The qualified name, such as `Cart.total` or `outer.inner`.
    kind: Literal["function", "class", "assignment"]
    start: int  # The first line, decorators included. Lines count from 1.
    end: int
    nested: bool  # Whether it stands inside a function.
    node: ast.stmt = field(compare=False, repr=False)

    @property
    def parent(self) -> str:
        """Return the qualified name of the class or function that holds it, if any."""
        return self.name.rpartition(".")[0]

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def mentions(self) -> frozenset[str]:
        """Return every variable and attribute that its code names."""
        return frozenset(names_in(self.node))


@dataclass(frozen=True)
class Source:
    """A Source is a file's bytes, decoded and parsed on demand the way that Python does it."""

    path: str
    data: bytes

    @cached_property
    def encoding(self) -> str:
        if self.is_python:
            try:
                return tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]
            except SyntaxError:
                pass
        return "utf-8-sig" if self.data.startswith(codecs.BOM_UTF8) else "utf-8"

    @property
    def is_python(self) -> bool:
        return self.path.endswith((".py", ".pyi"))

    @cached_property
    def raw_lines(self) -> list[str]:
        """Return the lines with their endings. Unlike in `splitlines`, a form feed ends none."""
        return _LINE.findall(self.data.decode(self.encoding, "surrogateescape"))

    @cached_property
    def lines(self) -> list[str]:
        """Return the lines without their endings."""
        return [line.rstrip("\r\n") for line in self.raw_lines]

    @cached_property
    def text(self) -> str:
        """Return the text, with every line ending turned into a line feed."""
        return re.sub(r"\r\n?", "\n", "".join(self.raw_lines))

    @cached_property
    def newline(self) -> str:
        """Return the line ending that the file uses most."""
        endings = Counter(map(ending_of, self.raw_lines))
        del endings[""]
        return endings.most_common(1)[0][0] if endings else "\n"

    @cached_property
    def tree(self) -> ast.Module | None:
        """Return the syntax tree, or None if the file is not Python or does not parse."""
        tree = parse(self.text) if self.is_python else None
        if tree:
            _cut_deep_expressions(tree)
        return tree

    @cached_property
    def meaning(self) -> str:
        """Return a string that is equal for versions that differ only in comments and layout."""
        try:
            return ast.dump(self.tree) if self.tree else self.text
        except RecursionError:
            return self.text

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(definitions_in(self.tree)) if self.tree else []

    @cached_property
    def _by_name(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            found.setdefault(definition.name, []).append(definition)
        return found

    def named(self, name: str) -> list[Definition]:
        """Return the definitions with this qualified name."""
        return self._by_name.get(name, [])

    @cached_property
    def _by_short_name(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            found.setdefault(definition.short_name, []).append(definition)
        return found

    def with_short_name(self, short_name: str) -> list[Definition]:
        """Return the definitions with this short name, in whichever class or function."""
        return self._by_short_name.get(short_name, [])

    def definition_at(self, line: int) -> Definition | None:
        """Return the method, function or assignment that holds a line, or else the class."""
        found = [d for d in self.definitions if d.start <= line <= d.end and not d.nested]
        return found[-1] if found else None

    def code(self, definition: Definition) -> str:
        return "\n".join(self.lines[definition.start - 1 : definition.end])

    def column(self, line: int, offset: int) -> int:
        """Convert one of ast's column offsets, which count UTF-8 bytes, into characters."""
        encoded = self.lines[line - 1].encode(errors="surrogateescape")
        return len(encoded[:offset].decode(errors="surrogateescape"))


def parse(text: str) -> ast.Module | None:
    """Return the syntax tree of some code, or None if it does not parse."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _cut_deep_expressions(tree: ast.Module) -> None:
    """Put a name in place of each expression that is nested too deeply for recursive code.

    A generated sum of a thousand terms is a tree of that depth, which `ast.dump` cannot print.
    The name is a digest of the part that was cut, so two versions of it still differ.
    """
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                pending.append((child, depth))
            elif depth >= _DEEPEST and child is getattr(node, node._fields[0]):
                values = (
                    v
                    for n in ast.walk(child)
                    for v in (type(n), *dict(ast.iter_fields(n)).values())
                )
                parts = [value for value in values if isinstance(value, type | str | int | float)]
                name = ast.Name(f"_cut_{zlib.crc32(ascii(parts).encode())}", ast.Load())
                setattr(node, node._fields[0], ast.copy_location(name, child))
            elif child.end_lineno != child.lineno or (child.end_col_offset or 0) > _DEEPEST:
                pending.append((child, depth + 1))


def ending_of(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def indent_of(line: str) -> str:
    """Return a line's indentation. As in Python, it starts anew after a form feed."""
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def first_line(node: ast.stmt) -> int:
    """Return the line on which a statement begins, decorators included."""
    decorators = getattr(node, "decorator_list", [])
    return int(decorators[0].lineno) if decorators else node.lineno


def last_line(node: ast.stmt | ast.expr | ast.ExceptHandler) -> int:
    return node.end_lineno or node.lineno


def name_of(node: ast.AST) -> str:
    """Return the name that a statement defines, or an empty string if it defines none."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign(targets=[ast.Name(name), *_]) | ast.AnnAssign(target=ast.Name(name)):
            return name
        case ast.Assign(targets=[ast.Tuple(elts=[ast.Name(name), *_]), *_]):
            return name
    alias = getattr(node, "name", None)  # This finds `type X = ...`, a node that Python 3.11 lacks.
    return alias.id if isinstance(alias, ast.Name) else ""


def is_overload(node: ast.AST) -> bool:
    """Say whether a node is an `@overload` stub, which shares its name with the real function."""
    decorators = getattr(node, "decorator_list", ())
    return any(ast.unparse(decorator).endswith("overload") for decorator in decorators)


def docstring_of(node: ast.AST) -> ast.Expr | None:
    if isinstance(node, Scope | ast.Module):
        match node.body:
            case [ast.Expr(ast.Constant(str())) as docstring, *_]:
                return docstring
    return None


def code_of(scope: Scope | ast.Module) -> list[ast.stmt]:
    """Return the statements of a body, without its docstring."""
    return scope.body[1:] if docstring_of(scope) else scope.body


def definitions_in(scope: ast.AST, prefix: str = "", nested: bool = False) -> Iterator[Definition]:
    """Yield the definitions under a node at any depth, each before those inside it."""
    for node in ast.iter_child_nodes(scope):
        name = prefix + name_of(node)
        if isinstance(node, Scope):
            is_class = isinstance(node, ast.ClassDef)
            span = first_line(node), last_line(node)
            yield Definition(name, "class" if is_class else "function", *span, nested, node)
            yield from definitions_in(node, f"{name}.", nested or not is_class)
        elif isinstance(node, ast.stmt) and name != prefix:
            if not nested:
                yield Definition(name, "assignment", node.lineno, last_line(node), False, node)
        elif isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from definitions_in(node, prefix, nested)


def names_in(tree: ast.AST) -> Iterator[str]:
    """Yield every variable and attribute that the code names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr


def variables_in(tree: ast.AST) -> list[str]:
    """Return the parameters and the names that the code assigns to, each once."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            names.append(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return list(dict.fromkeys(names))


def imports_in(scope: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yield a module's imports, including those under `if` and `try` but not in functions."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            yield from imports_in(node)


def bound_name(alias: ast.alias) -> str:
    """Return the name that an import binds: `os` for `import os.path`."""
    return alias.asname or alias.name.partition(".")[0]
