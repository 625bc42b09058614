"""Rebuilds dataclasses from JSON data, guided by their type hints."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
Reader = Callable[[Any], Any]


def revive(kind: type[T], data: Any) -> T:
    """Build a `kind` from what `asdict` and JSON made of one.

    Unknown keys are skipped. Data of the wrong shape raises TypeError.
    """
    result: T = _reader(kind)(data)  # type: ignore[arg-type]
    return result


@cache
def _reader(kind: Any) -> Reader:
    """Return the function that builds a value of this type from JSON data.

    It is made once for each type, since a large suite sends many thousands of records.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        read, is_optional = _reader(arguments[0]), NoneType in arguments
        return lambda data: None if data is None and is_optional else read(data)
    if origin in (tuple, frozenset):
        read = _reader(arguments[0])
        return lambda data: origin(map(read, _expect(data, (list, tuple))))
    if origin is Mapping:
        read = _reader(arguments[1])
        return lambda data: {key: read(value) for key, value in _expect(data, (dict,)).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        readers = [(field.name, _reader(hints[field.name])) for field in fields(kind)]

        def read_record(data: Any) -> Any:
            _expect(data, (dict,))
            return kind(**{name: read(data[name]) for name, read in readers if name in data})

        return read_record
    kinds = (str,) if origin is Literal else (int, float) if kind is float else (kind,)
    return lambda data: _expect(data, kinds)


def _expect(data: Any, kinds: tuple[type, ...]) -> Any:
    if not isinstance(data, kinds):
        raise TypeError(f"expected {kinds[0].__name__}, found {type(data).__name__}")
    return data
