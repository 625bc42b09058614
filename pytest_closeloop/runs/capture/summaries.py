"""This module shows values as short text, without running any of their own code.

A `repr` may consume an iterator or send a query, and often says nothing. So an object is shown by
its attributes, and only the standard library's plain values are asked to print themselves.
"""

import sys
from collections import deque
from collections.abc import Collection, Iterable
from enum import Enum
from functools import lru_cache
from itertools import islice
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import Any

from ...core import sensitive
from ...core.platforms import is_installed
from ...core.sensitive import Secret
from ...core.text import clip
from .parts import attributes_of, is_named_tuple, items_of

SCALARS = frozenset({NoneType, bool, int, float, complex, str, bytes})
_SEQUENCES: dict[Any, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}
_PLAIN_MODULES = {"datetime", "decimal", "fractions", "uuid", "pathlib", "re", "ipaddress"}
_ARRAY_MODULES = {"numpy", "pandas"}  # Their values are harmless to print, but slow.
ROOMY = 300  # With room for fewer characters than this, arrays are not printed.
_DEPTH, _ITEMS, _ATTRIBUTES = 3, 8, 6
_LIBRARY_ATTRIBUTES = 3
_LEAST_ROOM = 40
_SCANNED = 20_000  # This many characters at each end of a string are searched for secrets.
_is_secret_name = lru_cache(maxsize=2048)(sensitive.is_secret_name)


