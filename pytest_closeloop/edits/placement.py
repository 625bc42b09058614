"""Where a new definition goes, and the blank lines around it."""

import ast
import re
from collections.abc import Sequence

from ..source import Definition, Scope, Source, first_line, indent_of, last_line, name_of, names_in
from .lines import EditError, splice


def insert(source: Source, at: int, lines: Sequence[str], above: int, below: int) -> Source:
    """Insert before `source.lines[at]`, with at least so many blank lines either side."""
    start = stop = at
    while start and not source.lines[start - 1].strip():
        start -= 1
    while stop < len(source.lines) and not source.lines[stop].strip():
        stop += 1
    opens_block = not start or source.lines[start - 1].rstrip().endswith(":")
    gap = source.lines[start:stop]
    before = [] if opens_block else [""] * above
    after = [] if stop == len(source.lines) else gap + [""] * (below - len(gap))
    return splice(source, start, stop, [*before, *lines, *after])


def comments_start(source: Source, node: ast.stmt) -> int:
    """The index of a statement's first line, or of the comments that belong to it."""
    at = first_line(node) - 1
    top = at
    while top and source.lines[top - 1].lstrip().startswith("#"):
        top -= 1
    is_file_header = (
        top == 0
        and at
        and re.search(r"^#!|coding[:=]|(?i:copyright|spdx)", "\n".join(source.lines[:at]))
    )
    return at if is_file_header else top


def body_of(source: Source, scope: str) -> tuple[list[ast.stmt], str]:
    """The statements of a class, function or module, and their indentation."""
    assert source.tree
    if not scope:
        return source.tree.body, ""
    owners = [d.node for d in source.named(scope) if isinstance(d.node, Scope)]
    if not owners:
        raise EditError(f"{source.path} has no {scope}. Send the whole of it to create it.")
    first = owners[-1].body[0]
    line = source.lines[first.lineno - 1]
    if line[: source.column(first.lineno, first.col_offset)].strip():
        raise EditError(f"{scope} is written on one line. Use search and replace for it.")
    return owners[-1].body, indent_of(line)


def add(
    source: Source, scope: str, node: ast.stmt, lines: Sequence[str], after: str, before: str
) -> Source:
    """`after` and `before` name its neighbours in the reply; either may be empty."""
    body, _ = body_of(source, scope)
    place = _place(body, node, after, before, bool(scope))
    gap = 1 if scope else 2

    def apart(neighbour: ast.stmt) -> int:
        if isinstance(node, Scope) or isinstance(neighbour, Scope):
            return gap
        return 0 if name_of(neighbour) else 1

    if not body:
        return insert(source, len(source.lines), lines, gap, 0)
    if place == 0:
        return insert(source, comments_start(source, body[0]), lines, 1, apart(body[0]))
    below = apart(body[place]) if place < len(body) else 0
    return insert(source, last_line(body[place - 1]), lines, apart(body[place - 1]), below)


def _place(body: list[ast.stmt], node: ast.stmt, after: str, before: str, in_scope: bool) -> int:
    names = [name_of(statement) for statement in body]
    uses = set(names_in(node))
    earliest = max((n + 1 for n, name in enumerate(names) if name in uses), default=0)
    users = [n for n, statement in enumerate(body) if name_of(node) in names_in(statement)]
    if not isinstance(node, Scope):  # With the other constants, but after what it needs.
        if after and after in names and not isinstance(body[names.index(after)], Scope):
            return max(earliest, names.index(after) + 1)
        scopes = [n for n, statement in enumerate(body) if isinstance(statement, Scope)]
        return max(earliest, min([*scopes, *users, len(body)]))
    run_on_import = [n for n in users if not isinstance(body[n], ast.FunctionDef)]
    if before and before in names:
        place = names.index(before)
    elif after and after in names:
        place = len(names) - names[::-1].index(after)
    elif users and not in_scope:
        place = users[0]
    elif body and isinstance(body[-1], ast.If) and "__name__" in names_in(body[-1].test):
        place = len(body) - 1
    else:
        place = len(body)
    place = min([place, *run_on_import])
    return max(place, earliest) if isinstance(node, ast.ClassDef) else place


def owns_its_lines(source: Source, definition: Definition) -> bool:
    """False for `a = 1; b = 2` and `if x: a = 1`, where whole lines cannot be swapped."""
    node = definition.node
    before = source.lines[node.lineno - 1][: source.column(node.lineno, node.col_offset)]
    end = source.column(definition.end, node.end_col_offset or 0)
    rest = source.lines[definition.end - 1][end:].lstrip(" \t;")
    return not before.strip() and rest[:1] in ("", "#")
