import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.harness import ONLY_CLOSELOOP, Project
from support.shop import SHOP
from support.warm import warm_python

# After `pytest &` in a script, Ctrl-C is ignored here and so in every process we start.
signal.signal(signal.SIGINT, signal.default_int_handler)
Project.may_end_in_error = False


@pytest.fixture(scope="session")
def warm():
    with TemporaryDirectory() as folder, warm_python(Path(folder)) as python:
        yield python


@pytest.fixture
def project(tmp_path, request):
    """An empty project.

    The user's pytest is a fork of a warm server, unless the test is `cold`. A test has to be cold if
    it depends on that process's hash seed, atexit, wait for threads, or parent. A test of hash
    seeds in the children sets PYTHONHASHSEED to "random".
    """
    (tmp_path / "tmp").mkdir()
    env = ONLY_CLOSELOOP | {"TMPDIR": str(tmp_path / "tmp")}
    if request.node.get_closest_marker("no_replay"):
        env["CLOSELOOP_REPLAY"] = "false"
    is_cold = any(map(request.node.get_closest_marker, ("cold", "compatibility", "live")))
    env |= {} if is_cold else {"PYTHONHASHSEED": "1"}  # One seed needs one server, and not three.
    warm = None if is_cold else request.getfixturevalue("warm")
    return Project(tmp_path / "project", env, warm_python=warm).write({"pyproject.toml": ""})


@pytest.fixture
def shop(project):
    """A project in which `total` ignores counts."""
    return project.write(SHOP)
