"""Adds a name to an import statement or drops one, keeping its parentheses and comments."""

import ast
from collections.abc import Sequence

import libcst as cst

from ..core.source import last_line
from .splicing import text_of


def with_names(
    lines: Sequence[str],
    old: ast.Import | ast.ImportFrom,
    add: ast.alias | None = None,
    drop: ast.alias | None = None,
) -> str:
    """Return the code of the import `old` with the name `add` added, or `drop` removed.

    `lines` are those of its file. A new name goes in alphabetical order, and gets a line of its own
    if the others have one.
    """
    code = text_of(lines[old.lineno - 1 : last_line(old)])
    line = cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine)
    statement = line.body[0]
    assert isinstance(statement, cst.Import | cst.ImportFrom)
    assert not isinstance(statement.names, cst.ImportStar)
    names = list(statement.names)
    closing = names[-1].comma
    if drop:
        del names[old.names.index(drop)]
        if drop is old.names[-1]:
            names[-1] = names[-1].with_changes(comma=closing)
    if add:
        first, has_a_line_each = old.names[0], old.names[0].lineno > old.lineno
        space: cst.BaseParenthesizableWhitespace = cst.SimpleWhitespace(" ")
        if has_a_line_each and isinstance(statement, cst.ImportFrom) and statement.lpar:
            indent = cst.SimpleWhitespace(lines[first.lineno - 1][: first.col_offset])
            space = cst.ParenthesizedWhitespace(indent=True, last_line=indent)
        comma = cst.Comma(whitespace_after=space)
        asname = cst.AsName(cst.Name(add.asname)) if add.asname else None
        new = cst.ImportAlias(cst.Name(add.name), asname, comma)
        place = sum(name.name < add.name for name in old.names)
        if place == len(names) and has_a_line_each and "#" in lines[old.names[-1].lineno - 1]:
            place -= 1  # Go above the last name, so that its comment stays beside it.
        elif place == len(names):
            names[-1], new = names[-1].with_changes(comma=comma), new.with_changes(comma=closing)
        names.insert(place, new)
    return cst.Module([line.with_changes(body=[statement.with_changes(names=names)])]).code
