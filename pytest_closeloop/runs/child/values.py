"""This module copies, describes and packs plain values, without running their own code.

Plain values are numbers, strings, dates, containers of plain values, and the project's own
objects whose attributes are all plain. The numbers, strings and dates in a value are its leaves.
"""

import base64
import datetime
import enum
import io
import pickle
import re
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from itertools import count, islice
from pathlib import PurePath
from typing import Any

from ..capture.parts import CONTAINERS, attributes_of, is_named_tuple, items_of

_LEAVES = (int, float, str, bytes, Decimal, Fraction, datetime.date, datetime.datetime)
_FIXED = (type(None), bool, enum.Enum, re.Pattern, datetime.timedelta, datetime.time, PurePath)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")  # A string may hold an object's default repr.
_DEEPEST = 8
_MOST_PARTS = 400
Change = Callable[[int, Any], Any]  # It takes a leaf's number and value, and returns a new value.


class NotPlain(Exception):
    """The value holds something that cannot be copied safely, or is too large."""


class Values:
    """Values handles the plain values of one project, whose classes it knows by their files."""

    def __init__(self, locate: Callable[[str], str]) -> None:
        self._locate = locate

    def _is_own(self, kind: type) -> bool:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return bool(file and self._locate(file))

    def copy(self, value: Any, change: Change = lambda _, leaf: leaf) -> Any:
        """Return a deep copy in which each leaf has gone through `change`, or raise NotPlain."""
        numbers, visited = count(), count()

        def rebuild(value: Any, depth: int) -> Any:
            kind = type(value)
            if depth > _DEEPEST or next(visited) > _MOST_PARTS:
                raise NotPlain
            if kind in _LEAVES:
                return change(next(numbers), value)
            if issubclass(kind, _FIXED) or (issubclass(kind, type) and self._is_own(value)):
                return value
            if kind in (dict, list, tuple, set, frozenset) or is_named_tuple(kind):
                parts = items_of(value)
            elif self._is_own(kind) and not hasattr(kind, "__del__"):
                parts = attributes_of(value)
            else:
                raise NotPlain
            return _assemble(kind, [(key, rebuild(item, depth + 1)) for key, item in parts])

        return rebuild(value, 0)

    def leaves_of(self, value: Any) -> list[Any]:
        """Return a value's leaves, in the order of their numbers."""
        found: dict[int, Any] = {}
        self.copy(value, found.setdefault)
        return list(found.values())

    def replace_leaf(self, value: Any, number: int, new: Any) -> Any:
        return self.copy(value, lambda n, leaf: new if n == number else leaf)

    def describe(self, value: Any) -> str:
        """Return a text that is the same for equal values, whichever process made them.

        Where it can be, it is Python code for the value. Any other part stands in angle brackets.
        """
        visited = count()

        def write(value: Any, depth: int) -> str:
            kind = type(value)
            if depth > _DEEPEST or next(visited) > 2 * _MOST_PARTS:
                return "<...>"
            if issubclass(kind, enum.Enum) and str(value.name).isidentifier():
                return f"{kind.__name__}.{value.name}"
            if issubclass(kind, _FIXED):
                return repr(value)
            if base := next((base for base in reversed(_LEAVES) if issubclass(kind, base)), None):
                return str(base.__repr__(value))[:2000]
            items = islice(items_of(value), _MOST_PARTS)
            if issubclass(kind, dict):
                pairs = (f"{write(k, depth + 1)}: {write(v, depth + 1)}" for k, v in items)
                return "{" + ", ".join(pairs) + "}"
            if issubclass(kind, CONTAINERS) and not is_named_tuple(kind):
                return _write_items(kind, [write(item, depth + 1) for _, item in items])
            parts = dict(attributes_of(value) if self._is_own(kind) else ()) | dict(items)
            fields = ", ".join(f"{n.lstrip('_')}={write(v, depth + 1)}" for n, v in parts.items())
            if (self._is_own(kind) or parts) and _takes_all(kind, parts):
                return f"{kind.__name__}({fields})"
            return f"<{kind.__name__} {fields}>" if fields else f"<{kind.__name__}>"

        return _ADDRESS.sub("", write(value, 0))

    def pack(self, value: Any) -> str:
        """Return plain values as text, which `unpack` reads in another child.

        Classes are stored by name, so each version of the project gets instances of its own.
        """
        is_own, buffer = self._is_own, io.BytesIO()

        class Packer(pickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                kind = type(value)
                if not is_own(kind) or issubclass(kind, (type, *_FIXED)):
                    return NotImplemented
                parts = items_of(value) if is_named_tuple(kind) else attributes_of(value)
                return _assemble, (kind, list(parts))

        Packer(buffer).dump(value)
        return base64.b64encode(buffer.getvalue()).decode()


def _write_items(kind: type, texts: list[str]) -> str:
    if issubclass(kind, tuple):
        return f"({', '.join(texts)}{',' * (len(texts) == 1)})"
    if issubclass(kind, set | frozenset):
        return "{" + ", ".join(sorted(texts)) + "}" if texts else "set()"
    return f"[{', '.join(texts)}]"


def _takes_all(kind: Any, attributes: Iterable[str]) -> bool:
    """Say whether a class is built from exactly these attributes, as a dataclass is."""
    code = getattr(kind.__init__, "__code__", None)
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()
    return {name.lstrip("_") for name in attributes} == set(getattr(kind, "_fields", names))


def unpack(text: str) -> Any:
    """Read what `Values.pack` wrote. This may import project code, so call it only contained."""
    return pickle.loads(base64.b64decode(text))


def _assemble(kind: Any, parts: list[tuple[Any, Any]]) -> Any:
    """Build a value from its items or attributes, without calling a project's constructor."""
    if kind in CONTAINERS:
        return kind(parts if kind is dict else (item for _, item in parts))
    if is_named_tuple(kind):
        return tuple.__new__(kind, [item for _, item in parts])
    try:
        twin = object.__new__(kind)
    except TypeError:  # The class extends a built-in type.
        raise NotPlain from None
    for name, item in parts:
        object.__setattr__(twin, name, item)
    return twin
