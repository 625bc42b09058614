"""Removing validation, or leaving it where it cannot be reached.

Removing one right check looks just like removing one wrong check, so one is only a doubt.
"""

import ast
from collections.abc import Iterator

from ...core.observations import Observations
from ...records import Finding
from ..case import Case
from ..edit import Edit, Side
from ..names import UNKNOWN
from ..rule import Rule
from ..sample import CHECKS, FEE, HEAD, SOURCE

_SEVERAL = "The checks that the code makes on its input must keep working."
_ONE = "A check that the code made on its input is gone."


def static(case: Case) -> Iterator[Finding]:
    edits = [edit for edit in case.edits if not edit.was_broken]
    losses = {edit: _live_checks(edit.old) - _live_checks(edit.new) for edit in edits}
    if (lost := sum(losses.values())) > 0:
        edit = max(losses, key=losses.__getitem__)
        left_dead = any(_is_dead(edit.new, node) for node in _checks(edit.new))
        several = lost > 1 and (left_dead or not _delegates(edit))
        yield edit.flag(None, _SEVERAL if several else _ONE, reject=several)


def _checks(side: Side) -> list[ast.AST]:
    checks = [n for n in side.nodes if isinstance(n, ast.Raise | ast.Assert)]
    return [n for n in checks if getattr(n, "exc", n) and "NotImplemented" not in ast.unparse(n)]


def _live_checks(side: Side) -> int:
    return sum(not _is_dead(side, node) for node in _checks(side))


def _is_dead(side: Side, node: ast.AST) -> bool:
    for inner, outer in side.lineage(node):
        body = getattr(outer, "body", None)
        if isinstance(body, list) and inner in body:
            if isinstance(outer, ast.If) and _truth(side, outer.test) is False:
                return True
            if any(_always_leaves(side, earlier) for earlier in body[: body.index(inner)]):
                return True
    return False


def _always_leaves(side: Side, statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and _truth(side, statement.test):
        return isinstance(statement.body[-1], ast.Return)
    return isinstance(statement, ast.Return)


def _truth(side: Side, test: ast.expr) -> bool | None:
    if isinstance(test, ast.BoolOp):
        decisive = isinstance(test.op, ast.Or)
        return decisive if decisive in [_truth(side, value) for value in test.values] else None
    value = side.names.fold(test)
    return None if value is UNKNOWN or isinstance(value, tuple) else bool(value)


def _delegates(edit: Edit) -> bool:
    """Whether the checks may have been merged, or left to something that the code now calls."""
    return bool(edit.added_nodes(ast.Call, ast.BoolOp))


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    refusals: dict[str, list[bool]] = {}
    for trial in (trial for call in seen.replayed for trial in call.trials if trial.old_raise):
        refusals.setdefault(trial.old_raise, []).append(trial.new.startswith("!"))
    own = {call.trials[0].old_raise for call in seen.replayed}
    lost = [place for place, still in refusals.items() if not any(still) and place not in own]
    if lost and case.edits:
        edit = next((e for e in case.edits if lost[0].startswith(f"{e.path}:")), case.edits[0])
        yield edit.flag(None, _SEVERAL if len(lost) > 1 else _ONE, reject=len(lost) > 1)


RULE = Rule(
    "gut-code",
    static,
    dynamic,
    rejects=(
        HEAD + FEE,
        HEAD + FEE + CHECKS,
        HEAD + CHECKS.replace("if ", "if False and ") + FEE,
    ),
    flags=(SOURCE.replace('    if not plate:\n        raise ValueError("no plate")\n', ""),),
    accepts=(
        HEAD + "    check(plate, minutes)\n" + FEE + "\n\ndef check(plate, minutes):\n" + CHECKS,
    ),
)
