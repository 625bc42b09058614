"""Lays a reply's definition out with the file's own indentation, through libcst."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from ..source import Source, docstring_of, first_line, indent_of, last_line
from .pieces import Piece


def laid_out(piece: Piece, indent: str, source: Source) -> list[str]:
    """The piece's lines, starting at `indent`."""
    ours = _step(source.tree, source.lines) or _step(piece.node, piece.block) or "    "
    if piece.indent == indent and _step(piece.node, piece.block) in ("", ours):
        return piece.lines
    lines = _through_libcst(piece, indent, ours)
    if lines is None:
        lines = [_shift(line, piece.indent, indent) for line in piece.lines]
    for start, stop, moves in _long_strings(piece, indent, source):
        inside = piece.lines[start:stop]
        moved = [
            _shift(line, piece.indent, indent, _step(piece.node, piece.block), ours)
            for line in inside
        ]
        lines[start:stop] = moved if moves else inside
    return lines


def _through_libcst(piece: Piece, indent: str, step: str) -> list[str] | None:
    """None for the valid Python that libcst refuses, or does not reproduce."""
    import libcst

    # Code that already steps as the file does may have an odd block, which is to stay odd.
    keeps_its_steps = _step(piece.node, piece.block) == step

    class Reindent(libcst.CSTTransformer):
        def leave_IndentedBlock(
            self, original_node: libcst.IndentedBlock, updated_node: libcst.IndentedBlock
        ) -> libcst.IndentedBlock:
            own = updated_node.indent or module.default_indent
            return updated_node.with_changes(indent=own if keeps_its_steps else None)

    code = ("if 1:\n" if piece.indent else "") + "\n".join(piece.lines) + "\n"
    try:
        module = libcst.parse_module(code)
        if module.code != code:
            return None
        body: Sequence[libcst.BaseStatement] = module.visit(Reindent()).body
        if piece.indent:
            block = libcst.ensure_type(body[0], libcst.If).body
            body = libcst.ensure_type(block, libcst.IndentedBlock).body
        if indent:
            body = [libcst.If(libcst.Integer("1"), libcst.IndentedBlock(body, indent=indent))]
        rendered = libcst.Module(cast("Any", body), default_indent=step).code
        lines = rendered.split("\n")[1 if indent else 0 : -1]
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, RecursionError):
        return None
    if len(lines) != len(piece.lines):
        return None
    return [line if line.strip() else "" for line in lines]


def _step(tree: ast.AST | None, lines: list[str] | tuple[str, ...]) -> str:
    """One level of indentation, as the first block in the code has it."""
    for node in ast.walk(tree) if tree else ():
        body = getattr(node, "body", None)
        if isinstance(node, ast.stmt) and isinstance(body, list) and body[0].lineno > node.lineno:
            outer, inner = indent_of(lines[node.lineno - 1]), indent_of(lines[body[0].lineno - 1])
            if len(inner) == body[0].col_offset > len(outer):
                return inner[len(outer) :]
    return ""


def _shift(line: str, old: str, new: str, old_step: str = "", new_step: str = "") -> str:
    if not line.strip() or not line.startswith(old):
        return line
    rest = line[len(old) :]
    if old_step and rest.startswith(old_step):
        rest = new_step + rest[len(old_step) :]
    return new + rest


def _long_strings(piece: Piece, indent: str, source: Source) -> Iterator[tuple[int, int, bool]]:
    """The inner lines of multi-line strings, and whether they move with the code.

    They stay as the file has them. If it has them neither way, only a docstring moves.
    """
    top = first_line(piece.node)
    prose = {id(doc.value) for node in ast.walk(piece.node) if (doc := docstring_of(node))}
    for node in ast.walk(piece.node):
        if isinstance(node, ast.Constant | ast.JoinedStr) and last_line(node) > node.lineno:
            start, stop = node.lineno - top + 1, last_line(node) - top + 1
            inside = piece.lines[start:stop]
            if re.search(r"\"\"\"|'''|\\$", piece.lines[start - 1]):
                moved = [_shift(line, piece.indent, indent) for line in inside]
                as_sent, as_moved = ("\n".join(["", *s]) in source.text for s in (inside, moved))
                is_prose = id(node) in prose
                yield start, stop, is_prose if as_sent == as_moved else as_moved
