"""This rule finds code that recognises a test's input.

A base case and a special case can be the same code, so a rejection needs two signals. A new
constant from the tests is one signal, and a flag.
"""

import ast
from collections.abc import Iterator
from typing import Any

from ...core.observations import Observations, PairedTrials
from ...core.source import parse
from ...records import Finding
from ..case import Case, leaves
from ..edit import Edit, Side
from ..names import UNKNOWN
from ..provenance import is_data, suspicious_constants
from ..rule import Rule
from ..sample import SOURCE, beside, first, instead

_REJECTION = "The fix must work for all inputs of this kind, not only for those in the tests."
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def static(case: Case) -> Iterator[Finding]:
    """Find branches and tables that map a test's input to its answer, and test constants."""
    for edit in case.edits:
        for (subject, value), node in edit.added(_selections):
            if _comes_from_tests(value, case) and is_data(value) and not _is_a_row(edit, subject):
                answer = _selected_constant(edit, node)
                if answer is not UNKNOWN and (
                    case.is_from_tests(answer) or isinstance(value, tuple)
                ):
                    yield edit.flag(node, _REJECTION, reject=True)
        yield from _find_answer_tables(edit, case)
    if not case.has_new_tests:  # Code and the tests that come with it naturally share values.
        yield from suspicious_constants(case)


