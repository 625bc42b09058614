import signal

import pytest

from support.harness import ONLY_CLOSELOOP, Project
from support.shop import SHOP

# After `pytest &` in a script, Ctrl-C is ignored here and so in every process we start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path, request):
    """An empty project."""
    (tmp_path / "tmp").mkdir()
    env = ONLY_CLOSELOOP | {"TMPDIR": str(tmp_path / "tmp")}
    uses_sdk = any(map(request.node.get_closest_marker, ("sdk", "compatibility", "live")))
    return Project(tmp_path / "project", env, uses_sdk=uses_sdk).write({"pyproject.toml": ""})


@pytest.fixture
def shop(project):
    """A project in which `total` ignores counts."""
    return project.write(SHOP)