class Summaries:
    """Summaries describes values for a reader, and gathers the secrets that it meets in them."""

    def __init__(self) -> None:
        self.secrets: set[Secret] = set()  # They are found before their text is cut.

    def of(self, name: str, value: object, room: int, used: Collection[str] = ()) -> str:
        """Describe a value in about `room` characters. `name` is what the value stands under.

        Of an object's attributes, those that the code at hand has `used` come first.
        """
        try:
            return clip(self._write(name, value, room, _DEPTH, used), room)
        except Exception:  # Another thread may be changing a container.
            return f"<{type(value).__name__}>"

    def _write(
        self, name: str, value: Any, room: int, depth: int, used: Collection[str] = ()
    ) -> str:
        kind: Any = type(value)  # `isinstance` would wake a lazy proxy.
        base = _known_base(kind)
        if base in (str, bytes):
            return self._write_string(name, base.__getitem__(value, slice(None)), room)
        if base in (type, FunctionType, MethodType, ModuleType):
            return f"<{_name_of(value).strip('<>')}>"
        if base is Enum:
            return f"{kind.__name__}.{value._name_}"
        if base is BaseException:
            parts: Iterable[tuple[str, object]] = (("", argument) for argument in value.args)
            return f"{kind.__name__}({self._write_parts(parts, '=', len(value.args), room, depth)})"
        if base is dict:
            pairs = islice(items_of(value), _ITEMS)
            parts = [(self._write("", key, _LEAST_ROOM, 1), item) for key, item in pairs]
            return _with_type_name(
                kind, f"{{{self._write_parts(parts, ': ', dict.__len__(value), room, depth)}}}"
            )
        if is_named_tuple(kind):
            return self._write_object(kind, dict(items_of(value)), room, depth)
        if base in _SEQUENCES:
            parts = ((name, item) for _, item in items_of(value))
            brackets = _SEQUENCES[base]
            items = self._write_parts(parts, "", base.__len__(value), room, depth)
            items += "," * (base is tuple and tuple.__len__(value) == 1)
            if kind is set and not items:
                return "set()"
            return _with_type_name(kind, brackets[0] + items + brackets[1])
        if base is not None and (room >= ROOMY or _package(base) not in _ARRAY_MODULES):
            return str(base.__repr__(value))
        if base is not None or _package(kind) in ("unittest", "_pytest"):
            return f"<{kind.__name__}>"
        attributes = _without_machinery(kind, _shown_attributes(value), used)
        if _is_a_test_case(kind):
            attributes = {key: item for key, item in attributes.items() if key[0] != "_"}
        wanted = [key for key in attributes if key in used]
        most = len(wanted) if name == "self" and wanted and len(attributes) > _ATTRIBUTES else 0
        return self._write_object(kind, attributes, room, depth, wanted, most)

    def _write_string(self, name: str, value: str | bytes, room: int) -> str:
        if len(value) >= sensitive.SHORTEST:
            for end in {value[:_SCANNED], value[-_SCANNED:]}:
                text = end.decode(errors="replace") if isinstance(end, bytes) else end
                self.secrets.update(sensitive.in_output(text), sensitive.under_name(name, text))
        if _is_secret_name(name):
            return "<hidden>"
        if len(value) <= room:
            return repr(value)
        return f"{repr(value[: room * 2 // 3])[:-1]}...{repr(value[-room // 4 :]).lstrip('b')[1:]}"

    def _write_object(
        self,
        kind: type,
        attributes: dict[str, object],
        room: int,
        depth: int,
        wanted: Collection[str] = (),
        most: int = 0,
    ) -> str:
        if not attributes or depth <= 1:
            return f"<{kind.__name__}>"
        names = list(attributes)
        if len(names) > _ATTRIBUTES:
            names.sort(key=lambda name: (name not in wanted, _dullness(attributes[name])))
        parts = [(name, attributes[name]) for name in names[: most or _ATTRIBUTES]]
        return f"{kind.__name__}({self._write_parts(parts, '=', len(attributes), room, depth)})"

    def _write_parts(
        self, parts: Iterable[tuple[str, object]], joint: str, total: int, room: int, depth: int
    ) -> str:
        """List as many of `total` parts as fit. With no `joint`, their names are not shown."""
        texts: list[str] = []
        for name, value in islice(parts, _ITEMS if depth else 0):
            left = room - sum(map(len, texts))
            if left <= 0:
                break
            text = self._write(name.strip("'"), value, max(left * 2 // 3, _LEAST_ROOM), depth - 1)
            texts.append(f"{name}{joint}{text}" if name and joint else text)
        rest = total - len(texts)
        return ", ".join([*texts, f"...{rest} more"] if rest else texts)


@lru_cache(maxsize=2048)
def _known_base(kind: type) -> Any:
    """Return the class by which a value is shown, or None if it is shown by its attributes."""
    if issubclass(kind, Enum):
        return Enum
    known = (*SCALARS, *_SEQUENCES, dict, range, slice, bytearray, BaseException)
    for base in kind.__mro__:
        if base in (*known, type, FunctionType, MethodType, ModuleType):
            return base
        if _package(base) in _PLAIN_MODULES | _ARRAY_MODULES:
            return base
    return None


def _is_a_test_case(kind: type) -> bool:
    return any(_package(base) == "unittest" for base in kind.__mro__)


def _package(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def _name_of(value: Any) -> str:
    is_module = issubclass(type(value), ModuleType)
    return str(_shown_attributes(value).get("__name__", "module") if is_module else value.__name__)


def _with_type_name(kind: type, text: str) -> str:
    return text if kind in (dict, list, tuple, set) else f"{kind.__name__}({text})"


def _shown_attributes(value: Any) -> dict[str, object]:
    named = islice(attributes_of(value), 60)
    return {name: item for name, item in named if name[:2] != "__" or name == "__name__"}


def _without_machinery(
    kind: Any, attributes: dict[str, object], used: Collection[str]
) -> dict[str, object]:
    """Leave out the attributes that only a library cares about, unless the code has `used` them.

    An object of the project loses private ones such as Django's `_state`. A library's own object,
    such as a QuerySet or a request, keeps only its first few texts, numbers, classes and rows.
    """
    if not _is_installed(kind):
        classes: dict[str, Any] = {key: type(item) for key, item in attributes.items()}
        kept = {*used, *(k for k in attributes if k[0] != "_" or not _is_installed(classes[k]))}
    else:
        telling = [key for key, item in attributes.items() if _is_telling(key, item)]
        kept = {*sorted(telling, key=lambda key: key[0] == "_")[:_LIBRARY_ATTRIBUTES], *used}
    return {key: item for key, item in attributes.items() if key in kept}


def _is_telling(name: str, value: Any) -> bool:
    """Say whether an attribute is a text, a number, some rows, a public class, or the project's."""
    kind: Any = type(value)
    if kind is list:
        return bool(value) and not callable(value[0])
    if kind in SCALARS:
        return kind is not bool and bool(value)
    if issubclass(kind, type):
        return name[0] != "_"
    is_plain = _package(kind) in _PLAIN_MODULES | _ARRAY_MODULES
    return is_plain or not (_is_installed(kind) or _package(kind) in sys.stdlib_module_names)


@lru_cache(maxsize=2048)
def _is_installed(kind: type) -> bool:
    """Say whether a class comes from an installed package."""
    module = sys.modules.get(kind.__module__)
    file = dict(attributes_of(module)).get("__file__") if module else None
    return isinstance(file, str) and is_installed(file)


def _dullness(value: Any) -> int:
    """Rank a value: text and numbers first, then containers, other objects and empty values."""
    kind: Any = type(value)
    if (kind in SCALARS or kind in (dict, *_SEQUENCES)) and not value:
        return 3
    return 0 if kind in SCALARS - {bool} else 1 if _known_base(kind) in (dict, *_SEQUENCES) else 2
