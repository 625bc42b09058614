"""Real installs into clean environments. These need a package index."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.harness import Project
from support.shop import APPLY, CART, RIGHT, SHOP, TESTS

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
BACKENDS = {
    "setuptools": 'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
    "hatchling": 'requires = ["hatchling"]\nbuild-backend = "hatchling.build"',
    "uv": 'requires = ["uv_build"]\nbuild-backend = "uv_build"',
}


def pip(python, *args):
    subprocess.run([python, "-m", "pip", "-q", *map(str, args)], check=True)


def environment(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip(folder / "bin/python", "install", requirement)
    return str(folder / "bin/python")


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(sys.executable, "wheel", "--no-deps", "-w", folder, ROOT)
    return environment(folder / "venv", next(folder.glob("*.whl")))


def test_git_url_into_a_virtualenv_inside_the_project(tmp_path):
    python = environment(tmp_path / "shop/.venv", f"git+{ROOT.as_uri()}")
    project = Project(tmp_path / "shop", python=python).write(SHOP)
    assert project.loop([RIGHT]).fixed
    assert project.run("closeloop", "apply").status == 0
    assert project.pytest().status == 0


@pytest.mark.parametrize(
    ("backend", "folder"), [*((name, "src/") for name in BACKENDS), ("setuptools", "")]
)
def test_wheel_repairs_an_editable_install(tmp_path, from_wheel, backend, folder):
    settings = f'[build-system]\n{BACKENDS[backend]}\n[project]\nname = "cart"\nversion = "1"\n'
    path = f"{folder}cart/__init__.py"
    project = Project(tmp_path / "shop", {"PYTHONSAFEPATH": "1"}, from_wheel)
    project.write({"pyproject.toml": settings, path: CART, "tests/test_cart.py": TESTS})
    pip(from_wheel, "install", "-e", project.root)
    run = project.loop([RIGHT.replace("cart.py", path)], APPLY)
    assert (run.status, project.pytest().status) == (0, 0), run.output


def test_a_session_runs_on_the_bytecode_that_pip_compiled(tmp_path, from_wheel):
    assert Project(tmp_path / "shop", python=from_wheel).write(SHOP).loop([RIGHT]).fixed
    [package] = Path(from_wheel).parents[1].glob("lib/*/site-packages/pytest_closeloop")
    rewritten = {file.name.partition(".")[0] for file in package.rglob("*-pytest-*.pyc")}
    assert rewritten <= {"__init__", "plugin", "hookspecs", "no_rewriting"}
