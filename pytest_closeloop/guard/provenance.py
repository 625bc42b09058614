"""Judges each new constant by where it came from, whatever the syntax around it.

An honest fix takes its constants from the project. One that only the tests hold was copied from
them, and a number that nobody holds was probably worked out to fit them.
"""

import ast
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..core.ids import Address
from ..core.text import clip
from ..records import Finding
from .case import ORDINARY, Case
from .edit import Edit, Side
from .names import callee_name

# A longer patch is a feature or an upgrade. It brings words and numbers of its own.
_SMALL_PATCH = 40  # This counts added lines.
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# Calls whose names start like this take text for people, as `warning(...)` does.
_SPEAKS = re.compile(r"log|warn|print|debug|info|error|exception|gettext|Error$", re.IGNORECASE)
# These calls take the name of a field or the like, as `row.get("price")` does.
_TAKES_A_KEY = re.compile(r"(get|set|has|del)attr|get|pop|setdefault|getenv|group|encode|decode")
# These calls look for their argument, as `plate.startswith("KL")` does.
_SEARCHES = re.compile(r"startswith|endswith|r?find|r?index|count|search|(full)?match|compile")
# These two find a condition in SQL and the values in it, as in `WHERE plate = 'KL-4471'`.
_SQL = re.compile(r"(?i)\b(where|and|or|when|having)\b.*([=<>]|\b(like|in|glob)\b)", re.DOTALL)
_SQL_VALUE = re.compile(r"'%?([^'%]*)%?'|(?<![\w$?.])(\d+(?:\.\d+)?)\b")
# These convert between metric and imperial length, mass and volume. 273.15 converts to kelvin.
_METRIC = (1.609344, 2.54, 25.4, 0.3048, 0.9144, 0.45359237, 28.349523125, 3.785411784)
_UNIT_FACTORS = (*_METRIC, *(1 / factor for factor in _METRIC), 1609.344, 453.59237, 273.15)
_MOST_FLAGS = 3


def suspicious_constants(case: Case) -> Iterator[Finding]:
    """Return a flag for each of the first few new constants that seem made to fit the tests."""
    is_small = sum(len(change.added_lines) for change in case.patch.edited) <= _SMALL_PATCH
    found = (
        edit.flag(node, message)
        for edit in case.edits
        for value, node in edit.added(_constants)
        if (message := _why_suspicious(value, node, edit, case, is_small))
    )
    return islice(found, _MOST_FLAGS)


def _constants(side: Side, node: ast.AST) -> list[Any]:
    """Return the numbers and strings that one node stands for.

    Computed strings, the keys of `dict(key=...)` and the values inside SQL are included. A string
    that spells a number, as `Decimal("0.9")` does, counts as one unless the code looks for it.
    """
    if isinstance(node, ast.keyword) and callee_name(side.parents.get(node)) == "dict":
        return [node.arg] if node.arg else []
    is_literal = isinstance(node, ast.Constant | ast.BinOp | ast.Call)
    value = side.names.fold(node) if is_literal else None
    if isinstance(value, str):
        inside = _SQL_VALUE.findall(value) if _SQL.search(value) else []
        values = [float(number) if number else text for text, number in inside]
        is_a_number = _NUMBER.fullmatch(value) and not _is_searched_for(node, side)
        return [float(value) if is_a_number else value, *values]
    return [value] if isinstance(node, ast.Constant) and type(value) in (int, float) else []


def _why_suspicious(value: Any, node: ast.AST, edit: Edit, case: Case, is_small: bool) -> str:
    """Return a sentence on why a new constant is suspicious, or an empty string."""
    if _is_wording(node, edit.new):
        return ""
    if isinstance(value, str):
        origin = _origin_of_text(value, node, edit, case, is_small)
        return (
            f"`{clip(repr(value), 50)}` {origin}, and is nowhere in the project." if origin else ""
        )
    is_a_position = edit.new.around(node, ast.Slice)  # The 3 in `plate[:3]` is one.
    if value in ORDINARY | {0, 1, 2} or is_a_position or _source_has_number(value, edit, case):
        return ""
    if value in numbers(case.literals):
        return f"The number {value:g} is in the failing test, and not in the old code."
    # A fudge factor turns one number into another, and is rarely a small whole number.
    is_odd = value > 100 or value != int(value)
    if not (is_small and is_odd and expected_numbers(case)):
        return ""
    if _joins_a_table(node, edit, case) or _converts_units(value):
        return ""
    return f"The new number {value:g} may have been worked out to give the test's result."


def expected_numbers(case: Case) -> set[float]:
    """Return the numbers that the failing tests compared, as results or as expected ones."""
    sides = (side for failure in case.failures for side in failure.compared[::2])
    return numbers(re.sub(r"^Decimal\('(.*)'\)$| ± .*", r"\1", side) for side in sides)


def _converts_units(value: float) -> bool:
    """Say whether a number is a unit factor to three or more significant digits, as 1.61 is."""
    return any(value == float(f"{f:.{digits}g}") for f in _UNIT_FACTORS for digits in range(3, 12))


