import pytest

from support.shop import GREEN


@pytest.fixture
def project(project):
    project.env["CLOSELOOP_REPLAY"] = "false"  # The guard has tests of its own.
    return project


@pytest.fixture
def repo(project):
    """A green project, committed."""
    return project.write(GREEN).commit()
