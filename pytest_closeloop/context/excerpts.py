"""Renders a definition or a file as fenced code, under a `path::name` heading."""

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

_LONG_DOCSTRING = 6  # A docstring of more lines than this is left out of terse code.
_WINDOW = 25  # The lines shown on either side of an error in a large file.
_WHOLE_FILE = 100  # A file of up to this many lines is always shown whole.


def render(
    excerpt: Excerpt, evidence: Evidence, failures: Sequence[Failure], *, terse: bool = False
) -> str:
    """Return an excerpt's code under its heading.

    `failures` decide which part of a large file is shown. `terse` leaves out a long docstring,
    which is safe because an edit keeps a docstring that the reply omits.
    """
    source, definitions = evidence.find(excerpt.target)
    if excerpt.name:
        return f"{excerpt.target}\n{definition_text(source, definitions, terse)}"
    first, last = lines_to_show(source, failures)
    heading = "" if last - first + 1 == len(source.lines) else f", lines {first}-{last}"
    code = "\n".join(source.lines[first - 1 : last]).rstrip()
    return f"{source.path}{heading}\n{fenced(code, 'python' if source.is_python else '')}"


def definition_text(source: Source, definitions: list[Definition], terse: bool = False) -> str:
    """Return the fenced code of one name's definitions, below their imports and `class` lines.

    `@overload` stubs are left out, unless there is nothing else.
    """
    real = [d for d in definitions if not is_overload(d.node)] or definitions
    parts = ["\n".join(_definition_lines(source, definition, terse)) for definition in real]
    head = [*_imports_for(source, real), *_class_headers(source, real[0])] if real else []
    return fenced("\n".join([*head, "\n\n".join(parts)]))


def lines_to_show(source: Source, failures: Sequence[Failure]) -> tuple[int, int]:
    """Return the numbers of the first and last line to show of a file.

    That is the whole file, unless it is large and on a traceback. Then it is the top-level
    statements around the error or, if the error is inside a long one, a window of lines.
    """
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
    """Return a definition's lines. With `terse`, a long docstring is left out."""
    prose = docstring_of(definition.node) if terse else None
    if not prose or last_line(prose) - prose.lineno < _LONG_DOCSTRING:
        return source.lines[definition.start - 1 : definition.end]
    before = source.lines[definition.start - 1 : prose.lineno - 1]
    return before + source.lines[last_line(prose) : definition.end]


def _imports_for(source: Source, definitions: list[Definition]) -> Iterator[str]:
    """Yield the file's import statements, cut down to the names that the definitions use."""
    used = {name for definition in definitions for name in definition.mentions}
    for statement in imports_in(source.tree) if source.tree else ():
        if names := [alias for alias in statement.names if bound_name(alias) in used]:
            if isinstance(statement, ast.Import):
                yield ast.unparse(ast.Import(names))
            else:
                yield ast.unparse(ast.ImportFrom(statement.module, names, statement.level))


def _class_headers(source: Source, definition: Definition) -> Iterator[str]:
    """Yield the `class` line of each class that encloses a definition, outermost first."""
    for outer in source.definitions:
        node = outer.node
        if isinstance(node, ast.ClassDef) and outer.start < definition.start <= outer.end:
            bases = ", ".join(ast.unparse(base) for base in (*node.bases, *node.keywords))
            indent = source.lines[node.lineno - 1][: node.col_offset]
            yield f"{indent}class {node.name}{f'({bases})' if bases else ''}:"
