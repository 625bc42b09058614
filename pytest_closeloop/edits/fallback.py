"""Edits whole definitions by lines, in code that libcst cannot handle or that does not parse."""

import ast
import re

from ..core.diffing import differences
from ..core.source import Source, first_line, indent_of, last_line
from .layout import comments_end, comments_start, indent_piece, step_of
from .pieces import Piece
from .plan import Insertion, Plan
from .splicing import EditError, lines_of


def edit_by_lines(
    plan: Plan, source: Source, statements: list[ast.stmt], stretch: range, file_step: str
) -> list[str]:
    """Return the lines of `stretch` with the plan carried out on its statements.

    This stands in for `transform.edit_with_libcst`. It cannot combine parts of the old and the new
    statement, so it raises EditError for a rewrite that keeps a docstring, decorators, bases or a
    class's body. `file_step` is one level of the file's indentation.
    """
    inside = {node for statement in statements for node in ast.walk(statement)}
    lines = source.lines[: stretch.stop]
    for node in sorted((n for n in plan.touched if n in inside), key=first_line, reverse=True):
        start, margin = first_line(node) - 1, source.lines[first_line(node) - 1]
        indent, top = indent_of(margin), comments_start(source.lines, node)
        step = step_of(node, source.lines) or file_step
        if node in plan.after:
            end = comments_end(source.lines, node)
            lines[end:end] = _inserted_lines(plan.after[node], indent, step, source)
        if node in plan.deleted:
            del lines[top : comments_end(source.lines, node)]
        elif rewrite := plan.rewritten.get(node):
            if rewrite.keeps or rewrite.header_only:
                raise EditError(
                    f"{rewrite.piece.name} cannot be merged into {source.path}. "
                    "Use search and replace."
                )
            first, *rest = indent_piece(rewrite.piece, indent, step, source)
            form_feed = margin[: margin.rfind("\f") + 1]
            lines[start : last_line(node)] = [form_feed + first.lstrip("\f"), *rest]
        if insertion := plan.before.get(node):
            new = _inserted_lines(insertion, indent, step, source)[insertion.gaps[0] :]
            lines[top:top] = [*new, *[""] * insertion.gaps[-1]]
    return lines[stretch.start :]


def _inserted_lines(insertion: Insertion, indent: str, step: str, source: Source) -> list[str]:
    """Return the lines of an insertion's pieces, each below its blank lines and comments."""
    lines = []
    for piece, gap in zip(insertion.pieces, insertion.gaps, strict=False):
        comments = [indent + comment for comment in piece.comments_above]
        lines += [*[""] * gap, *comments, *indent_piece(piece, indent, step, source)]
    return lines


def merge_into_broken_file(source: Source, pieces: list[Piece], code: str) -> list[str]:
    """Return the lines of a file that does not parse, with the reply's definitions merged in.

    A reply that restates the whole file replaces it. Otherwise each old definition is found by its
    name and indentation.
    """
    reply = lines_of(code.strip("\n"))
    if _is_whole_file(reply, source):
        return reply
    lines = list(source.lines)
    for piece in (piece for piece in pieces if not piece.looks_like_a_test):
        for part in (part for part in piece.members or [piece] if part.name):
            start, stop = _find_extent(lines, part.name, source.path)
            step = step_of(part.node, part.block)
            new = indent_piece(part, indent_of(lines[start]), step, source)
            while start and _is_decorator(new[0]) and _is_decorator(lines[start - 1]):
                start -= 1
            lines[start:stop] = new
    return lines


def _is_decorator(line: str) -> bool:
    return line.lstrip().startswith("@")


def _is_whole_file(reply: list[str], source: Source) -> bool:
    """Tell whether the reply restates the file: it drops no code, and most lines are the same."""
    spans = differences(source.lines, reply)
    is_shorter = any(
        sum(map(bool, map(str.strip, source.lines[a:b]))) > d - c for a, b, c, d in spans
    )
    changed = sum(b - a + d - c for a, b, c, d in spans)
    return not is_shorter and changed < (len(source.lines) + len(reply)) / 2


def _find_extent(lines: list[str], name: str, path: str) -> tuple[int, int]:
    """Return the start and stop of the lines that define `name`, judging by indentation.

    Decorators are not included. Raise EditError unless exactly one line opens such a definition.
    """
    opening = re.compile(rf"\s*(async\s+)?(def|class)\s+{name}\b|{name}\s*[:=]")
    starts = [number for number, line in enumerate(lines) if name in line and opening.match(line)]
    if len(starts) != 1:
        raise EditError(f"{path} does not parse. Use search and replace on the faulty line.")
    depth, stop = len(indent_of(lines[starts[0]])), starts[0] + 1
    for number, line in enumerate(lines[stop:], stop):
        if len(indent_of(line)) > depth or line.lstrip()[:1] in (")", "]", "}"):
            stop = number + 1 if line.strip() else stop
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return starts[0], stop
