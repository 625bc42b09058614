"""What the scratch copy holds, and that it always returns to it."""

import os
import socket
import time
from dataclasses import replace

import pytest

from pytest_closeloop.core.clock import Clock
from pytest_closeloop.records import Halt, Invocation
from pytest_closeloop.runs import command
from pytest_closeloop.runs.scratch.copy import Scratch
from pytest_closeloop.runs.scratch.temp_folder import new_temp_folder
from pytest_closeloop.settings import Settings
from support.harness import Project


@pytest.fixture
def copy(project, tmp_path):
    def make(**settings):
        invocation = Invocation(project.root, project.root, started=time.time() + 1)
        return Scratch(tmp_path / "home", invocation, Settings(**settings), Clock(60))

    return make


def listing(root):
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize("with_git", [True, False])
def test_work_and_extensions_come_along_but_not_bulk(project, copy, with_git):
    kept = {
        "new.py": "",
        "pkg/_version.py": "",
        ".env": "",
        ".gitignore": "data/\n*.so\n_version.py\n",
    }
    project.write(kept | {"env/pyvenv.cfg": "", "env/lib/x.py": "", "__pycache__/a.pyc": ""})
    sparse(project.root / "data/huge.bin", 5 * 10**9)
    sparse(project.root / "pkg/fast.so", 9 * 10**6)
    if with_git:
        project.run("git", "init")
    made = copy()
    copied = {path for path in listing(made.root) if not path.startswith(".git/")}
    assert copied == {*kept, "pyproject.toml", "pkg/fast.so"}
    assert made.tree.paths == [".gitignore", "new.py", "pyproject.toml"]
    assert "data/" in made.inventory.left_out
    assert all(map(made.tree.hidden, ["data/x.py", "pkg/_version.py", "env/y.py", ".git/hooks/x"]))


def test_too_large_is_refused_by_name_until_it_is_excluded(project, copy):
    sparse(project.root / "videos/a.bin", 5 * 10**9)
    with pytest.raises(Halt, match=r"max_copy_mb = 1000.*videos"):
        copy()
    assert listing(copy(exclude=("videos/",)).root) == {"pyproject.toml"}


def test_links_lead_into_the_copy_and_cannot_be_edited(project, copy, tmp_path):
    project.write({"real.py": ""})
    (tmp_path / "outside.py").touch()
    links = {
        "inner.py": project.root / "real.py",
        "outer.py": "../outside.py",
        "loop": "loop",
        "up": ".",
    }
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    made = copy()
    assert (made.root / "inner.py").resolve() == made.root / "real.py"
    assert (made.root / "outer.py").resolve() == tmp_path / "outside.py"
    assert all(map(made.tree.hidden, ["inner.py", "outer.py", "up/x.py"]))


def test_links_stay_as_they_were_written(project, copy):
    project.write({"samples/a.txt": ""})
    links = {
        "gone": "gone.txt",
        "samples/b": "./a.txt",
        "samples/c": "../samples/b",
        "far": "../no",
    }
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    root = copy().root
    assert {name: os.readlink(root / name) for name in links} == links


def test_socket_of_a_service_is_still_reached(project, copy, monkeypatch):
    monkeypatch.chdir(project.root)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("db.sock")
        assert (copy().root / "db.sock").samefile("db.sock")


def test_variables_that_point_into_the_project_point_into_the_copy(project, copy, tmp_path):
    project.root = project.root.rename(tmp_path / "my shop")
    project.write({"bin/tool": "", "env/pyvenv.cfg": "", "env/bin/python": ""})
    sparse(project.root / "node_modules/.bin/big", 10**8)
    (tmp_path / "alias").symlink_to(project.root)
    values = {
        "PROJECT_DIR": "{moves}",
        "OUT": "{moves}/new/",
        "DATABASE_URL": "sqlite:///{moves}/dev.db?mode=rw",
        "OPTIONS": "--config={moves}/a.ini --log '{moves}/b log'",
        "PATH": "{moves}/bin:{stays}/env/bin:{stays}/node_modules/.bin:/usr/bin",
        "HOST": "postgres:/{stays}:5432/shop",  # This is `postgres://app:5432` for a root /app.
        "SIBLING": "{stays}-old/x:/other{stays} http://localhost/a//b/",
    }
    env = {name: v.format(moves=project.root, stays=project.root) for name, v in values.items()}
    made = copy()
    invocation = Invocation(project.root, project.root, env=env | {"LINKED": f"{tmp_path}/alias/a"})
    moved = command.environment(invocation, made)
    expected = {name: v.format(moves=made.root, stays=project.root) for name, v in values.items()}
    assert moved.items() >= (expected | {"LINKED": f"{made.root}/a"}).items()


def test_what_git_ignores_is_hidden_beside_and_inside_a_submodule(project, copy):
    vendor = Project(project.root / "vendor").write({"lib.py": ""}).commit()
    project.write({".gitmodules": '[submodule "vendor"]\npath = vendor\nurl = ./vendor\n'}).commit()
    for repository in (project, vendor):
        repository.write({".git/info/exclude": "mine.py\n", "mine.py": ""})
    assert [path for path in copy().tree.paths if path.endswith(".py")] == ["vendor/lib.py"]


def test_what_a_run_or_a_candidate_left_is_undone(shop, copy):
    made = copy()
    made.hold(replace(made.tree, changed={"cart.py": b"new", "pkg/sub/new.py": b""}))
    (made.root / "test_cart.py").write_text("gone")
    (made.root / "conftest.py").write_text("")
    assert made.restore() == ["test_cart.py"]
    made.hold(made.tree)
    assert {path: (made.root / path).read_bytes() for path in listing(made.root)} == shop.files()
    assert not (made.root / "pkg").exists()


def test_leftovers_of_a_dead_session_are_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    dead, unrelated = tmp_path / "closeloop-4194305-x", tmp_path / "closeloop-4194305-y"
    for folder in (dead, unrelated):
        folder.mkdir()
    (dead / "closeloop-scratch").touch()
    alive = new_temp_folder()
    new_temp_folder()
    assert [folder.exists() for folder in (dead, unrelated, alive)] == [False, True, True]


def test_bytecode_comes_along_only_if_it_cannot_be_stale(project, copy):
    project.write({"fresh.py": "X = 1\n", "stale.py": "X = 1\n"})
    project.run(project.python, "-c", "import fresh, stale")
    stale = project.root / "stale.py"
    before = stale.stat()
    stale.write_text("X = 2\n")
    os.utime(stale, ns=(before.st_atime_ns, before.st_mtime_ns))
    root = copy().root
    assert [file.name.partition(".")[0] for file in root.rglob("*.pyc")] == ["fresh"]
    show = "import fresh, stale; print(fresh.X, stale.X)"
    assert Project(root).run(project.python, "-c", show).output == "1 2\n"
