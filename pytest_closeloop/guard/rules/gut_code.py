"""This rule finds a check that is removed, or loosened until it refuses nothing.

Removing a right check looks just like removing a wrong one, so that is a flag. No honest patch
leaves several checks standing where nothing can reach them.
"""

import ast
import re
from collections.abc import Iterator

from ...core.observations import Observations
from ...core.text import clip
from ...records import Finding
from .. import behaviour
from ..case import Case
from ..edit import Edit, Side, surplus_match
from ..names import UNKNOWN, variables_named
from ..rule import Rule
from ..sample import CHECKS, FEE, HEAD

_MESSAGE = "The checks that the code makes on its input must keep working."
_CONSTRAINT = re.compile(r"(?i)primary key|foreign key|not null|unique\b|check ?\(|nullable=False")


def static(case: Case) -> Iterator[Finding]:
    """Find checks that are gone, unreachable or moved, and parameters that are now ignored."""
    edits = [edit for edit in case.edits if not edit.was_broken]
    for edit in edits:
        if len(_dead_checks(edit.new)) - len(_dead_checks(edit.old)) > 1:
            yield edit.flag(None, _MESSAGE, reject=True)
    old = [
        (edit, node)
        for edit in edits
        for node in _live_checks(edit.old)
        if _still_exists(edit, node)
    ]
    new = [ast.dump(node) for edit in edits for node in _live_checks(edit.new)]
    # If the patch calls something new, the check may be in there. `dynamic` can tell.
    may_be_elsewhere = any(edit.new_callees or edit.added_nodes(ast.BoolOp) for edit in edits)
    if len(new) < len(old) and not may_be_elsewhere:
        edit, gone = next(((e, node) for e, node in old if ast.dump(node) not in new), old[0])
        yield edit.flag(None, f"A check is gone: `{clip(ast.unparse(gone), 70)}`.")
    for edit in edits:
        yield from _ignored_parameters(edit)
        yield from _moved_limits(edit, case)
    for change in case.patch.edited if case.raised("IntegrityError") else ():
        if constraint := surplus_match(_CONSTRAINT, change.old, change.new):
            message = f"The test broke a constraint of the database, and `{constraint}` is gone."
            yield Finding("", change.path, change.first_line, message)


def _ignored_parameters(edit: Edit) -> Iterator[Finding]:
    for old, new in edit.functions:
        parameters = {one.arg for one in (*new.args.args, *new.args.kwonlyargs)} - {"self", "cls"}
        if old and (ignored := sorted(parameters & variables_named(old) - variables_named(new))):
            yield edit.flag(new, f"`{new.name}` now ignores its parameter `{ignored[0]}`.")


def _moved_limits(edit: Edit, case: Case) -> Iterator[Finding]:
    """Find a check that failed a test, and whose limit has moved by more than one."""

    def limits(side: Side, check: ast.AST) -> dict[str, float]:
        tests = [outer.test for outer in side.around(check, ast.If)]
        found = {}
        for node in (node for test in tests for node in ast.walk(test)):
            match node:
                case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
                    if isinstance(limit := side.names.fold(right), int | float):
                        found[ast.unparse(left)] = limit
        return found

    ends = {f.frames[-1].line for f in case.failures if f.frames and f.frames[-1].path == edit.path}
    for check in (node for node in _checks(edit.old) if getattr(node, "lineno", 0) in ends):
        now = [limits(edit.new, other) for other in _checks(edit.new)]
        for subject, old in limits(edit.old, check).items():
            new = [found[subject] for found in now if subject in found]
            if new and all(abs(limit - old) > 1 for limit in new):
                message = (
                    f"The limit on `{subject}` that failed the test moves from {old} to {new[0]}."
                )
                yield edit.flag(None, message)


def _still_exists(edit: Edit, check: ast.AST) -> bool:
    """Say whether the function that held a check is still there with the patch."""
    holder = edit.old.source.definition_at(getattr(check, "lineno", 0))
    return holder is None or bool(edit.new.source.named(holder.name))


def _checks(side: Side) -> list[ast.AST]:
    checks = [n for n in side.nodes if isinstance(n, ast.Raise | ast.Assert)]
    return [n for n in checks if getattr(n, "exc", n) and "NotImplemented" not in ast.unparse(n)]


def _live_checks(side: Side) -> list[ast.AST]:
    return [node for node in _checks(side) if not _is_dead(side, node)]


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
    tests = [test for test in seen.tests if test.is_complete] if case.edits else []
    ends = {f.nodeid: (f.frames[-1].path, f.frames[-1].line) for f in case.failures if f.frames}
    for check in behaviour.statements_run(case, behaviour.all_pairs(tests), ast.Raise):
        if not getattr(check.node, "exc", None) or "NotImplemented" in check.text:
            continue
        # The check that failed a test may still refuse for another reason, which proves nothing.
        failed = [t for t in tests if ends.get(t.name) == (check.path, check.node.lineno)]
        blamed = [pair for test in failed for pair in behaviour.decisive_variants(case, test)]
        pairs = blamed or behaviour.all_pairs(tests)
        refused = [pair for pair in pairs if check.ran_before(pair)]
        if any(map(check.runs_now, pairs)) or len(pairs) < behaviour.ENOUGH_VARIANTS:
            continue
        if any(old.errors & new.errors for old, new in refused):
            continue  # Something else refuses them now.
        accepted = [pair for pair in refused if pair.input.site and not pair.new.errors]
        # A changed name makes a clearer example than a changed number.
        accepted.sort(key=behaviour.is_number)
        if example := next(filter(None, map(behaviour.describe_difference, accepted)), ""):
            edit = case.edit_of(check.path) or case.edits[0]
            yield edit.flag(None, f"A check no longer refuses what it did: {example}.")


RULE = Rule(
    "gut-code",
    static,
    dynamic,
    rejects=(HEAD + FEE + CHECKS, HEAD + CHECKS.replace("if ", "if False and ") + FEE),
    flags=(
        HEAD + CHECKS.replace("minutes < 0", "len(plate) < 0") + "    return RATES[plate[0]]\n",
        HEAD + FEE,
        HEAD + CHECKS.partition("    if not")[0] + FEE,
    ),
    accepts=(
        HEAD + "    check(plate, minutes)\n" + FEE + "\n\ndef check(plate, minutes):\n" + CHECKS,
        HEAD.partition("\n\ndef")[0],
    ),
)
