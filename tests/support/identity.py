"""Replaces definitions with themselves, as a model would send them back."""

from pytest_closeloop.core.source import Source, parse
from pytest_closeloop.edits.engine import apply_plan
from pytest_closeloop.edits.layout import indent_piece, string_lines
from pytest_closeloop.edits.pieces import split
from pytest_closeloop.edits.plan import Plan, Rewrite
from pytest_closeloop.edits.planner import owns_its_lines
from pytest_closeloop.edits.splicing import splice_into_bytes


def changed_by_themselves(source, definitions):
    """The names whose own code changes the file: as it stands, or by way of column 0.

    The planner would skip such an edit, so this goes to the engine, one level of nesting at a time.
    """
    levels = {}
    for definition in (d for d in definitions if owns_its_lines(d.node, source)):
        levels.setdefault(definition.name.count("."), []).append(definition)
    for level in levels.values():
        for version in (as_it_stands, at_column_zero):
            if not stays_the_same(source, level, version):
                yield from (d.name for d in level if not stays_the_same(source, [d], version))


def stays_the_same(source, definitions, version):
    plan = Plan({d.node: Rewrite(version(source, d)) for d in definitions})
    return splice_into_bytes(source, apply_plan(plan, source).text) == source.data


def as_it_stands(source, definition):
    [piece] = split(source.code(definition))
    return piece


def at_column_zero(source, definition):
    """Unless a line is too far left to move with the others: that cannot be undone."""
    piece = as_it_stands(source, definition)
    elsewhere = Source("other.py", b"")
    strings = string_lines(piece, "", "", elsewhere)
    code = [line for n, line in enumerate(piece.lines) if line and n not in strings]
    lines = indent_piece(piece, "", "", elsewhere)
    can_move = all(line.strip() and line.startswith(piece.indent) for line in code)
    return split("\n".join(lines))[0] if can_move and parse("\n".join(lines)) else piece
