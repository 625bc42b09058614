"""Applying is all or nothing, also when it is killed or done twice at once."""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from pytest_closeloop import cli
from pytest_closeloop.sessions import apply, transaction
from support.memory import saved_session
from support.shop import CURED

OWN_PROCESS_GROUP = "\n# Apart.\n" * 5
FILES = {"a.py": f"A = 1\n{OWN_PROCESS_GROUP}", "b.py": f"B = 1\n{OWN_PROCESS_GROUP}"}
PATCH = {
    "a.py": f"A = 2\n{OWN_PROCESS_GROUP}",
    "new/c.py": "C = 2\n",
    "b.py": f"B = 2\n{OWN_PROCESS_GROUP}",
}


def killed(work, event_number, events=("os.rename", "os.remove", "open", "os.mkdir")):
    """Ends the work without any clean-up, just before one of its file operations."""
    with warnings.catch_warnings(action="ignore"):
        pid = os.fork()
    if not pid:
        numbers = count(1)
        sys.addaudithook(lambda e, _: e in events and next(numbers) == event_number and os._exit(9))
        try:
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9


@pytest.mark.parametrize("action", [apply.apply, apply.revert])
def test_kill_at_any_moment_leaves_all_or_nothing(project, action):
    original = project.write(FILES).files()
    patched = original | {path: text.encode() for path, text in PATCH.items()}
    session, recoveries = saved_session(project.root, PATCH), 0
    for moment in count(1):
        if session.result().applied != (action is apply.revert):
            (apply.apply if action is apply.revert else apply.revert)(session)
        was_killed = killed(lambda: action(session), moment)
        recoveries += bool(transaction.recover(project.root))
        assert project.files() == (patched if session.result().applied else original)
        if not was_killed:
            break
    assert recoveries > 5


@pytest.fixture
def half_applied(project):
    """An earlier session is applied. Of the next, only a.py is."""
    apply.apply(saved_session(project.write(FILES).root, {"earlier.py": "E = 1\n"}))
    session = saved_session(project.root, PATCH)
    assert killed(lambda: apply.apply(session), 3, ["os.rename"])
    assert (project.read("a.py")[:5], project.read("b.py")[:5]) == (b"A = 2", b"B = 1")
    return project


def test_revert_takes_back_the_killed_apply_and_no_other(half_applied, monkeypatch, capsys):
    half_applied.write({"a.py": PATCH["a.py"] + "LATER = 1\n"})
    monkeypatch.chdir(half_applied.root)
    assert cli.main(["revert"]) == 0
    assert "An interrupted apply" in capsys.readouterr().err
    assert half_applied.read("a.py").decode() == FILES["a.py"] + "LATER = 1\n"
    assert half_applied.files().keys() == {*FILES, "earlier.py", "pyproject.toml"}


def test_recovery_names_a_file_that_it_must_leave_alone(half_applied):
    half_applied.write({"a.py": "A = 3\n", "b.py": "B = 3\n"})
    assert transaction.recover(half_applied.root).conflicts == ("a.py",)
    assert half_applied.read("a.py") == b"A = 3\n"


def test_pytest_recovers_before_its_tests_run(half_applied):
    test = "import a\ndef test_it(): assert a.A == 1"
    run = half_applied.write({"cart.py": CURED, "test_a.py": test}).loop(None)
    assert (run.status, "An interrupted apply" in run.output) == (0, True)


def test_applies_at_once_lose_no_patch(project):
    text = "".join(f"X{n} = 0\n{OWN_PROCESS_GROUP}" for n in range(8))
    project.write({"m.py": text})
    sessions = [
        saved_session(project.root, {"m.py": text.replace(f"X{n} = 0", f"X{n} = 1")})
        for n in range(8)
    ]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(apply.apply, sessions))
    assert project.read("m.py").decode() == text.replace("= 0", "= 1")
