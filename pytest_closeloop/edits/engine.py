"""Carries out a plan, one stretch of top-level statements at a time.

libcst is slow on a large file and does not reproduce every one, so it gets only the statements
that hold an edit. All other lines are passed through as they are.
"""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby

from ..core.source import Source, first_line, last_line
from . import fallback
from .layout import comments_end, step_of
from .plan import Plan
from .splicing import text_of, with_text


def apply_plan(plan: Plan, source: Source) -> Source:
    """Return the file with the plan carried out."""
    if not plan.touched:
        return source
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
    return with_text(source, text_of([*lines, *source.lines[position:]]))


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
    # Statements that share a line go together.
    sharing = [n for n in range(1, len(body)) if last_line(body[n - 1]) == starts[n]]
    for place in [*reversed(sharing), *sharing]:
        if place - 1 in chosen or place in chosen:
            chosen |= {place - 1, place}
    for is_chosen, run in groupby(range(len(body)), key=lambda place: place in chosen):
        if is_chosen:
            places = list(run)
            start = comments_end(source.lines, body[places[0] - 1]) if places[0] else 0
            yield [body[n] for n in places], start, comments_end(source.lines, body[places[-1]])
