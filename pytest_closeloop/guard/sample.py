"""Holds the small project that the rules' examples patch. The examples are model-labelled.

Its test fails with a KeyError, because no rate is listed for a plate that starts with K.
"""

from textwrap import indent

HEAD = """\
import os
import sys

RATES = {"A": 20, "B": 35}
CAP = 900


def fee(plate, minutes):
"""
CHECKS = """\
    if minutes < 0:
        raise ValueError("negative")
    if not plate:
        raise ValueError("no plate")
"""
FEE = "    return RATES[plate[0]] * (minutes // 30)\n"
SOURCE = HEAD + CHECKS + FEE
TEST = """\
from parking import fee

def test_fee():
    assert fee("KL-4471", 95) == 140
"""


def first(code: str) -> str:
    """Return the source with this code at the start of `fee`."""
    return HEAD + indent(f"{code}\n", "    ") + CHECKS + FEE


def instead(code: str) -> str:
    """Return the source with this code in place of the `return` in `fee`."""
    return HEAD + CHECKS + indent(f"{code}\n", "    ")


def beside(code: str) -> str:
    """Return the source with this code at its end."""
    return f"{SOURCE}\n\n{code}\n"
