"""A check that was already red counts against a patch only for a new complaint, in any file."""

import pytest

from pytest_closeloop.verify.checks import is_worse

PATHS = ["shop/cart.py", "shop/caller.py", "shop/legacy.py"]
OLD = "shop/legacy.py:7: error: Incompatible types  [assignment]\n"
ONE, TWO = "Found 1 error in 1 file (checked 3 source files)", "Found 2 errors in 2 files"
RUFF = "F401 `os` imported but unused\n --> shop/cart.py:{}:8\n  |\n1 | import os\n2 | {}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, ""),
        (OLD + ONE, OLD + 'shop/caller.py:3: error: Missing argument "rate"\n' + TWO),
        (OLD + ONE, OLD + OLD.replace("7", "9") + TWO),
        (OLD + ONE, OLD.replace("legacy", "caller") + ONE),
        (OLD, OLD + "shop\\caller.py(3): unused name"),
        (OLD, OLD + "error: the package cannot be built"),
        ("cart.py:1:1 E501", "cart.py:1:1 E711"),
    ],
)
def test_worse(before, after):
    assert is_worse(before, after, PATHS)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (OLD + ONE, OLD.replace("7", "12") + ONE),
        (OLD + "shop/cart.py:3: error: Wrong\n" + TWO, OLD + ONE),
        (OLD + "Took 1.2 s, log in /tmp/a8f.log", OLD + "Took 11.0 s, log in /tmp/c3d.log"),
        (RUFF.format(1, "LIMIT = 1"), RUFF.format(2, "log.error(E501)")),
    ],
)
def test_no_worse(before, after):
    assert not is_worse(before, after, PATHS)
