"""Real installs into clean environments. These need a package index."""

import subprocess
import sys
from pathlib import Path

import pytest

from pytest_closeloop.settings import DEFAULT_MODEL
from support.harness import Project
from support.shop import APPLY, CART, CURED, RIGHT, SHOP, TESTS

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


def test_beside_openai_2(tmp_path):
    """CI's other environments have the first and the latest version."""
    python = environment(tmp_path / "venv", "openai>=2,<3")
    pip(python, "install", ROOT)
    project = Project(tmp_path / "shop", python=python).write(SHOP)
    run = project.loop([RIGHT], CLOSELOOP_MODEL=DEFAULT_MODEL)
    assert (run.fixed, run.report["cost_usd"] > 0) == (True, True)


def test_hook_through_the_real_pre_commit(tmp_path, from_wheel):
    pip(from_wheel, "install", "pre-commit")
    hooks = (
        Project(tmp_path / "hooks")
        .write({".pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text()})
        .commit()
    )
    revision = hooks.run("git", "rev-parse", "HEAD").output.strip()
    config = (
        f"repos:\n- repo: {hooks.root}\n  rev: '{revision}'\n  hooks:\n  - id: closeloop-verify\n"
    )
    project = Project(tmp_path / "shop", {"PRE_COMMIT_HOME": str(tmp_path / "home")}, from_wheel)
    project.write(SHOP | {".pre-commit-config.yaml": config}).commit().run("pre-commit", "install")
    commit = (
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.invalid",
        "commit",
        "-am",
        "it",
    )
    refused = project.write({"test_cart.py": TESTS.replace("850", "350")}).run(*commit)
    assert (refused.status, "verify: refused" in refused.output) == (1, True), refused.output
    assert project.write({"test_cart.py": TESTS, "cart.py": CURED}).run(*commit).status == 0
