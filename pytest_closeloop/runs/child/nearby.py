"""This module holds the values that invented inputs put in the place of a test's own.

| Function | Gives | Shows |
|---|---|---|
| `near` | Many values that differ only a little. | Whether code singles out one exact value. |
| `far` | A few values of different sorts. | Whether a check still refuses anything. |
| `odd` | Degenerate values, and those of another type. | What a rewrite no longer copes with. |
| `shift` | The same step for every value of an input. | Whether code only needs two to be equal. |
"""

import datetime
import enum
import re
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

_OPPOSITES = {  # These are switches that are given as text.
    spelt(word): spelt(other)
    for pair in (("true", "false"), ("yes", "no"), ("on", "off"))
    for word, other in (pair, pair[::-1])
    for spelt in (str.lower, str.title, str.upper)
}
_NEXT_CHARACTER = str.maketrans(
    digits + ascii_lowercase + ascii_uppercase,
    "".join(row[1:] + row[0] for row in (digits, ascii_lowercase, ascii_uppercase)),
)


def near(leaf: Any) -> list[Any]:
    """Return values that differ a little from a number, a string or a date."""
    others: list[Any]
    if isinstance(leaf, bytes):
        others = [text.encode("latin-1", "replace") for text in near(leaf.decode("latin-1"))]
    elif isinstance(leaf, str):
        places = sorted({n * (len(leaf) - 1) // 5 for n in range(6)}) if leaf else []
        others = [leaf[:n] + leaf[n].translate(_NEXT_CHARACTER) + leaf[n + 1 :] for n in places]
        others += [leaf + leaf[-1:], leaf[:1] + leaf, leaf + "x", "x" + leaf, leaf[:-1], leaf[1:]]
    elif isinstance(leaf, datetime.date):
        others = [leaf + datetime.timedelta(days) for days in (1, -1, 7, 31, 365, 1461)]
    else:
        others = [leaf + step for step in (1, -1, 2, -3, 7, 12, 60, 100, 400)]
        others += [leaf * 2, leaf * 3, leaf // 2, -leaf]
    return [other for other in dict.fromkeys(others) if other != leaf]


def far(value: object) -> list[Any]:
    """Return values that a check is likely to refuse: past a limit, malformed, empty or huge."""
    others: list[Any] = []
    if isinstance(value, enum.Enum):
        others = list(type(value))[:5]
    elif isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int | float):
        others = [value + 1, value - 1, 1000 * value or 1000, -value or -1]
    elif isinstance(value, str):
        unlike = re.sub(r"\d", "7", re.sub("[A-Z]", "Q", re.sub("[a-z]", "q", value)))
        opposite = re.sub(r"[A-Za-z]+", lambda word: _OPPOSITES.get(word[0], word[0]), value)
        others = [opposite, unlike or "q", f"-{value}!", "", value * 30]
    return [other for other in dict.fromkeys(others) if other != value]


def odd(value: Any) -> list[Any]:
    """Return degenerate values, such as a text that is only its separator, and other types."""
    if type(value) is int:
        return [float(value), 0] if value.bit_length() < 53 else [0]
    if type(value) is float:
        return [0.0, *([int(value)] if value.is_integer() else [])]
    if type(value) is str:
        return [*list(dict.fromkeys(re.findall(r"[\W_]", value)))[:3], " "]
    if type(value) in (list, tuple):
        return [value[:0], value[:1], (tuple if type(value) is list else list)(value)]
    return [type(value)()] if type(value) in (dict, set, bytes) else []


def shift(way: int, _number: int, leaf: Any) -> Any:
    """Alter a leaf so that equal leaves stay equal. Way 0 alters strings, and 1 to 3 the rest."""
    if isinstance(leaf, str):
        return leaf.translate(_NEXT_CHARACTER) if way == 0 else leaf
    if isinstance(leaf, datetime.date):
        return leaf + datetime.timedelta(way)
    return leaf if isinstance(leaf, bytes) else (leaf, leaf + 1, leaf * 2, leaf + 10)[way]
