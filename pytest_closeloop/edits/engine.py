"""Carries out a plan, one stretch of top-level statements at a time.

libcst is slow on a large file and does not reproduce every one, so it gets only the statements
that hold an edit. All other lines are passed through as they are.
"""

import ast
from bisect import bisect_right
from collections.abc import Iterator

from ..core.source import Source, first_line, last_line
from . import fallback
from .layout import comments_end, step_of
from .plan import Plan


def apply_plan(plan: Plan, source: Source) -> list[str]:
    """Return the file's lines with the plan carried out."""
    if not plan.touched:
        return source.lines
    from .transform import edit_with_libcst  # libcst takes a quarter of a second to load.

    step = step_of(source.tree, source.lines)
    lines: list[str] = []
    position = 0
    for statements, start, stop in _stretches(plan, source):
        edited = edit_with_libcst(plan, source, statements, range(start, stop), step)
        if edited is None:
            edited = fallback.edit_by_lines(plan, source, statements, range(start, stop), step)
        lines += [*source.lines[position:start], *edited]
        position = stop
    return [*lines, *source.lines[position:]]


def _stretches(plan: Plan, source: Source) -> Iterator[tuple[list[ast.stmt], int, int]]:
    """Yield each run of neighbouring top-level statements that hold edits, with its lines.

    The lines are given as the start and stop of a slice. They include the comments and blank lines
    above the first statement.
    """
    assert source.tree
    body = source.tree.body
    starts = [first_line(statement) for statement in body]
    chosen = set()
    for node in plan.touched:
        place = bisect_right(starts, first_line(node)) - 1
        # The statement after a deleted one may become the first, and lose the blank lines above it.
        chosen |= {place, place + 1} if node in plan.deleted else {place}
    for place in sorted(chosen):  # Statements that share a line go together.
        while 0 < place < len(body) and last_line(body[place - 1]) == starts[place]:
            chosen.add(place := place - 1)
    for place in range(1, len(body)):
        if place - 1 in chosen and last_line(body[place - 1]) == starts[place]:
            chosen.add(place)
    chosen.discard(len(body))
    for first in sorted(place for place in chosen if place - 1 not in chosen):
        last = first
        while last + 1 in chosen:
            last += 1
        start = comments_end(source.lines, body[first - 1]) if first else 0
        yield body[first : last + 1], start, comments_end(source.lines, body[last])