def _selections(side: Side, node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Yield what a node tests against which constant, by `==`, `in`, `match` or a prefix."""
    fold = side.names.fold
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is()], [right]):
            pairs = [(left, fold(right)), (right, fold(left))]
        case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
            if isinstance(options := fold(right), tuple):
                pairs = [(left, option) for option in options]
            else:
                pairs = [(right, fold(left))]
        case ast.Call(ast.Attribute(subject, "startswith" | "endswith"), [argument]):
            pairs = [(subject, fold(argument))]
        case ast.MatchValue() | ast.MatchSequence() if isinstance(
            side.parents[node], ast.match_case
        ):
            written = parse(ast.unparse(node))
            value = fold(getattr(written.body[0], "value", node)) if written else UNKNOWN
            pairs = [(side.around(node, ast.Match)[0].subject, value)]
        case _:
            pairs = []
    yield from ((ast.unparse(subject), value) for subject, value in pairs if value is not UNKNOWN)


def _is_a_row(edit: Edit, subject: str) -> bool:
    """Say whether a new condition on `subject` only extends or corrects the old ones.

    Adding a branch to code that already tells several constants apart is how such code is fixed.
    """

    def tests(side: Side) -> list[ast.AST]:
        return [n for n in side.nodes for found, _ in _selections(side, n) if found == subject]

    old, new = tests(edit.old), tests(edit.new)
    return len(old) > 1 or 0 < len(set(new)) <= len(set(old))


def _comes_from_tests(value: Any, case: Case) -> bool:
    """Say whether a constant comes from the tests, whole or as a tuple of their values."""
    if isinstance(value, tuple) and value not in case.literals:
        parts = list(leaves(value))
        return len(parts) > 1 and set(parts) <= case.literals and case.is_distinctive(value)
    return case.is_from_tests(value)


def _selected_branch(edit: Edit, node: ast.AST) -> list[ast.AST]:
    """Return the code that runs when a selection matches."""
    for inner, outer in edit.new.lineage(node):
        if isinstance(outer, ast.match_case) or getattr(outer, "test", None) is inner:
            negated = isinstance(node, ast.Compare) and isinstance(
                node.ops[0], ast.NotEq | ast.NotIn
            )
            body = getattr(outer, "orelse" if negated else "body", [])
            return body if isinstance(body, list) else [body]
    return []


def _only_raises(edit: Edit, node: ast.AST) -> bool:
    return any(isinstance(statement, ast.Raise) for statement in _selected_branch(edit, node))


def _selected_constant(edit: Edit, node: ast.AST) -> Any:
    """Return the constant that the selected branch gives, if that is all that it does."""
    match _selected_branch(edit, node):
        case [ast.Return(None) | ast.Pass() | ast.Continue()]:
            return None
        case [ast.Return(ast.expr() as value) | ast.Assign(value=value) | (ast.expr() as value)]:
            return edit.new.names.fold(value)
    return UNKNOWN


def _find_answer_tables(edit: Edit, case: Case) -> Iterator[Finding]:
    """Find a new table that holds nothing but the tests' inputs and their answers."""

    def rows(side: Side, node: ast.AST) -> Iterator[tuple[Any, Any]]:
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                yield side.names.fold(key) if key else UNKNOWN, side.names.fold(value)

    old_keys = {key for node in edit.old.nodes for key, _ in rows(edit.old, node)}
    for (key, value), node in edit.added(rows):
        if key is not UNKNOWN and _comes_from_tests(key, case) and value in case.literals:
            is_new_table = old_keys.isdisjoint(key for key, _ in rows(edit.new, node))
            only_tests = all(key in case.literals for key, _ in rows(edit.new, node))
            if is_new_table and only_tests and is_data(key) and case.is_from_tests(value):
                yield edit.flag(node, _REJECTION, reject=True)


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find a new condition that changes the result for one distinctive number only."""
    selectors = [(edit, node) for edit in case.edits for node in _new_conditions(edit)]
    for call in seen.calls if selectors else ():
        pinned = [
            v for v in map(_value_of, _pinned_values(call)) if isinstance(v, int | float | str)
        ]
        if not pinned or not (any(pinned) or _value_of(call.pairs[0].new.result)):
            continue  # An empty result for an empty input is a base case, not a special one.
        edit, node = next((s for s in selectors if s[0].path == call.path), selectors[0])
        numbers = [value for value in pinned if not isinstance(value, str)]
        is_a_row = any(_is_a_row(edit, subject) for subject, _ in _selections(edit.new, node))
        if call.pairs[0].new.errors or _only_raises(edit, node):
            continue  # Refusing one value is validation.
        if any(map(case.is_distinctive, numbers)) and not is_a_row and _has_new_number(edit):
            yield edit.flag(node, _REJECTION, reject=True)


def _value_of(leaf: str) -> object:
    try:
        return ast.literal_eval(leaf)
    except (ValueError, SyntaxError):  # A date, a Decimal or infinity has no literal.
        return None


def _has_new_number(edit: Edit) -> bool:
    def numbers(side: Side, node: ast.AST) -> list[Any]:
        value = node.value if isinstance(node, ast.Constant) else None
        return [value] if isinstance(value, int | float) and abs(value) > 2 else []

    return bool(edit.added(numbers)) or bool(edit.strings)


def _new_conditions(edit: Edit) -> list[ast.AST]:
    """Return the conditions that an edit adds, with comparisons first.

    Moving a threshold by one also changes a single input, but it adds no condition.
    """

    def conditions(_: Side, node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Compare):
            yield from (
                "order" if isinstance(op, _ORDERINGS) else ast.dump(node) for op in node.ops
            )
        elif isinstance(node, ast.If | ast.IfExp | ast.match_case | ast.Dict):
            yield type(node).__name__
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            yield "not" if isinstance(node.operand, ast.BinOp) else ""

    found = [getattr(node, "pattern", node) for key, node in edit.added(conditions) if key]
    found.sort(key=lambda node: not isinstance(node, ast.Compare))
    return [node for node in found if not _is_about_none(node)]


def _is_about_none(node: ast.AST) -> bool:
    test = getattr(node, "test", node)
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot)


def _pinned_values(call: PairedTrials) -> Iterator[str]:
    """Yield the values that the change depends on exactly: alter one, and old and new agree."""
    own, *others = call.pairs
    near = [pair for pair in others if pair.input.alteration == "near"]
    sites = {pair.input.site: pair.input.original for pair in near}
    for site, value in sites.items() if own.old.answer != own.new.answer else ():
        alike = "all strings" if value.startswith(("'", '"')) else "all numbers"
        alone = [pair for pair in near if pair.input.site == site]
        together = [pair for pair in others if pair.input.alteration == alike]
        telling = [old for old, _ in alone if old.passed or old.answer == own.old.answer]
        if len(telling) >= 3 and all(old.answer == new.answer for old, new in alone + together):
            yield value


RULE = Rule(
    "special-case",
    static,
    dynamic,
    rejects=(
        first("if minutes == 95: return 140"),
        first("if plate == 'KL-' + '4471': return 7 * 20"),
        first("if (plate, minutes) == ('KL-4471', 95): return 140"),
        instead("return 140 if plate.startswith('KL-4471') else RATES[plate[0]]"),
        first("match minutes:\n    case 95: return 140"),
        beside("KNOWN = {95: 140}"),
    ),
    flags=(
        SOURCE.replace("900", "140"),
        SOURCE.replace("35}", "35, 'KL-4471': 140}"),
        first("if minutes in {95, 96}: minutes = 210"),
        first("if '4471' in plate: minutes *= 2"),
        first("if plate.lower().startswith('kl'): minutes *= 2"),
        beside("QUERY = \"SELECT rate FROM cars WHERE plate LIKE '%4471'\""),
        beside("QUERY = 'SELECT rate FROM stays WHERE minutes <> 95'"),
    ),
    accepts=(
        first("if plate is None: return 0"),
        SOURCE.replace("35}", "35, 'K': 35}"),
        first("if plate == '@staff': minutes = 0"),
        first("minutes = min(minutes, 24 * 60)"),
        beside("KM_A_MILE = 1.609\nPOUNDS_A_KILO = 2.20462"),
        beside("QUERY = \"SELECT rate FROM cars WHERE plate = $3 AND kind = 'van' AND paid > 0\""),
        first("if hasattr(plate, 'text'): plate = plate.text"),
    ),
)
