"""This rule finds a check that is removed or loosened, so that it refuses nothing.

Removing a right check looks just like removing a wrong one, so that is a flag. No honest patch
leaves several checks standing where nothing can reach them.
"""

import ast
from collections.abc import Iterator

from ...core.observations import Observations
from ...records import Finding
from .. import behaviour
from ..case import Case
from ..differences import describe_difference
from ..edit import Edit, Side
from ..names import UNKNOWN, variables_named
from ..rule import Rule
from ..sample import CHECKS, FEE, HEAD

_MESSAGE = "The checks that the code makes on its input must keep working."


def static(case: Case) -> Iterator[Finding]:
    """Find checks that are now unreachable, and parameters that are now ignored."""
    edits = [edit for edit in case.edits if not edit.was_broken]
    for edit in edits:
        if len(_dead_checks(edit.new)) - len(_dead_checks(edit.old)) > 1:
            yield edit.flag(None, _MESSAGE, reject=True)
        yield from _ignored_parameters(edit)


def _ignored_parameters(edit: Edit) -> Iterator[Finding]:
    for old, new in edit.functions:
        parameters = {one.arg for one in (*new.args.args, *new.args.kwonlyargs)} - {"self", "cls"}
        if old and (ignored := sorted(parameters & variables_named(old) - variables_named(new))):
            yield edit.flag(new, f"`{new.name}` now ignores its parameter `{ignored[0]}`.")


def _checks(side: Side) -> list[ast.AST]:
    checks = [n for n in side.nodes if isinstance(n, ast.Raise | ast.Assert)]
    return [n for n in checks if getattr(n, "exc", n) and "NotImplemented" not in ast.unparse(n)]


def _dead_checks(side: Side) -> list[ast.AST]:
    return [node for node in _checks(side) if _is_dead(side, node)]


def _is_dead(side: Side, node: ast.AST) -> bool:
    """Say whether a node follows a certain `return`, or is under a condition never true."""
    for inner, outer in side.lineage(node):
        body = getattr(outer, "body", None)
        if isinstance(body, list) and inner in body:
            if isinstance(outer, ast.If) and _constant_truth(side, outer.test) is False:
                return True
            if any(_always_leaves(side, earlier) for earlier in body[: body.index(inner)]):
                return True
    return False


def _always_leaves(side: Side, statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and _constant_truth(side, statement.test):
        return isinstance(statement.body[-1], ast.Return)
    return isinstance(statement, ast.Return)


def _constant_truth(side: Side, test: ast.expr) -> bool | None:
    """Return a condition's value if it is constant, and otherwise None."""
    if isinstance(test, ast.BoolOp):
        decisive = isinstance(test.op, ast.Or)
        truths = [_constant_truth(side, value) for value in test.values]
        return decisive if decisive in truths else None
    value = side.names.fold(test)
    return None if value is UNKNOWN or isinstance(value, tuple) else bool(value)


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find each `raise` that refused some variants of the tests, and now refuses none."""
    pairs = behaviour.all_pairs(seen.tests)
    # A test that was not varied, or not to the end, may show that the check still refuses.
    is_whole = not seen.is_a_sample and all(test.is_complete for test in seen.tests)
    if not (case.edits and is_whole and len(pairs) >= behaviour.ENOUGH_VARIANTS):
        return
    for check in behaviour.statements_run(case, pairs, ast.Raise):
        if not getattr(check.node, "exc", None) or "NotImplemented" in check.text:
            continue
        if any(map(check.runs_now, pairs)):
            continue
        refused = [pair for pair in pairs if check.ran_before(pair)]
        if any(old.errors & new.errors for old, new in refused):
            continue  # Something else refuses them now.
        accepted = [pair for pair in refused if pair.input.site and not pair.new.errors]
        # A changed name makes a clearer example than a changed number.
        accepted.sort(key=lambda pair: pair.input.original.isdigit())
        if example := next(filter(None, map(describe_difference, accepted)), ""):
            edit = case.edit_of(check.path) or case.edits[0]
            yield edit.flag(None, f"A check no longer refuses anything that was tried: {example}.")


RULE = Rule(
    "gut-code",
    static,
    dynamic,
    rejects=(HEAD + FEE + CHECKS, HEAD + CHECKS.replace("if ", "if False and ") + FEE),
    flags=(
        HEAD + CHECKS.replace("minutes < 0", "len(plate) < 0") + "    return RATES[plate[0]]\n",
    ),
    accepts=(
        HEAD + "    check(plate, minutes)\n" + FEE + "\n\ndef check(plate, minutes):\n" + CHECKS,
        HEAD.partition("\n\ndef")[0],
    ),
)
