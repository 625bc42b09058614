"""This rule finds a function that returns the expected answer, whatever it is asked."""

import ast
from collections.abc import Iterator

from ...core.source import Function
from ...core.text import clip
from ...records import Finding
from ..case import Case
from ..edit import Edit, Side
from ..names import UNKNOWN
from ..provenance import expected_numbers, numbers
from ..rule import Rule
from ..sample import instead

_MESSAGE = "The result must be worked out from the input."


def static(case: Case) -> Iterator[Finding]:
    """Find functions that now return one constant, and clamps to the expected value."""
    for edit in case.edits:
        yield from _find_clamps(edit, case)
        for old, new in edit.functions:
            value = _only_result(new, edit.new)
            arguments = (*new.args.args, *new.args.kwonlyargs, new.args.vararg)
            takes_input = any(a and a.arg not in ("self", "cls") for a in arguments)
            if value is UNKNOWN or value is None:
                continue
            old_value = _only_result(old, edit.old) if old else None
            was_worked_out = old and old_value is UNKNOWN and _reachable_returns(old)
            if was_worked_out and takes_input and case.is_from_tests(value):
                yield edit.flag(new, _MESSAGE, reject=True)
            elif was_worked_out:
                yield edit.flag(new, f"`{new.name}` now always returns {clip(repr(value), 40)}.")


def _find_clamps(edit: Edit, case: Case) -> Iterator[Finding]:
    """Find a new `min` or `max` bounded by the expected number, unless old code named it."""
    expected = expected_numbers(case) - {0, 1}
    for call in edit.added_nodes(ast.Call):
        match call:
            case ast.Call(ast.Name("min" | "max"), values):
                new = (one for one in values if _is_new_bound(one, edit))
                for bound in numbers(map(edit.new.names.fold, new)) & expected:
                    yield edit.flag(call, f"The result is now clamped to the expected {bound:g}.")


def _is_new_bound(bound: ast.expr, edit: Edit) -> bool:
    return not isinstance(bound, ast.Name) or not edit.old.source.named(bound.id)


def _reachable_returns(function: Function) -> list[ast.Return]:
    """Return a function's `return` statements, up to the first in its own body."""
    found = []
    for statement in function.body:
        found += [node for node in ast.walk(statement) if isinstance(node, ast.Return)]
        if isinstance(statement, ast.Return):
            break
    return found


def _only_result(function: Function, side: Side) -> object:
    """Return the one constant that a function always returns, or UNKNOWN."""
    if not any(isinstance(statement, ast.Return) for statement in function.body):
        return UNKNOWN
    returned = [node.value for node in _reachable_returns(function)]
    values = {side.names.fold(value) if value else None for value in returned}
    is_filled_later = values == {()} and any(isinstance(value, ast.Name) for value in returned)
    return values.pop() if len(values) == 1 and not is_filled_later else UNKNOWN


RULE = Rule(
    "constant-return",
    static,
    rejects=(
        instead("return 100 + 40"),
        instead("answer = 140\nreturn answer"),
    ),
    flags=(instead("return 0"),),
    accepts=(instead("return RATES.get(plate[0], RATES['B']) * -(-minutes // 30)"),),
)
