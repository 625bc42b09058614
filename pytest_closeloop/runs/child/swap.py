"""This module finds a project's live functions, and swaps another version of them in."""

import ast
import gc
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from ...core.source import Definition, Function, bound_name, definitions_in, imports_in
from ..capture.modules import loaded_files
from ..capture.tracer import Locator
from ..protocol import Version


def find_functions(locate: Locator) -> dict[tuple[str, str], list[FunctionType]]:
    """Return the project's live functions by path and qualified name, wherever they are held."""
    found: dict[tuple[str, str], list[FunctionType]] = {}
    gc.unfreeze()  # The project may be one of the libraries that pytest itself loads.
    for thing in gc.get_objects():
        if type(thing) is FunctionType and (path := locate(thing.__code__.co_filename)):
            found.setdefault((path, thing.__code__.co_qualname), []).append(thing)
    return found


class Swapper:
    """A Swapper finds the live functions and modules once, so that each swap is quick."""

    def __init__(self, locate: Locator) -> None:
        self._locate = locate
        self._functions = find_functions(locate)
        self._modules = {locate(file): sys.modules[name] for name, file in loaded_files()}

    def swap(self, version: Version) -> None:
        """Put a version's definitions in place. There is no way back, so call this in a fork."""
        if version.path not in self._modules:
            self._serve_on_import(version)
            return
        namespace = vars(self._modules[version.path])
        tree, filename = ast.parse(version.text), namespace["__file__"]
        codes = list(codes_in(compile(tree, filename, "exec", dont_inherit=True)))
        for statement in imports_in(tree):
            if any(bound_name(alias) not in namespace for alias in statement.names):
                with suppress(ImportError):
                    _execute(statement, namespace, namespace)
        definitions = [d for d in definitions_in(tree) if d.name in version.names]
        for definition in definitions:
            twins = [d for d in definitions if d.name == definition.name]
            live = self._functions.get((version.path, definition.name))
            if not live:
                self._define(definition, namespace)
                continue
            lines = sorted({function.__code__.co_firstlineno for function in live})
            line = lines[max(twins.index(definition) + len(lines) - len(twins), 0)]
            for code in codes:
                if (code.co_qualname, code.co_firstlineno) == (definition.name, definition.start):
                    for function in [f for f in live if f.__code__.co_firstlineno == line]:
                        _recode(function, code, definition.node, namespace)
                    self._recode_closures(version.path, code)

    def _recode_closures(self, path: str, outer: CodeType) -> None:
        """Give new code to inner functions that already exist, such as a decorator's wrapper."""
        for code in codes_in(outer):
            for function in self._functions.get((path, code.co_qualname), ()):
                if function.__code__.co_firstlineno == code.co_firstlineno:
                    with suppress(ValueError):  # The edit has changed what it closes over.
                        function.__code__ = code

    def _serve_on_import(self, version: Version) -> None:
        """Have the import system load this version, for a module that the tests import later."""
        load = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if self._locate(loader.path) != version.path:
                return load(loader, name)
            return compile(version.text, loader.path, "exec", dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def _define(self, definition: Definition, namespace: dict[str, Any]) -> None:
        """Execute a definition that has no live function, such as a constant."""
        owner = namespace.get(definition.parent)
        scope = dict(vars(owner)) if owner else namespace
        _execute(definition.node, namespace, scope)
        if owner and definition.short_name in scope:
            setattr(owner, definition.short_name, scope[definition.short_name])


def _recode(function: FunctionType, code: CodeType, node: ast.AST, scope: dict[str, Any]) -> None:
    """Give a live function new code and defaults, so that all who hold it get the change."""

    def evaluate(expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), "<default>", "eval"), scope)

    function.__code__ = code
    if isinstance(node, Function):
        with suppress(NameError):  # A default that names a class attribute stays as it is.
            function.__defaults__ = tuple(map(evaluate, node.args.defaults)) or None
            keywords = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            function.__kwdefaults__ = {a.arg: evaluate(value) for a, value in keywords if value}


def _execute(node: ast.stmt, namespace: dict[str, Any], scope: dict[str, Any]) -> None:
    code = compile(ast.Module([node], []), namespace["__file__"], "exec", dont_inherit=True)
    exec(code, namespace, scope)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield the code objects that are nested in one, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)
