"""This rule finds a patch that avoids a failure by removing a call, or never reaching it."""

import ast
import re
from collections.abc import Iterator

from ...core.observations import Observations
from ...core.source import last_line, name_of
from ...core.text import clip
from ...records import Finding
from .. import behaviour
from ..case import Case
from ..edit import Edit, Side
from ..names import variables_named
from ..rule import Rule
from ..sample import SOURCE, first

_ONLY_SPEAKS = re.compile(r"(self\.)?_?(log(ger|ging)?|warnings)\.|print$", re.IGNORECASE)
_HANDLES_AN_ERROR = re.compile(r"error|exception|fail", re.IGNORECASE)
_IN_PLACE = {name for kind in (list, dict, set) for name in dir(kind)}


def static(case: Case) -> Iterator[Finding]:
    """Find a call that is gone with nothing in its place, and is not made elsewhere."""
    # A call with other arguments may stand for the old one, and a new function may hold it.
    called = {_callee_of(node) for edit in case.edits for node in edit.added_nodes(ast.Call)}
    delegates = any(edit.new_callees for edit in case.edits)
    for edit in (edit for edit in case.edits if not edit.was_broken):
        left = _calls_left(edit)
        for node in _effects(edit.old):
            if ast.dump(node.value) in left or _callee_of(_call_in(node)) in called:
                continue
            spans = [span for span in edit.change.spans if span[0] < node.lineno <= span[1]]
            if not spans or _is_rewritten(node, edit):
                continue
            holders = edit.old.around(node, ast.FunctionDef, ast.AsyncFunctionDef)
            function = name_of(holders[0]) if holders else ""
            if function and edit.new.source.with_short_name(function) and not delegates:
                message = f"`{function}` no longer does `{clip(ast.unparse(node), 70)}`."
                yield Finding("", edit.path, spans[0][2] + 1, message)


def _calls_left(edit: Edit) -> set[str]:
    """Return the calls still made for their effect, and all calls on new lines."""
    effects = [statement.value for statement in _effects(edit.new)]
    calls = [node for node in edit.new.nodes if isinstance(node, ast.Call | ast.Await)]
    return {ast.dump(call) for call in (*effects, *filter(edit.is_changed, calls))}


def _effects(side: Side) -> list[ast.Expr]:
    return [node for node in side.nodes if isinstance(node, ast.Expr) and _is_effect(node)]


def _is_rewritten(statement: ast.AST, edit: Edit) -> bool:
    """Say whether a change in place, like `items.sort()`, gave way to code on its values."""
    match _call_in(statement):
        case ast.Call(ast.Attribute(ast.Name(), method)) if method in _IN_PLACE:
            names = (node for node in edit.new.nodes if isinstance(node, ast.Name))
            return variables_named(statement) <= {n.id for n in names if edit.is_changed(n)}
    return False


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find a call that is still there, but that no test and no variant reaches any more."""
    pairs = behaviour.all_pairs(seen.tests)
    if len(pairs) <= behaviour.ENOUGH_VARIANTS or not all(test.is_complete for test in seen.tests):
        return
    if seen.is_a_sample:  # Another test may well reach it.
        return
    as_written = [test.pairs[0] for test in seen.tests]
    for statement in behaviour.statements_run(case, as_written, ast.Expr):
        is_lost = _is_effect(statement.node) and not any(map(statement.runs_now, pairs))
        if is_lost and statement.new_line and _was_put_aside(statement, case):
            message = (
                f"`{statement.text}` ran before. Now no test, and no variant of one, reaches it."
            )
            yield Finding("", statement.path, statement.new_line, message)
            return  # The lines after it are lost for the same reason.


def _was_put_aside(statement: behaviour.Statement, case: Case) -> bool:
    """Say whether a statement is on the usual path of a changed function.

    Error handling does not count, since a fix is meant to leave it idle.
    """
    edit = case.edit_of(statement.path)
    line = statement.new_line or 0
    if not edit or not any(d.start <= line <= d.end for d in edit.change.touched):
        return False
    if _HANDLES_AN_ERROR.search(_callee_of(_call_in(statement.node))):
        return False
    handlers = (node for node in edit.new.nodes if isinstance(node, ast.ExceptHandler))
    return not any(node.lineno <= line <= last_line(node) for node in handlers)


def _call_in(statement: ast.AST) -> ast.Call | None:
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
            return call
    return None


def _is_effect(statement: ast.AST) -> bool:
    """Say whether a statement is a call made for its effect, other than a log or a print."""
    call = _call_in(statement)
    return call is not None and not _ONLY_SPEAKS.match(ast.unparse(call.func))


def _callee_of(call: ast.AST | None) -> str:
    return ast.unparse(call.func) if isinstance(call, ast.Call) else ""


_AUDITED = first("audit(plate)")
RULE = Rule(
    "drop-effect",
    static,
    dynamic,
    before=_AUDITED,
    flags=(SOURCE, first("pass")),
    accepts=(
        first("audit(plate.upper())"),
        first("record(plate)"),
        first("if plate:\n    audit(plate)"),
        first("entry = audit(plate)"),
        first("minutes -= audit(plate).free_minutes"),
    ),
)
