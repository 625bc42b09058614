"""This rule finds answers that depend on how often the code was called before."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from ...core.observations import Observations
from ...core.source import names_in
from ...records import Finding
from ..case import Case
from ..edit import Edit, Side
from ..names import short_name
from ..rule import Rule
from ..sample import first

_ORDER_MESSAGE = "The tests must pass alone and in any order, and with this edit they do not."
_MEMBERS = (ast.Attribute, ast.Subscript)
_MUTATORS = {"append", "add", "pop", "update", "setdefault", "extend", "insert", "remove", "clear"}


def static(case: Case) -> Iterator[Finding]:
    """Find functions that now remember earlier calls, or that answer from a kept copy."""
    for edit in case.edits:
        for name, node in edit.added(_hidden_state):
            yield edit.flag(node, f"The function now remembers its earlier calls, in `{name}`.")
        for name, node in _answers_from_a_copy(edit):
            yield edit.flag(
                node, f"It now answers from `{name}`, a copy that another method keeps."
            )


def _answers_from_a_copy(edit: Edit) -> Iterator[tuple[str, ast.AST]]:
    """Yield each new attribute that an old method returns instead of doing its work.

    A cache is filled by the method that reads it, so it does not count.
    """
    for old, new in edit.functions:
        if old is None:
            continue
        stored = {
            getattr(node.value if isinstance(node, ast.Subscript) else node, "attr", "")
            for node in ast.walk(new)
            if isinstance(node, _MEMBERS) and isinstance(node.ctx, ast.Store)
        }
        for branch in (node for node in new.body[:-1] if isinstance(node, ast.If)):
            match branch.body:
                case [ast.Return(ast.expr() as value)] if edit.is_changed(branch):
                    found = re.match(r"self\.(\w+)(\[|$)", ast.unparse(value))
                    if found and found[1] not in stored and found[1] not in edit.old.source.text:
                        yield f"self.{found[1]}", branch


def order_finding(case: Case, nodeid: str) -> Finding:
    """Report a repaired test that fails alone or out of order. With a counter, reject."""
    if any(edit.added(_hidden_state) for edit in case.edits):
        finding = case.edits[0].flag(None, _ORDER_MESSAGE, reject=True)
    else:
        finding = case.edits[0].flag(None, f"{nodeid} passes only after the other tests.")
    return replace(finding, rule=RULE.name)


def _hidden_state(side: Side, node: ast.AST) -> Iterator[str]:
    """Yield the globals, mutable defaults and own attributes that a function counts in."""
    if isinstance(node, ast.FunctionDef):
        shared = {n for g in ast.walk(node) if isinstance(g, ast.Global) for n in g.names}
        pairs = zip(reversed(node.args.args), reversed(node.args.defaults), strict=False)
        mutable = {
            a.arg for a, default in pairs if isinstance(default, ast.List | ast.Dict | ast.Set)
        }
        for inner in ast.walk(node):
            if isinstance(inner, ast.AugAssign):
                itself = set() if isinstance(inner.target, ast.Name) else {node.name}
                yield from (shared | mutable | itself) & set(names_in(inner.target))
            elif isinstance(inner, ast.Attribute) and inner.attr in _MUTATORS:
                yield from mutable & {getattr(inner.value, "id", "")}


def adds_state(case: Case) -> bool:
    """Say whether the patch could make one test depend on another."""

    def stores(_: Side, node: ast.AST) -> list[str]:
        sets_member = isinstance(node, _MEMBERS) and isinstance(node.ctx, ast.Store)
        is_shared = isinstance(node, ast.Global | ast.Nonlocal)
        keeps = sets_member or is_shared or short_name(node) in {*_MUTATORS, "next"}
        return [ast.dump(node)] if keeps else []

    return any(edit.added(stores) for edit in case.edits)


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find a call whose answer was steady, and now changes when the call is repeated."""
    for call in seen.calls:
        for edit in (e for e in case.edits if e.path == call.path and not call.is_steady):
            node = next((d.node for d in edit.new.source.named(call.name)), None)
            label = call.pairs[0].input.label
            yield edit.flag(node, f"`{label}` now gives another answer the second time.")


RULE = Rule(
    "call-state",
    static,
    dynamic,
    flags=(first("global CAP\nCAP += 1"),),
    accepts=(
        first("minutes += 1"),
        first("fee = minutes\nfee -= 1"),
    ),
)
