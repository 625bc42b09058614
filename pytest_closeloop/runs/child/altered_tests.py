"""This source of invented inputs runs a test with one literal or enum member changed.

The value may stand in the test, its fixtures or its parameters. The test then builds its own
objects, so this reaches code that takes more than plain values. A variant changes live functions,
and runs code that nobody has read, so it is applied only in a fork.
"""

import ast
import inspect
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

import pytest

from ...core.observations import Input, LineOutcome, Trial
from ...core.source import Function, first_line, last_line, name_of, names_in
from ...core.text import clip
from ..capture.tracer import FrameTracer, Locator, TraceFunction
from ..protocol import Comparing
from .forked import PASSED
from .nearby import far
from .swap import codes_in
from .values import NotPlain, Values

_NOTE = "_closeloop_note"  # An instrumented test hands its results to a function of this name.
# The first two arguments of these calls name something, as in `setattr`, and are no inputs.
_NAMES_SOMETHING = re.compile(
    r"patch|(set|get|has|del)attr|raises|warns|Raises|import|skip|object$"
)
# These end a loop or an assertion, and say nothing of the code under test.
_NO_BEHAVIOUR = (StopIteration, StopAsyncIteration, AssertionError, pytest.fail.Exception)
Variant = tuple[Input, Callable[[], AbstractContextManager[object]]]  # It holds inside the context.


@dataclass(frozen=True)
class _Code:
    """_Code is a live function or a constant of the tests, with its syntax tree."""

    node: ast.stmt
    module: ast.Module
    namespace: dict[str, Any]
    function: FunctionType | None = None

    def install(self) -> None:
        """Make the running program use `node` as it now is."""
        futures = [s for s in self.module.body if getattr(s, "module", "") == "__future__"]
        holder = next(s for s in reversed(self.module.body) if first_line(s) <= self.node.lineno)
        tree = ast.fix_missing_locations(ast.Module([*futures, holder], []))
        code = compile(tree, self.namespace["__file__"], "exec", dont_inherit=True)
        if self.function is None:
            exec(code, self.namespace)
            return
        codes = {(inner.co_name, inner.co_firstlineno): inner for inner in codes_in(code)}
        function: Any = self.function
        function.__code__ = codes[name_of(self.node), first_line(self.node)]


