"""Add a validator, which looks at the patched copy once the tests pass."""

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_validate(root):
    lines = (root / "area.py").read_text().splitlines()
    if any(len(line) > 60 for line in lines):
        return "Keep the lines of area.py to 60 characters."
    return None
