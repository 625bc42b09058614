"""Run only candidates that change a single file."""

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_approve(patch):
    return len(patch.changes) == 1
