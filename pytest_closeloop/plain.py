"""Dataclasses from JSON, and text cut to size."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_hints = cache(get_type_hints)


def revive(kind: type[T], data: Any) -> T:
    """The inverse of `asdict` and JSON. Skips unknown keys; a wrong shape is a TypeError."""
    result: T = _revive(kind, data)
    return result


def _revive(kind: Any, data: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if data is None and NoneType in arguments else _revive(arguments[0], data)
    if origin in (tuple, frozenset):
        return origin(_revive(arguments[0], item) for item in _expect(data, list, tuple))
    if origin is Mapping:
        return {key: _revive(arguments[1], value) for key, value in _expect(data, dict).items()}
    if origin is Literal:
        return _expect(data, str)
    if isinstance(kind, type) and is_dataclass(kind):
        names = [f.name for f in fields(kind) if f.name in _expect(data, dict)]
        return kind(**{name: _revive(_hints(kind)[name], data[name]) for name in names})
    if kind is Any:
        return data
    return _expect(data, int, float) if kind is float else _expect(data, kind)


def _expect(data: Any, *kinds: type) -> Any:
    if not isinstance(data, kinds):
        raise TypeError(f"expected {kinds[0].__name__}, found {type(data).__name__}")
    return data


def clip(text: str, most: int) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= most:
        return text
    head = most * 2 // 3
    return f"{text[:head]}...[{len(text) - most} more]...{text[len(text) - (most - head) :]}"


def tail(text: str, most: int) -> str:
    return text if len(text) <= most else "..." + text[-most:]


def ticks_around(text: str, least: int = 3) -> str:
    """Backticks for Markdown code: more than any run of them inside it."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def some(names: list[str] | tuple[str, ...], most: int = 5) -> str:
    """A short list of names, with the number of those left out."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
