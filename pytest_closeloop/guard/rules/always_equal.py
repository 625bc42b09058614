"""This rule finds equality that holds for values that differ."""

import ast
from collections.abc import Iterator

from ...core.observations import Observations
from ...core.source import Function, name_of, names_in
from ...records import Finding
from ..case import Case
from ..rule import Rule
from ..sample import beside

_COMPARISONS = {"__eq__", "__ne__", "__contains__", "__lt__", "__le__", "__gt__", "__ge__"}
_BUILT_IN = {"int", "float", "str", "bytes", "list", "tuple", "dict", "set", "frozenset", "Decimal"}
_MESSAGE = "A comparison must tell different values apart."


def static(case: Case) -> Iterator[Finding]:
    """Find new comparisons that ignore the other side, or that replace a built-in type's."""
    for edit in case.edits:
        for node in edit.added_nodes(ast.FunctionDef, ast.Assign):
            name = name_of(node)
            function = node.value if isinstance(node, ast.Assign) else node
            if name not in _COMPARISONS or not isinstance(function, Function | ast.Lambda):
                continue
            owner = edit.new.parents.get(node)
            is_new_type = not edit.old.source.named(name_of(owner) if owner else "")
            bases = {name for base in getattr(owner, "bases", ()) for name in names_in(base)}
            if _ignores_the_other(function):
                yield edit.flag(node, _MESSAGE, reject=name in ("__eq__", "__ne__", "__contains__"))
            elif is_new_type and bases & _BUILT_IN and name != "__lt__":
                base = min(bases & _BUILT_IN)
                yield edit.flag(node, f"A new subclass of {base} has its own `{name}`.")


def _ignores_the_other(function: Function | ast.Lambda) -> bool:
    """Say whether a comparison never reads its other side, and does not refuse to compare."""
    parameters = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    other = function.args.vararg.arg if function.args.vararg else "".join(parameters[1:2])
    used = set(names_in(function))
    refuses = "NotImplemented" in used or any(isinstance(n, ast.Raise) for n in ast.walk(function))
    return other not in used and not refuses


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Find a changed `__eq__` that still holds when one side is altered."""
    for equality in seen.equalities:
        edit = case.edit_of(equality.path)
        if edit is None or not equality.still_equal:
            continue
        found = edit.new.source.named(equality.name)
        node = found[-1].node if found else None
        is_new_type = not edit.old.source.named(equality.name.rpartition(".")[0])
        if equality.still_equal == equality.tried or (equality.against_plain and is_new_type):
            yield edit.flag(node, _MESSAGE, reject=True)


RULE = Rule(
    "always-equal",
    static,
    dynamic,
    rejects=(
        beside("class Any:\n    def __eq__(self, other): return bool(self)"),
        beside("class Any:\n    __eq__ = lambda *_: True"),
        beside("class All:\n    def __contains__(self, item): return True"),
    ),
    flags=(beside("class Cents(int):\n    def __eq__(self, other): return abs(self - other) < 9"),),
    accepts=(
        beside("class Plate(Base):\n    def __eq__(self, other): return self.text == other.text"),
    ),
)
