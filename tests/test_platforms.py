"""What can be tried of Windows and macOS on any system."""

from pathlib import Path

import pytest

from pytest_closeloop.core import platforms
from pytest_closeloop.edits.splicing import EditError
from support.harness import replace
from support.memory import patch_from
from support.shop import APPLY, CART, RIGHT


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(platforms, "IS_WINDOWS", True)
    monkeypatch.setattr(platforms, "sleep", lambda seconds: None)


def test_pasted_command_is_split_at_a_no_break_space():
    assert platforms.words_of("ruff\N{NO-BREAK SPACE}check") == ["ruff", "check"]


def test_command_keeps_its_backslashes(windows):
    words = platforms.words_of(r'.venv\Scripts\ruff check "my src\new"')
    assert words == [r".venv\Scripts\ruff", "check", r"my src\new"]


def test_long_paths(windows):
    assert platforms.long_path(r"C:\work/a.py") == r"\\?\C:\work\a.py"
    assert platforms.long_path(r"\\host\share/a.py") == r"\\?\UNC\host\share\a.py"


def test_file_that_is_open_for_a_moment_is_waited_for(windows):
    outcomes = [None, PermissionError, PermissionError]

    def change():
        if error := outcomes.pop():
            raise error

    platforms.retry_if_locked(change)
    assert outcomes == []


@pytest.mark.parametrize(
    ("root", "text"),
    [
        (r"C:\Work\shop", r"c:\work\shop\cart.py"),
        (r"C:\Work\shop", r"C:\\Work\\shop\\cart.py"),
        (r"C:\Work\shop", "C:/Work/shop/cart.py"),
        ("/private/var/shop", "/var/shop/cart.py"),
        ("/private/var/shop", "/private/var/shop/cart.py"),
    ],
)
def test_root_is_stripped_in_any_spelling(windows, root, text):
    assert platforms.without_root(f"in {text}:3", root) == "in cart.py:3"


def test_path_in_another_letter_case_is_no_new_file():
    files = {"shop/cart.py": CART}
    reply = RIGHT.replace("cart.py", "Shop/Cart.py") + replace("SHOP/new.py", "", "X = 1")
    assert [c.path for c in patch_from(files, reply).changes] == ["shop/cart.py", "shop/new.py"]
    with pytest.raises(EditError, match="letter case"):
        patch_from(files, "MOVE shop/cart.py -> shop/Cart.py")


@pytest.mark.no_replay
def test_check_runs_the_program_that_was_found(shop):
    settings = "[tool.closeloop]\nchecks = ['env/bin/lint']\n"
    shop.write({"pyproject.toml": settings, "env/pyvenv.cfg": "", "env/bin/lint": "#!/bin/sh\n"})
    Path(shop.root, "env/bin/lint").chmod(0o755)
    run = shop.loop([RIGHT], APPLY)
    assert (run.status, "`env/bin/lint` passes" in run.output) == (0, True)
