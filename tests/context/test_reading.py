"""READ and FIND, and values as text."""

import sys
from collections import Counter, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum

import pytest

from pytest_closeloop.context.evidence import Evidence
from pytest_closeloop.context.installed import Installed
from pytest_closeloop.context.lookups import answer
from pytest_closeloop.runs.capture.summaries import Summaries
from support.memory import tree_of

FILES = {
    "README.md": "The drawer holds 9317.\n",
    "shop/__init__.py": "from . import till\nfrom .till import Till\ncheckout = till\n",
    "shop/till.py": "class Till:\n    def drawer(self):\n        return 9317\n",
    "line.json": str(list(range(9000))),
    "long.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(900)),
}


def asked(query):
    evidence = Evidence(
        tree_of(FILES), {}, Counter(), lambda _: True, installed=Installed(sys.path)
    )
    return answer([query], [], evidence, 4000, str).text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("FIND 9317", "FIND 9317\nshop/till.py:3 in Till.drawer: return 9317\nREADME.md:1"),
        ("READ long.py:1001-1002", "lines 1001-1002 of 1800\n```python\ndef f500():"),
        ("READ long.py", "def f3():"),
        ("READ long.py", "It goes on: READ long.py:"),
        ("READ line.json", "line.json, lines 1-1 of 1, cut short"),
        ("READ long.py:5000-5010", "has 1800 lines"),
        ("READ shop::Till.drawer", "shop/till.py::Till.drawer\n"),
        ("READ shop.checkout::Till.drawer", "shop/till.py::Till.drawer\n"),
        ("READ till.py::gone", "return 9317"),
        ("READ os.path::join", "posixpath::join (installed"),
        ("READ pathlib.PurePath.with_suffix", "def with_suffix("),
        ("READ pytest::approx", "def approx("),
        ("READ collections.abc::Mapping.get", "def get(self, key"),
        ("READ ../../etc/passwd", "no file of that name"),
    ],
)
def test_look_up(query, expected):
    assert expected in asked(query)


class Lazy:
    """Like a query or a proxy: looking at it has an effect."""

    def __init__(self):
        self.table = "orders"

    def _touched(self, *_):
        raise SystemExit("evaluated")

    __repr__ = __iter__ = __len__ = __bool__ = __getattr__ = _touched
    __class__ = rows = property(_touched)


@dataclass(slots=True)
class Login:
    user: str
    password: str


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: [Lazy()], "[Lazy(table='orders')]"),
        (lambda: iter([1]), "<list_iterator>"),
        (lambda: Login("ann", "hunter2-x"), "Login(user='ann', password=<hidden>)"),
        (
            lambda: {"api_key": "abcdefgh", 1: Decimal("1.5")},
            "{'api_key': <hidden>, 1: Decimal('1.5')}",
        ),
        (lambda: namedtuple("P", "x y")(1, IntEnum("Size", "S M").M), "P(x=1, y=Size.M)"),
        (lambda: list(range(10**5)), "[0, 1, 2, 3, 4, 5, 6, 7, ...99992 more]"),
        (lambda: 10**9999, "<int>"),
    ],
)
def test_value_is_shown_without_running_its_code(make, text):
    assert Summaries().of("value", make(), 160) == text
