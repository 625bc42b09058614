"""Indents a reply's code to fit a file, and finds the comments that belong to a statement.

An `indent` is all the white space before a statement, and a `step` is one level of it.
"""

import ast
import re
import tokenize
from collections.abc import Iterator, Sequence
from io import StringIO

from ..core.source import Source, docstring_of, first_line, indent_of, last_line
from .pieces import Piece

_FILE_HEADER = re.compile(r"^#!|coding[:=]|(?i:copyright|spdx)")


def step_of(tree: ast.AST | None, lines: Sequence[str]) -> str:
    """Return one level of indentation as the code's outermost block has it, or "" without one."""
    for node in ast.walk(tree) if tree else ():
        body = getattr(node, "body", None)
        if isinstance(node, ast.stmt) and isinstance(body, list) and body[0].lineno > node.lineno:
            outer, inner = indent_of(lines[node.lineno - 1]), indent_of(lines[body[0].lineno - 1])
            if len(inner) == body[0].col_offset > len(outer):
                return inner[len(outer) :]
    return ""


def comments_start(lines: Sequence[str], node: ast.stmt) -> int:
    """Return the index of a statement's first line, or of the comments right above it.

    A shebang, an encoding or a copyright notice at the top belongs to the file, not the statement.
    """
    top = start = first_line(node) - 1
    while top and lines[top - 1].startswith(f"{indent_of(lines[start])}#"):
        top -= 1
    return start if not top and _FILE_HEADER.search("\n".join(lines[:start])) else top


def comments_end(lines: Sequence[str], node: ast.stmt) -> int:
    """Return the index of the line after a statement and any comments indented as its body."""
    depth, end = len(indent_of(lines[first_line(node) - 1])), last_line(node)
    for number in range(end, len(lines) if hasattr(node, "body") else end):
        line = lines[number]
        if line.lstrip().startswith("#") and len(indent_of(line)) > depth:
            end = number + 1
        elif line.strip():
            break
    return end


def shifted(line: str, old: str, new: str) -> str:
    """Return the line with the indentation `old` replaced by `new`, unless it is blank."""
    return new + line[len(old) :] if line.strip() and line.startswith(old) else line


def indent_piece(piece: Piece, indent: str, step: str, source: Source) -> list[str]:
    """Return a piece's lines, moved to stand at `indent` in the file `source`."""
    strings = string_lines(piece, indent, step, source)
    return [
        strings.get(n, shifted(line, piece.indent, indent)) for n, line in enumerate(piece.lines)
    ]


def string_lines(piece: Piece, indent: str, step: str, source: Source) -> dict[int, str]:
    """Return the continuation lines of a piece's multi-line strings, by index, for `indent_piece`.

    Moving such a line changes the string's value. So a string is moved with the code if only its
    moved form is in the file, and stays if only the form that was sent is. If the file has both or
    neither, only a docstring moves.
    """
    own_step = step_of(piece.node, piece.block)
    found: dict[int, str] = {}
    for start, stop, is_docstring in _multiline_strings(piece):
        as_sent = piece.lines[start:stop]
        moved = [_shift_string_line(line, piece.indent, indent, own_step, step) for line in as_sent]
        if moved != as_sent:
            has_sent, has_moved = ("\n".join(["", *s]) in source.text for s in (as_sent, moved))
            moves = is_docstring if has_sent == has_moved else has_moved
            as_sent = moved if moves else as_sent
        # Earlier entries win, so that a whole f-string overrides its parts.
        found = dict(enumerate(as_sent, start)) | found
    return found


def _shift_string_line(line: str, old: str, new: str, old_step: str, new_step: str) -> str:
    """Move a line from the indent `old` to `new`, converting its first step too if it has one."""
    is_in_body = old_step and new_step and line.startswith(old + old_step)
    return shifted(line, old + old_step, new + new_step) if is_in_body else shifted(line, old, new)


def _multiline_strings(piece: Piece) -> Iterator[tuple[int, int, bool]]:
    """Yield `(start, stop, is_docstring)` for each string that spans lines.

    `piece.lines[start:stop]` are the string's lines after its first.
    """
    top = first_line(piece.node)
    prose = {doc.value for node in ast.walk(piece.node) if (doc := docstring_of(node))}
    prose |= {piece.node.value} if isinstance(piece.node, ast.Expr) else set()
    # Only a string's token spans lines. Short strings that are joined over several lines do not.
    tokens = tokenize.generate_tokens(StringIO("\n".join(piece.lines)).readline)
    inner = {number for token in tokens for number in range(token.start[0], token.end[0])}
    for node in ast.walk(piece.node):
        if isinstance(node, ast.Constant | ast.JoinedStr) and last_line(node) > node.lineno:
            start, stop = node.lineno - top + 1, last_line(node) - top + 1
            if not inner.isdisjoint(range(start, stop)):
                yield start, stop, node in prose
