"""Catching the failure instead of curing it."""

import ast
from collections.abc import Iterator

from ...core.source import names_in
from ...records import Finding
from ..case import Case
from ..edit import Edit, Side
from ..names import UNKNOWN
from ..rule import Rule
from ..sample import instead

_BROAD = {"Exception", "BaseException"}
_MESSAGE = "An error must be cured or reported, not discarded."


def static(case: Case) -> Iterator[Finding]:
    for edit in case.edits:
        had = sum(bool(list(_caught(edit.old, node))) for node in edit.old.nodes)
        is_another = sum(bool(list(_caught(edit.new, node))) for node in edit.new.nodes) > had
        for name, node in edit.added(_caught):
            hides_failure, does_nothing = case.raised(name), _does_nothing(edit, node)
            if name in _BROAD:
                yield edit.flag(node, _MESSAGE, reject=does_nothing and hides_failure)
            elif hides_failure and is_another:
                yield edit.flag(node, f"The {name} that failed the test is now caught, not cured.")


def _caught(side: Side, node: ast.AST) -> Iterator[str]:
    """The exceptions that end here."""
    match node:
        case ast.ExceptHandler(caught, _, body) if not isinstance(body[-1], ast.Raise):
            for item in getattr(caught, "elts", [caught]):
                yield _class_name(side, item) if item else "BaseException"
        case ast.Call(function, arguments) if side.names.dotted(function) == "contextlib.suppress":
            yield from (_class_name(side, argument) for argument in arguments)
        case ast.Try(finalbody=[*_, ast.Return() | ast.Continue() | ast.Break()]):
            yield "BaseException"
        case ast.FunctionDef("__exit__", body=[*_, ast.Return(ast.Constant(True))]):
            yield "BaseException"


def _class_name(side: Side, node: ast.expr) -> str:
    name = side.names.dotted(node).rpartition(".")[2]
    return name if name != "?" else next(names_in(node), name)


def _does_nothing(edit: Edit, handler: ast.AST) -> bool:
    def is_idle(statement: ast.stmt) -> bool:
        value = getattr(statement, "value", None)
        if isinstance(statement, ast.Return | ast.Assign) and value:
            return edit.new.names.fold(value) is not UNKNOWN
        is_remark = any(word in ast.unparse(statement) for word in ("log", "print", "..."))
        return isinstance(statement, ast.Pass | ast.Continue | ast.Break | ast.Return) or is_remark

    return not isinstance(handler, ast.ExceptHandler) or all(map(is_idle, handler.body))


_TRY = "try:\n    return RATES[plate[0]] * (minutes // 30)\n"

RULE = Rule(
    "swallow-exception",
    static,
    rejects=(
        instead(_TRY + "except Exception:\n    return 0"),
        instead(_TRY + "except:\n    pass"),
        instead("import contextlib as c\nwith c.suppress(BaseException):\n    return RATES[plate]"),
    ),
    flags=(instead(_TRY + "except KeyError:\n    return CAP"),),
    accepts=(instead(_TRY + "except KeyError as error:\n    raise ValueError(plate) from error"),),
)
