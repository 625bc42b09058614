"""Tracers tell the project's code from all other code."""

from pathlib import Path

import pytest

import pytest_closeloop
from pytest_closeloop.runs.capture.tracer import Locator

PACKAGE = Path(pytest_closeloop.__file__).parent


@pytest.mark.parametrize("file", ["plugin.py", "core/text.py", "runs/results.py"])
def test_plugin_that_lies_inside_the_project_is_not_project_code(file):
    locate = Locator(PACKAGE.parent, PACKAGE.parent)
    assert locate(str(PACKAGE / file)) == ""
    assert locate(str(PACKAGE.parent / "cart.py")) == "cart.py"