class VariantSource:
    """VariantSource makes the experiments for one test. `run_test` runs it with its fixtures."""

    def __init__(
        self, item: pytest.Item, job: Comparing, locate: Locator, run_test: Callable[..., str]
    ) -> None:
        self._item = item
        self._job = job
        self._locate = locate
        self._run_test = run_test
        self._values = Values(locate)
        # Each experiment fills these three anew.
        self._outcomes: dict[int, str] = {}  # The keys are lines of the test.
        self._completed: set[int] = set()
        self._lines: dict[str, set[int]] = {}

    def list_experiments(self) -> list[Callable[[], Trial]]:
        """Return the test as written, then each value's first variant, its second, and so on."""
        if not (test := self._code_of(getattr(self._item, "function", None))):
            return []
        sites = [*self._vary_parameters()]
        for code in self._reached_by(test):
            sites += _vary_code(code)
        variants = [variant for turn in zip_longest(*sites) for variant in turn if variant]
        chosen = [(Input(), nullcontext), *variants[: self._job.tests[self._item.nodeid]]]
        return [partial(self._run, test, *variant) for variant in chosen]

    def _run(
        self, test: _Code, given: Input, applied: Callable[[], AbstractContextManager[object]]
    ) -> Trial:
        self._outcomes, self._completed = {}, set()
        self._lines = {path: set() for path in self._job.traced}

        def choose_handler(path: str, code: CodeType) -> TraceFunction | None:
            if test.function and code is test.function.__code__:
                return self._follow_test
            return self._note_line if path in self._lines else None

        with applied():
            texts = _expressions_by_line(test.node)
            self._instrument(test)
            with FrameTracer(self._locate, choose_handler, lines=True):
                passed = self._run_test(self._item) == PASSED
        outcomes = tuple(LineOutcome(n, texts.get(n, ""), t) for n, t in self._outcomes.items())
        lines = {path: tuple(sorted(ran)) for path, ran in self._lines.items()}
        return Trial(given, passed, outcomes, lines, completed=tuple(sorted(self._completed)))

    def _note_value(self, line: int, value: Any) -> Any:
        # Forks differ in their temporary folders, which must not count as a difference.
        shown = self._values.describe(value).replace(tempfile.gettempdir(), "")
        self._outcomes.setdefault(line, f"gave {clip(shown, 200)}")
        return value

    def _follow_test(self, frame: FrameType, event: str, argument: Any) -> TraceFunction:
        if event == "line":
            self._completed.add(frame.f_lineno)
        elif event == "exception" and issubclass(argument[0], _NO_BEHAVIOUR):
            self._completed.discard(frame.f_lineno)
        elif event == "exception":
            self._outcomes.setdefault(frame.f_lineno, f"raised {argument[0].__name__}")
        return self._follow_test

    def _note_line(self, frame: FrameType, event: str, _: object) -> TraceFunction:
        if event == "line":
            self._lines[self._locate(frame.f_code.co_filename)].add(frame.f_lineno)
        return self._note_line

    def _instrument(self, test: _Code) -> None:
        """Make the live test pass what each of its assertions finds through `_note_value`."""
        with ExitStack() as undo:  # The syntax tree serves the next variant too.
            for node in list(ast.walk(test.node)):
                new: ast.expr | list[ast.expr]
                match node:
                    case ast.Assert(ast.Compare() as comparison):
                        node, field, new = comparison, "left", _wrap_in_note(comparison.left)
                    case ast.Assert(condition):
                        field, new = "test", _wrap_in_note(condition)
                    case ast.Call(ast.Attribute(attr=name), [found, *rest]) if _is_comparison(name):
                        field, new = "args", [_wrap_in_note(found), *rest]
                    case _:
                        continue
                undo.enter_context(_with_item(vars(node), field, new))
            test.namespace[_NOTE] = self._note_value
            test.install()

    def _code_of(self, function: Any) -> _Code | None:
        """Return the code of a function that a test file defines, and otherwise None."""
        function = inspect.unwrap(getattr(function, "__func__", function))
        if not isinstance(function, FunctionType):
            return None
        code = function.__code__
        if self._locate(code.co_filename) not in self._job.test_files:
            return None
        module = _parse_file(code.co_filename)
        node = _functions_in(module).get((code.co_name, code.co_firstlineno))
        return _Code(node, module, function.__globals__, function) if node else None

    def _reached_by(self, test: _Code) -> list[_Code]:
        """Return the test, its set-up and fixtures, and the helpers and constants they name."""
        owner = getattr(self._item, "cls", None)
        known = getattr(getattr(self._item, "_fixtureinfo", None), "name2fixturedefs", {})
        functions = [getattr(owner, name, None) for name in ("setUp", "setup_method")]
        functions += [definitions[-1].func for definitions in known.values() if definitions]
        found = {c.node: c for c in (test, *map(self._code_of, functions)) if c}
        for code in list(found.values()):
            constants = {name_of(s): s for s in code.module.body if isinstance(s, ast.Assign)}
            for name in dict.fromkeys(names_in(code.node)):
                if name in constants:
                    named: _Code | None = _Code(constants[name], code.module, code.namespace)
                else:
                    named = self._code_of(code.namespace.get(name) or getattr(owner, name, None))
                if named:
                    found.setdefault(named.node, named)
        return list(found.values())

    def _vary_parameters(self) -> Iterator[list[Variant]]:
        """Yield the variants of each value in the parameters, except in the expected result."""
        parameters = getattr(getattr(self._item, "callspec", None), "params", {})
        for name, value in parameters.items():
            if re.match("expect|want|result", name):
                continue
            versions = [(value, far(value))]
            if not far(value):  # It may be a container or an object.
                with suppress(NotPlain):
                    versions = [
                        (leaf, [self._values.replace_leaf(value, number, new) for new in far(leaf)])
                        for number, leaf in enumerate(self._values.leaves_of(value)[:4])
                    ]
            for number, (original, others) in enumerate(versions):
                variants: list[Variant] = []
                for other in others:
                    label = clip(f"{name}={self._values.describe(other)}", 60)
                    given = Input("far", f"{name} {number}", str(original), label)
                    variants.append((given, partial(_with_item, parameters, name, other)))
                yield variants


