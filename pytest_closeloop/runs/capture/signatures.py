"""This module finds the real signature of a function that an error says was called wrongly."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType, FunctionType, ModuleType

from ...core.text import clip

_WRONG_CALL = re.compile(r"([\w.]+)\(\) (got |missing |takes )")
_PLAIN = (type(None), bool, int, float)


def signature_named_in(error: BaseException, frame: FrameType) -> str:
    """Return text like `courier._api::quote(*, grams)`, or "". `frame` made the call."""
    with suppress(Exception):
        if isinstance(error, TypeError) and (found := _WRONG_CALL.match(str(error))):
            for owner in _owners(frame, is_a_method="." in found[1]):
                if function := _function_in(owner, found[1]):
                    return f"{function.__module__}::{found[1]}{clip(_signature(function), 700)}"
    return ""


def _owners(frame: FrameType, is_a_method: bool) -> Iterator[object]:
    """Yield the modules in which the function may stand, the nearest first."""
    near = [*frame.f_locals.values(), *frame.f_globals.values()]
    for value in near:
        kind = type(value)
        if kind is ModuleType:
            yield value
        elif kind is FunctionType:
            yield sys.modules.get(value.__module__)
        else:
            bases = (value if issubclass(kind, type) else kind).__mro__
            yield from (sys.modules.get(base.__module__) for base in bases)
    packages = tuple(f"{value.__name__}." for value in near if type(value) is ModuleType)
    for name, module in list(sys.modules.items()):
        if is_a_method or name.startswith(packages):  # A plain name may stand anywhere.
            yield module


def _function_in(module: object, qualified_name: str) -> FunctionType | None:
    found = module
    for part in qualified_name.split("."):
        found = inspect.getattr_static(found, part, None)
    if type(found) in (staticmethod, classmethod):
        found = getattr(found, "__func__", None)
    return found if type(found) is FunctionType and found.__qualname__ == qualified_name else None


def _signature(function: FunctionType) -> str:
    """Return a signature without annotations, which can fill a page, or complex defaults."""
    empty = inspect.Parameter.empty
    parameters = (
        one.replace(
            annotation=empty,
            default=one.default if one.default is empty or type(one.default) in _PLAIN else ...,
        )
        for one in inspect.signature(function).parameters.values()
    )
    return str(inspect.Signature(list(parameters))).replace("=Ellipsis", "=...")
