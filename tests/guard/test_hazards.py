"""A patch that newly reaches outside waits for permission, and is paid for once."""

import shlex

import pytest

from support.harness import replace
from support.shop import GIVE_UP

pytestmark = pytest.mark.no_replay

REMOVES = replace("files.py", "os.path.exists(path)", "os.remove(path)")
TEST = """\
import files
def test_it(tmp_path):
    (tmp_path / "a").touch()
    files.discard(tmp_path / "a")
    assert not (tmp_path / "a").exists()
"""


@pytest.fixture
def files(project):
    source = "import os\n\n\ndef discard(path):\n    return os.path.exists(path)\n"
    return project.write({"files.py": source, "test_files.py": TEST})


def test_it_is_not_run_and_the_printed_command_verifies_it(files):
    run = files.loop([REMOVES, replace("files.py", "exists", "isfile"), REMOVES], "test_files.py")
    assert (run.fixed, len(run.requests)) == (False, 2)
    assert "+    return os.remove(path)" in run.output
    command = "pytest --closeloop --closeloop-allow=delete test_files.py"
    assert command in run.output
    run = files.loop([GIVE_UP], *shlex.split(command)[2:])
    assert (run.fixed, run.requests) == (True, [])


def test_it_is_kept_when_a_cap_ends_the_session(files, tmp_path):
    (tmp_path / "precious").touch()
    reply = REMOVES.replace("os.remove(path)", f"os.remove({str(tmp_path / 'precious')!r})")
    run = files.loop([reply], "--closeloop-allow=network", CLOSELOOP_MAX_ITERATIONS="1")
    assert (tmp_path / "precious").exists()
    assert "--closeloop-allow=delete,network" in run.output


def test_a_fix_without_it_ends_the_wait(files):
    renames = replace("files.py", "os.path.exists(path)", "path.rename(path.with_suffix('.x'))")
    run = files.loop([REMOVES, renames])
    assert run.fixed
    assert "--closeloop-allow" not in run.output


def test_unknown_kind_is_a_usage_error(files):
    run = files.loop([], "--closeloop-allow=delete,netwrk")
    assert run.status == 4
    assert "netwrk" in run.output
