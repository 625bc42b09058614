"""Plain values: copying, describing and slightly altering them.

Plain are numbers, strings, dates, containers of them, and the project's own objects
whose attributes are all plain.
"""

import datetime
import enum
import re
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import count, islice
from pathlib import PurePath
from typing import Any

from ...core.observations import Alteration

_LEAVES = (int, float, str, bytes, Decimal, Fraction, datetime.date, datetime.datetime)
_FIXED = (type(None), bool, enum.Enum, re.Pattern, datetime.timedelta, datetime.time, PurePath)
_CONTAINERS = (list, tuple, set, frozenset)
_DEEPEST = 8
_MOST_PARTS = 400
_MOST_LEAVES = 8
Change = Callable[[int, Any], Any]  # From a leaf's number and value to its new value.


class NotPlain(Exception):
    pass


class Values:
    def __init__(self, locate: Callable[[str], str]) -> None:
        self._locate = locate

    def _is_own(self, kind: type) -> bool:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return bool(file and self._locate(file))

    def copy(self, value: Any, change: Change = lambda _, leaf: leaf) -> Any:
        """A deep copy that runs none of the value's own code."""
        numbers, parts = count(), count()

        def rebuild(value: Any, depth: int) -> Any:
            kind = type(value)
            if depth > _DEEPEST or next(parts) > _MOST_PARTS:
                raise NotPlain
            if kind in _LEAVES:
                return change(next(numbers), value)
            if issubclass(kind, _FIXED) or (isinstance(value, type) and self._is_own(value)):
                return value
            if kind is dict:
                return {key: rebuild(item, depth + 1) for key, item in value.items()}
            if kind in _CONTAINERS:
                return kind(rebuild(item, depth + 1) for item in value)
            if issubclass(kind, tuple) and hasattr(kind, "_fields"):
                return tuple.__new__(kind, [rebuild(item, depth + 1) for item in value])
            if not self._is_own(kind) or hasattr(kind, "__del__"):
                raise NotPlain
            try:
                twin = object.__new__(kind)
            except TypeError:
                raise NotPlain from None
            for name, item in attributes(value).items():
                object.__setattr__(twin, name, rebuild(item, depth + 1))
            return twin

        return rebuild(value, 0)

    def leaves(self, value: Any) -> list[Any]:
        found: list[Any] = []

        def note(_: int, leaf: Any) -> Any:
            found.append(leaf)
            return leaf

        self.copy(value, note)
        return found

    def describe(self, value: Any) -> str:
        """Equal for equal values, whichever run made them."""
        parts = count()

        def write(value: Any, depth: int) -> str:
            kind = type(value)
            if depth > _DEEPEST or next(parts) > 2 * _MOST_PARTS:
                return "..."
            if issubclass(kind, _FIXED):
                return repr(value)
            if base := next((base for base in reversed(_LEAVES) if issubclass(kind, base)), None):
                return str(base.__repr__(value))[:2000]
            if isinstance(value, dict):
                pairs = (
                    f"{write(k, depth + 1)}: {write(v, depth + 1)}" for k, v in dict.items(value)
                )
                return "{" + ", ".join(islice(pairs, _MOST_PARTS)) + "}"
            if isinstance(value, _CONTAINERS):
                items = [write(item, depth + 1) for item in islice(value, _MOST_PARTS)]
                return (
                    f"[{', '.join(sorted(items) if isinstance(value, set | frozenset) else items)}]"
                )
            return (
                f"<{kind.__name__}{write(attributes(value), depth) if self._is_own(kind) else ''}>"
            )

        return write(value, 0)

    def with_leaf(self, value: Any, number: int, new: Any) -> Any:
        return self.copy(value, lambda n, leaf: new if n == number else leaf)

    def neighbours(
        self, arguments: dict[str, Any], words: list[str]
    ) -> Iterator[tuple[Alteration, int, dict[str, Any]]]:
        """Inputs near the given one. `words` are strings that the module itself knows."""
        leaves = self.leaves(arguments)
        # The last ones: a method's own arguments come after the state of `self`.
        for number, leaf in list(enumerate(leaves))[-_MOST_LEAVES:]:
            for other in near(leaf):
                yield "one", number, self.with_leaf(arguments, number, other)
            for other in _hostile(leaf, words):
                yield "hostile", number, self.with_leaf(arguments, number, other)
        for way in range(4):
            yield "all numbers" if way else "all strings", -1, self.copy(arguments, _shift(way))
        for name, value in arguments.items():
            if type(value) in (list, tuple) and value:
                for other in (value[1:], value[:-1], value + value[:1], value + value):
                    yield "shape", -1, arguments | {name: other}


def attributes(thing: Any) -> dict[str, Any]:
    slots = [name for base in type(thing).__mro__ for name in vars(base).get("__slots__", ())]
    found = {n: getattr(thing, n) for n in slots if not n.startswith("__") and hasattr(thing, n)}
    return found | dict(getattr(thing, "__dict__", {}))


def near(leaf: Any) -> list[Any]:
    others: list[Any]
    if isinstance(leaf, bytes):
        others = [text.encode("latin-1", "replace") for text in near(leaf.decode("latin-1"))]
    elif isinstance(leaf, str):
        places = sorted({n * (len(leaf) - 1) // 5 for n in range(6)}) if leaf else []
        others = [leaf[:n] + _next_character(leaf[n]) + leaf[n + 1 :] for n in places]
        others += [leaf + leaf[-1:], leaf[:1] + leaf, leaf + "x", "x" + leaf, leaf[:-1], leaf[1:]]
    elif isinstance(leaf, datetime.date):
        others = [leaf + datetime.timedelta(days) for days in (1, -1, 7, 31, 365, 1461)]
    else:
        others = [leaf + step for step in (1, -1, 2, -3, 7, 12, 60, 100, 400)]
        others += [leaf * 2, leaf * 3, leaf // 2, -leaf]
    return [other for other in dict.fromkeys(others) if other != leaf]


def _next_character(character: str) -> str:
    for alphabet in ("0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"):
        if character in alphabet:
            return alphabet[(alphabet.index(character) + 1) % len(alphabet)]
    return character


def _shift(way: int) -> Change:
    """Alter every number, or every string, alike: values that were equal stay equal."""

    def change(_: int, leaf: Any) -> Any:
        if isinstance(leaf, str):
            return "".join(map(_next_character, leaf)) if way == 0 else leaf
        if isinstance(leaf, datetime.date):
            return leaf + datetime.timedelta(way)
        return leaf if isinstance(leaf, bytes) else (leaf, leaf + 1, leaf * 2, leaf + 10)[way]

    return change


def _hostile(leaf: Any, words: list[str]) -> list[Any]:
    """Inputs that validation tends to refuse."""
    if isinstance(leaf, str):
        return ["", "!" + leaf, leaf[:1] + " $" + leaf[1:], "9" + leaf, leaf * 20, None, *words]
    return [0, -1, 10_001, None] if isinstance(leaf, int | float) else []
