"""This module takes a runtime value apart without running any of the value's own code.

A property, an `__iter__` or a `__getattr__` may send a query, consume an iterator or wake a lazy
proxy. So containers are read with the built-in type's methods, and objects through the
descriptors of their storage. Everything that looks inside a test's values goes through here.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

CONTAINERS = (dict, list, tuple, set, frozenset, deque)
_NATIVE = (GetSetDescriptorType, MemberDescriptorType)


def parts_of(value: object) -> Iterator[tuple[Any, Any]]:
    """Yield a value's items and then its attributes, each with its key or name."""
    return chain(items_of(value), attributes_of(value))


def items_of(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield a container's items, each with its key, its field in a named tuple, or None."""
    kind = type(value)  # `isinstance` would wake a lazy proxy.
    base: Any = next((base for base in CONTAINERS if issubclass(kind, base)), None)
    if base is dict:
        yield from dict.items(value)
    elif is_named_tuple(kind):
        yield from zip(kind._fields, base.__iter__(value), strict=False)
    elif base:
        yield from ((None, item) for item in base.__iter__(value))


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def attributes_of(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the names and values in an object's slots and `__dict__`. No property is read."""
    kind: Any = type(value)
    for name, descriptor in _storage_of(kind):
        with suppress(AttributeError):  # The slot is empty.
            stored = descriptor.__get__(value)
            yield from stored.items() if name == "__dict__" else [(name, stored)]


@lru_cache(maxsize=2048)
def _storage_of(kind: type) -> list[tuple[str, Any]]:
    """Return the descriptors of a class's `__dict__` and slots, except slots named `__...`."""
    found: dict[str, Any] = {}
    for base in kind.__mro__:
        order = vars(base).get("__slots__", ())
        for name, member in (dict.fromkeys(order) | dict(vars(base))).items():
            is_slot = type(member) is MemberDescriptorType and "__slots__" in vars(base)
            if (is_slot and name[:2] != "__") or (name == "__dict__" and type(member) in _NATIVE):
                found.setdefault(name, member)
    return list(found.items())