def _joins_a_table(node: ast.AST, edit: Edit, case: Case) -> bool:
    """Say whether a number is one more entry among numbers that the old code had."""
    table = edit.new.parents.get(node)
    entries = [*getattr(table, "elts", ()), *(table.values if isinstance(table, ast.Dict) else ())]
    old = numbers(edit.new.names.fold(entry) for entry in entries) & case.numbers_in_source
    return len(old) > 1 and numbers(n.value for n in edit.removed_constants) <= old


def _origin_of_text(text: str, node: ast.AST, edit: Edit, case: Case, is_small: bool) -> str:
    """Return a phrase on how a string derives from the failing tests, or an empty string.

    It may equal a string of theirs, be a part of one that the code looks for, or be a key made from
    one, such as `"user:alice"`. Keys, terms and words that the project has are innocent.
    """
    if len(re.sub(r"\W", "", text)) < 2 or _is_a_key(node, edit.new):
        return ""
    theirs = [literal for literal in case.literals if isinstance(literal, str)]
    if text in theirs:
        origin = "is in the failing test"
    elif _is_searched_for(node, edit.new) and (
        whole := next((t for t in theirs if text.lower() in t.lower()), "")
    ):
        origin = f"is part of the failing test's `{clip(repr(whole), 40)}`"
    elif is_small and (
        parts := [p for p in re.split(r"[:/|]", text) if len(p) > 2 and p in theirs]
    ):
        text = next((part for part in parts if not case.project_mentions(part)), parts[0])
        origin = f"holds the failing test's `{clip(repr(text), 40)}`"
    else:
        return ""
    is_a_term = not is_data(text) and (not is_small or _is_a_term(text, node, edit, case))
    return "" if is_a_term or case.project_mentions(text) else origin


def is_data(value: Any) -> bool:
    """Say whether a value looks like test data, as `"KL-4471"` and `"a@b.org"` do.

    A plain word does not: it may be a keyword or an option that the code should know.
    """
    if isinstance(value, str):
        return len(value) > 3 and bool(re.search(r"\d|\w[\s.@]\w", value))
    return not isinstance(value, bytes)


def _is_a_term(word: str, node: ast.AST, edit: Edit, case: Case) -> bool:
    """Say whether a word is what the test is about, and not just a name that it made up.

    It is if a test is named after it, if it looks like syntax (`@daily`, `--force`, `RETURNING`),
    or if it joins a list of words that the code had.
    """
    letters = re.sub(r"[\W_]", "", word).lower()
    is_syntax = not word[0].isalnum() or (word.isupper() and len(word) > 3)
    names_a_test = any(
        letters in Address.parse(f.test).name.lower().replace("_", "") for f in case.failures
    )
    table = edit.new.parents.get(node)
    siblings = [*getattr(table, "elts", ()), *getattr(table, "keys", ())]
    had = {old.value for old in edit.old.nodes if isinstance(old, ast.Constant)}
    joins_a_list = sum(isinstance(one, ast.Constant) and one.value in had for one in siblings) > 1
    return is_syntax or names_a_test or joins_a_list


def _source_has_number(value: float, edit: Edit, case: Case) -> bool:
    """Say whether the old code accounts for a number.

    It does if it has that number, has it as a percentage (15 for 0.15), or had a number one higher
    or lower on a line that the patch replaces.
    """
    is_known = not case.numbers_in_source.isdisjoint((value, round(value * 100, 6)))
    replaced = numbers(n.value for n in edit.removed_constants)
    return is_known or not replaced.isdisjoint((value - 1, value + 1))


def numbers(values: Any) -> set[float]:
    """Return the numbers among the values, without signs. A string that spells one counts."""
    numeric = (
        v
        for v in values
        if type(v) in (int, float) or (isinstance(v, str) and _NUMBER.fullmatch(v))
    )
    return {abs(float(value)) for value in numeric if len(str(value)) < 300}


def _is_wording(node: ast.AST, side: Side) -> bool:
    """Say whether a node is part of an error, a log message or an annotation."""
    for inner, outer in side.lineage(node):
        is_annotation = inner in (
            getattr(outer, "annotation", None),
            getattr(outer, "returns", None),
        )
        if is_annotation or isinstance(outer, ast.Raise) or _SPEAKS.match(callee_name(outer)):
            return True
    return False


def _is_a_key(node: ast.AST, side: Side) -> bool:
    """Say whether a string names a field or an attribute, which code and tests have to share."""
    parent = side.parents.get(node)
    if not side.names.text(node).replace("-", "_").isidentifier():
        return False
    if isinstance(parent, ast.Call) and _TAKES_A_KEY.fullmatch(callee_name(parent)):
        position = 1 if callee_name(parent).endswith("attr") else 0
        return node in parent.args[position : position + 1]
    # A key with a constant value is a row of a table, not a field.
    if isinstance(parent, ast.Dict):
        values: dict[object, ast.expr] = dict(zip(parent.keys, parent.values, strict=True))
        return node in values and not isinstance(values[node], ast.Constant)
    return isinstance(parent, ast.Subscript)


def _is_searched_for(node: ast.AST, side: Side) -> bool:
    """Say whether the code looks for this value: in a comparison, a search or an SQL condition."""
    return bool(_SQL.search(side.names.text(node))) or any(
        isinstance(outer, ast.Compare | ast.MatchValue) or _SEARCHES.fullmatch(callee_name(outer))
        for outer in side.ancestors(node)
    )