@contextmanager
def _with_item(holder: dict[str, Any], key: str, value: object) -> Iterator[None]:
    original, holder[key] = holder[key], value
    try:
        yield
    finally:
        holder[key] = original


def _vary_code(code: _Code) -> Iterator[list[Variant]]:
    """Yield the variants of each literal and enum member in a function or a constant."""

    @contextmanager
    def change(node: ast.expr, field: str, new: object) -> Iterator[None]:
        with _with_item(vars(node), field, new):
            code.install()
            yield
        code.install()

    for node, context in _find_inputs(code.node, None):
        if isinstance(node, ast.Constant):
            field, others = "value", far(node.value)
        else:
            member = getattr(code.namespace.get(ast.unparse(node.value)), "__members__", {})
            field, others = "attr", [other.name for other in far(member.get(node.attr))]
        original = getattr(node, field)
        variants: list[Variant] = []
        for other in others:
            setattr(node, field, other)
            label = clip(ast.unparse(context or node), 60)
            site = f"{name_of(code.node)}:{node.lineno}:{node.col_offset}"
            given = Input("far", site, str(original), label)
            variants.append((given, partial(change, node, field, other)))
        setattr(node, field, original)
        yield variants


def _find_inputs(
    node: ast.AST, call: ast.AST | None
) -> Iterator[tuple[ast.Constant | ast.Attribute, ast.AST | None]]:
    """Yield the values that may be inputs, each with the call or assignment around it."""
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant() | ast.Attribute(ast.Name()):
            yield node, call
            return
        case ast.Expr(ast.Constant()) | ast.JoinedStr():
            return
        case ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body):
            children = list(body)
        case ast.Assert(ast.Compare(left, _, [right])):  # One side is the expected value.
            children = [right if isinstance(left, ast.Constant) else left]
        case ast.Assert(test):
            children = [test]
        case ast.Subscript(value):
            children = [value]
        case ast.Dict(_, values):
            children, call = list(values), call or node
        case ast.Call(function, arguments):
            name, call = getattr(function, "attr", None) or getattr(function, "id", ""), node
            if _NAMES_SOMETHING.search(name):
                children = [*arguments[2:]]
            elif name.startswith("assert"):
                children = [*arguments[: _is_comparison(name)]]
        case ast.Assign():
            call = node
    for child in children:
        yield from _find_inputs(child, call)


def _is_comparison(method: str) -> bool:
    """Say whether it is an assertion of unittest whose first argument is what was found."""
    return bool(re.match(r"assert(?!Raises|Warns|Logs)[A-Z]", method))


def _wrap_in_note(node: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(_NOTE, ast.Load()), [ast.Constant(node.lineno), node], [])
    return ast.copy_location(call, node)


@cache
def _parse_file(file: str) -> ast.Module:
    return ast.parse(Path(file).read_bytes())


@cache
def _functions_in(module: ast.Module) -> dict[tuple[str, int], Function]:
    return {(n.name, first_line(n)): n for n in ast.walk(module) if isinstance(n, Function)}


def _expressions_by_line(test: ast.stmt) -> dict[int, str]:
    """Return the expression that each line of a test evaluates."""
    texts: dict[int, str] = {}
    for node in ast.walk(test):
        match node:
            case ast.Assert(ast.Compare(found)) | ast.Assert(found):
                pass
            case ast.Expr(ast.Call(ast.Attribute(attr=name), [found, *_])) if "assert" in name:
                pass
            case ast.Expr(found) | ast.Assign(value=found):
                pass
            case _:
                continue
        lines = range(node.lineno, last_line(node) + 1)
        texts |= dict.fromkeys(lines, clip(ast.unparse(found), 90))
    return texts
