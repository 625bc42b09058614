"""The small project that most scenarios repair, and replies about it."""

from .harness import define

APPLY = "--closeloop-apply"
GIVE_UP = "GIVE UP: no idea"
BUG = "sum(price for price, count in lines)"
CURE = "sum(price * count for price, count in lines)"
CART = f'''\
"""Cart arithmetic."""


def total(lines):
    return {BUG}


def label(cents):  # keep   this   spacing
    return f"{{cents // 100}}.{{cents % 100:02}}"
'''
TESTS = """\
from cart import label, total


def test_counts():
    assert total([(250, 3), (100, 1)]) == 850


def test_empty():
    assert total([]) == 0


def test_label():
    assert label(905) == "9.05"
"""
SHOP = {"cart.py": CART, "test_cart.py": TESTS}
CURED = CART.replace(BUG, CURE).encode()
GREEN = {"cart.py": CURED, "test_cart.py": TESTS}
BROKEN = CURED.replace(b":02", b"")  # This breaks test_label alone.


def total(expression):
    return define("cart.py::total", f"def total(lines):\n    return {expression}")


def wrong(n):
    """A different wrong answer for each n; it breaks nothing else."""
    return total(f"sum(price + {n + 1} * count for price, count in lines)")


def regressing(n=0):
    """Passes test_counts and breaks test_empty, with a different error for each n."""
    return total(f"{CURE} + 0 * lines[-1][0] if lines else [][{n}]")


RIGHT = total(CURE)
