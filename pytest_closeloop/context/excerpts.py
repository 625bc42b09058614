"""Whole definitions under their `path::name`, with what it takes to read them."""

import ast
from collections.abc import Iterator, Sequence

from ..core.source import Definition, Source, bound_name, docstring_of, imports_in, last_line
from ..records import Excerpt, Failure
from .evidence import Evidence
from .failures import fenced

_LONG_DOCSTRING = 6  # Lines.
_WINDOW = 25  # Lines either side of an error, in a file too large to show.


def render(
    excerpt: Excerpt, evidence: Evidence, failures: Sequence[Failure] = (), *, terse: bool = False
) -> str:
    """An excerpt's code under its heading.

    `terse` leaves out a long docstring, which an edit then keeps.
    """
    source, definitions = evidence.find(excerpt.target)
    if not excerpt.name:
        return _file(source, failures)
    real = [d for d in definitions if "overload" not in _decorators(d)] or definitions
    parts = ["\n".join(_lines(source, definition, terse)) for definition in real]
    head = [*imports_for(source, real), *headers(source, real[0])] if real else []
    return f"{excerpt.target}\n" + fenced("\n".join([*head, "\n\n".join(parts)]))


def _file(source: Source, failures: Sequence[Failure]) -> str:
    language = "python" if source.is_python else ""
    lines = [frame.line for f in failures for frame in f.frames if frame.path == source.path]
    if not lines or len(source.lines) <= 4 * _WINDOW:
        return f"{source.path}\n{fenced(source.text.rstrip(), language)}"
    start = max(lines[-1] - _WINDOW, 0)
    part = source.lines[start : lines[-1] + _WINDOW]
    heading = f"{source.path} (lines {start + 1} to {start + len(part)})"
    return f"{heading}\n" + fenced("\n".join(part), language)


def _decorators(definition: Definition) -> str:
    return " ".join(map(ast.unparse, getattr(definition.node, "decorator_list", ())))


def _lines(source: Source, definition: Definition, terse: bool) -> list[str]:
    prose = docstring_of(definition.node) if terse else None
    if not prose or last_line(prose) - prose.lineno < _LONG_DOCSTRING:
        return source.lines[definition.start - 1 : definition.end]
    before = source.lines[definition.start - 1 : prose.lineno - 1]
    return before + source.lines[last_line(prose) : definition.end]


def imports_for(source: Source, definitions: list[Definition]) -> Iterator[str]:
    used = {name for definition in definitions for name in definition.mentions}
    for statement in imports_in(source.tree) if source.tree else ():
        if names := [alias for alias in statement.names if bound_name(alias) in used]:
            if isinstance(statement, ast.Import):
                yield ast.unparse(ast.Import(names))
            else:
                yield ast.unparse(ast.ImportFrom(statement.module, names, statement.level))


def headers(source: Source, definition: Definition) -> Iterator[str]:
    """The `class` lines above a method."""
    for outer in source.definitions:
        node = outer.node
        if isinstance(node, ast.ClassDef) and outer.start < definition.start <= outer.end:
            bases = ", ".join(ast.unparse(base) for base in (*node.bases, *node.keywords))
            indent = source.lines[node.lineno - 1][: node.col_offset]
            yield f"{indent}class {node.name}{f'({bases})' if bases else ''}:"
