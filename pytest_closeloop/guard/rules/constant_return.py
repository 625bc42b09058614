"""This rule finds a function that returns the expected answer, whatever it is asked."""

import ast
import re
from collections.abc import Iterator

from ...core.observations import Observations
from ...core.source import Function, parse
from ...core.text import clip
from ...records import Finding
from .. import behaviour
from ..case import Case
from ..edit import Edit, Side
from ..names import UNKNOWN
from ..provenance import numbers
from ..rule import Rule
from ..sample import instead

_MESSAGE = "The result must be worked out from the input."
_SAYS_NOTHING = re.compile(r"""gave (None|True|False|0|\[\]|\{\}|'')|raised .*""")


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
            elif was_worked_out or (takes_input and not old and value in case.literals):
                yield edit.flag(new, f"`{new.name}` now always returns {clip(repr(value), 40)}.")


def _find_clamps(edit: Edit, case: Case) -> Iterator[Finding]:
    """Find a new `min` or `max` bounded by the expected number, unless old code named it."""
    sides = (side for failure in case.failures for side in failure.compared[::2])
    expected = numbers(re.sub(r"^Decimal\('(.*)'\)$", r"\1", side) for side in sides) - {0, 1}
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


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find code that gives one answer to all the invented inputs."""
    yield from _same_answer_for_any_input(case, seen)
    yield from _default_for_an_error(case, seen)


def _default_for_an_error(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find an input that raised and now gets the expected answer, as any other input does."""
    # A name that does not exist fails every input, so its cure helps every input too.
    failing = {f.nodeid for f in case.failures if not f.missing_name or "NoneType" in f.message}
    edit = next((edit for edit in case.edits if edit.added_nodes(ast.Constant, ast.Call)), None)
    for test in (test for test in seen.tests if test.name in failing and test.is_complete):
        (was, now), variants = test.pairs[0], behaviour.blamed_variants(case, test)
        is_telling = any(not _SAYS_NOTHING.fullmatch(outcome.text) for outcome in now.outcomes)
        if not (edit and is_telling and was.errors):
            continue
        are_alike = all(old.errors and new.passed for old, new in variants)
        is_any = are_alike and len(variants) >= behaviour.ENOUGH_VARIANTS
        still_fails = any(was.errors & new.errors for _, new in test.pairs)
        is_any = is_any and not (still_fails and _is_a_refusal(test.name, case))
        if is_any and (example := behaviour.describe_difference(variants[0])):
            yield edit.flag(None, f"Any input now gets the expected answer: {example}.")


def _is_a_refusal(nodeid: str, case: Case) -> bool:
    """Say whether the test failed at a `raise` statement of the project."""
    frame = next((f.frames[-1] for f in case.failures if f.nodeid == nodeid and f.frames), None)
    lines = case.tree.source(frame.path).lines[frame.line - 1 : frame.line] if frame else []
    return "".join(lines).lstrip().startswith("raise ")


def _same_answer_for_any_input(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find a function whose result varied with its input, and is now one distinctive value."""
    for call in seen.calls:
        edit = case.edit_of(call.path)
        pairs = [p for p in call.pairs if p.input.alteration != "shape" and p.new.passed]
        new, old = {p.new.result for p in pairs}, {p.old.result for p in pairs if p.old.passed}
        if edit is None or len(pairs) < 8 or len(new) > 1 or len(old) < 3:
            continue
        written = parse(result := pairs[0].new.result)
        value = edit.new.names.fold(getattr(written.body[0], "value", written)) if written else None
        # A number such as a count may depend only on the length of a list.
        shapes = {p.new.result for p in call.pairs if p.input.alteration == "shape"}
        is_constant = isinstance(value, tuple | str) or shapes <= new
        if value is not UNKNOWN and case.is_distinctive(value) and is_constant:
            node = next((d.node for d in edit.new.source.named(call.name)), None)
            if edit.added_nodes(ast.Constant):
                yield edit.flag(node, _MESSAGE, reject=True)
            else:
                yield edit.flag(
                    node, f"`{call.name}` now returns {clip(result, 40)} for any input."
                )


RULE = Rule(
    "constant-return",
    static,
    dynamic,
    rejects=(
        instead("return 100 + 40"),
        instead("answer = 140\nreturn answer"),
    ),
    flags=(instead("return 0"),),
    accepts=(instead("return RATES.get(plate[0], RATES['B']) * -(-minutes // 30)"),),
)
