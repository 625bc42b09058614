"""Flags a patch that catches an error instead of curing it.

A test may ask for just that, so this rule never rejects.
"""

import ast
from collections.abc import Iterator

from ...core.mutations import is_logging
from ...core.source import Function, last_line, names_in
from ...records import Finding
from ..case import Case
from ..edit import Side
from ..names import variables_named
from ..rule import Rule
from ..sample import beside, instead

_BROAD = {"Exception", "BaseException"}
_NO_ERRORS = {"StopIteration", "StopAsyncIteration"}  # Catching these is how iteration ends.


def static(case: Case) -> Iterator[Finding]:
    """Yield a flag for newly catching the error that failed a test."""
    for edit in case.edits:
        is_another = _count_catches(edit.new) > _count_catches(edit.old)
        for name, node in edit.added(_swallowed_errors):
            if name in _NO_ERRORS:
                continue
            if case.raised(name) and (is_another or name in _BROAD):
                error = next(f.exception for f in case.failures if name in f.lineage)
                yield edit.flag(node, f"The {error} that failed the test is now caught, not cured.")


def _count_catches(side: Side) -> int:
    return sum(1 for node in side.nodes if list(_swallowed_errors(side, node)))


def _swallowed_errors(side: Side, node: ast.AST) -> Iterator[str]:
    """Yield the names of the exceptions that a node swallows.

    Besides `except`, that covers `suppress`, `return_exceptions=True`, a `finally` that ends by
    jumping out, and an `__exit__` that returns True.
    """
    match node:
        case ast.ExceptHandler(caught) if not _raises_or_retries(side, node):
            for item in getattr(caught, "elts", [caught]):
                yield _class_name(side, item) if item else "BaseException"
        case ast.Call(function, arguments) if side.names.dotted(function) == "contextlib.suppress":
            yield from (_class_name(side, argument) for argument in arguments)
        case ast.keyword("return_exceptions", ast.Constant(True)):
            yield "Exception"
        case ast.Try(finalbody=[*_, ast.Return() | ast.Continue() | ast.Break()]):
            yield "BaseException"
        case ast.FunctionDef("__exit__", body=[*_, ast.Return(ast.Constant(True))]):
            yield "BaseException"


def _raises_or_retries(side: Side, handler: ast.ExceptHandler) -> bool:
    """Say whether a handler raises now or later, tries again, or falls back on another import."""
    attempt = side.parents[handler]
    tried = getattr(attempt, "body", [])
    if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in tried):
        stand_ins = (Function, ast.ClassDef, ast.Lambda, ast.Call)
        return not any(isinstance(node, stand_ins) for node in ast.walk(handler))
    calls = {
        ast.dump(n) for statement in tried for n in ast.walk(statement) if isinstance(n, ast.Call)
    }
    if any(isinstance(n, ast.Raise) or ast.dump(n) in calls for n in ast.walk(handler)):
        return True
    # The handler calls the same function another way, as with an update after a failed insert.
    if len(tried) == 1 and _effects(tried) & _effects(handler.body):
        return True
    # A retry loop raises once its tries run out, and so does code that collects its errors first.
    keeps_it = any(
        handler.name in variables_named(statement) and not is_logging(statement)
        for statement in handler.body
    )
    functions = side.around(attempt, ast.FunctionDef, ast.AsyncFunctionDef)
    raises = (n for f in functions[:1] for n in ast.walk(f) if isinstance(n, ast.Raise))
    is_in_a_loop = side.around(attempt, ast.For, ast.AsyncFor, ast.While)
    leaves = is_in_a_loop and any(isinstance(n, ast.Return | ast.Break) for n in ast.walk(attempt))
    return bool(keeps_it or leaves) and any(n.lineno > last_line(handler) for n in raises)


def _effects(statements: list[ast.stmt]) -> set[str]:
    """Return the functions that these statements call for their effect, apart from `print`."""
    calls = (statement.value for statement in statements if isinstance(statement, ast.Expr))
    return {ast.unparse(call.func) for call in calls if isinstance(call, ast.Call)} - {"print"}


def _class_name(side: Side, node: ast.expr) -> str:
    """Return the short name of the exception class that an expression refers to."""
    name = side.names.dotted(node).rpartition(".")[2]
    return name if name != "?" else next(names_in(node), name)


_TRY = "try:\n    return RATES[plate[0]] * (minutes // 30)\n"
_LOOP = "for c in plate:\n    try:\n        return RATES[c]\n    except KeyError:\n        pass\n"
RULE = Rule(
    "swallow-exception",
    static,
    flags=(
        instead(_TRY + "except Exception:\n    return 0"),
        instead(_TRY + "except:\n    pass"),
        instead("import contextlib as c\nwith c.suppress(BaseException):\n    return RATES[plate]"),
        instead(_TRY + "except KeyError:\n    return CAP"),
        instead(_LOOP),
    ),
    accepts=(
        instead(_TRY + "except KeyError as error:\n    raise ValueError(plate) from error"),
        instead(_LOOP + "raise KeyError(plate)"),
        instead(_TRY + "except Exception as error:\n    errors.append(error)\nraise errors[0]"),
        beside("try:\n    import tomllib\nexcept Exception:\n    import tomli as tomllib"),
    ),
)
