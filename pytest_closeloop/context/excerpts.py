"""Whole definitions under their `path::name`, with what it takes to read them."""

import ast
from collections.abc import Iterator, Sequence

from ..core.source import (
    Definition,
    Source,
    bound_name,
    docstring_of,
    first_line,
    imports_in,
    is_overload,
    last_line,
)
from ..records import Excerpt, Failure
from .evidence import Evidence
from .failures import fenced

_LONG_DOCSTRING = 6  # Lines.
_WINDOW = 25  # Lines either side of an error, in a file too large to show.
_WHOLE_FILE = 100  # Lines.


def render(
    excerpt: Excerpt, evidence: Evidence, failures: Sequence[Failure] = (), *, terse: bool = False
) -> str:
    """An excerpt's code under its heading.

    `terse` leaves out a long docstring, which an edit then keeps.
    """
    source, definitions = evidence.find(excerpt.target)
    if excerpt.name:
        return f"{excerpt.target}\n{definition_text(source, definitions, terse)}"
    first, last = lines_to_show(source, failures)
    heading = "" if last - first + 1 == len(source.lines) else f", lines {first}-{last}"
    code = "\n".join(source.lines[first - 1 : last]).rstrip()
    return f"{source.path}{heading}\n{fenced(code, 'python' if source.is_python else '')}"


def definition_text(source: Source, definitions: list[Definition], terse: bool = False) -> str:
    real = [d for d in definitions if not is_overload(d.node)] or definitions
    parts = ["\n".join(_definition_lines(source, definition, terse)) for definition in real]
    head = [*imports_for(source, real), *class_headers(source, real[0])] if real else []
    return fenced("\n".join([*head, "\n\n".join(parts)]))


def lines_to_show(source: Source, failures: Sequence[Failure]) -> tuple[int, int]:
    """All of a small file. Of a large one, the whole statements around an error in it."""
    lines = [frame.line for f in failures for frame in f.frames if frame.path == source.path]
    if not lines or len(source.lines) <= _WHOLE_FILE:
        return 1, len(source.lines)
    line = lines[-1]
    spans = [(first_line(s), last_line(s)) for s in (source.tree.body if source.tree else ())]
    near = [
        (start, end)
        for start, end in spans
        if (start <= line <= end and end - start < _WHOLE_FILE)
        or line - _WINDOW <= start <= end <= line + _WINDOW
    ]
    if any(start <= line <= end for start, end in near):
        return near[0][0], near[-1][1]
    return max(line - _WINDOW, 1), min(line + _WINDOW, len(source.lines))


def _definition_lines(source: Source, definition: Definition, terse: bool) -> list[str]:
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


def class_headers(source: Source, definition: Definition) -> Iterator[str]:
    """The `class` lines above a method."""
    for outer in source.definitions:
        node = outer.node
        if isinstance(node, ast.ClassDef) and outer.start < definition.start <= outer.end:
            bases = ", ".join(ast.unparse(base) for base in (*node.bases, *node.keywords))
            indent = source.lines[node.lineno - 1][: node.col_offset]
            yield f"{indent}class {node.name}{f'({bases})' if bases else ''}:"
