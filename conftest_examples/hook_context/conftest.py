"""Show the model the project's conventions."""

from pathlib import Path

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_context():
    return Path(__file__).with_name("CONVENTIONS.md").read_text()
