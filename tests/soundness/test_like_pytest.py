"""The runs in the copy end as the user's own pytest would, on both sides of a change."""

import pytest

from support.judging import plain_status, pytest_options, verify
from support.shop import BROKEN, CURED, GREEN, TESTS

pytestmark = pytest.mark.soundness
LABEL = ["test_cart.py::test_label"]
APART = {"cart.py": CURED, "tests/test_cart.py": TESTS}
NEEDS_THE_ROOT = {
    "drops the setting": (APART | pytest_options(pythonpath=["."]), pytest_options()),
    "imports from the root": (
        {"cart.py": CURED, "tests/test_other.py": "def test_it(): pass"},
        {"tests/test_cart.py": TESTS},
    ),
}


@pytest.mark.parametrize(("base", "change"), NEEDS_THE_ROOT.values(), ids=NEEDS_THE_ROOT)
def test_change_that_works_only_under_python_m_is_doubted(project, base, change):
    assert project.write(base).commit().run("pytest").status == 0
    assert project.write(change).run("pytest").status == 2
    [flag] = verify(project)["flags"]
    assert "no longer under `pytest`: ModuleNotFoundError" in flag["message"]


def test_project_that_always_needed_python_m_is_not_doubted(project):
    project.write(APART).commit().write({"tests/test_more.py": TESTS})
    assert verify(project)["verdict"] == "sound"


def test_seed_that_the_project_pins_is_kept(project):
    seeded = "def test_seed(request): assert request.config.getoption('randomly_seed') == 1234"
    options = pytest_options(addopts="-p pytest_randomly --randomly-seed=1234")
    project.write(GREEN | options | {"test_seed.py": seeded}).commit()
    result = verify(project.write({"notes.txt": "More."}))
    assert (result["verdict"], result["remaining"]) == ("sound", [])


def test_conftest_that_pytest_loads_but_never_collects(project):
    ignored = {"tests_e2e/conftest.py": "from cart import spare", "conftest.py": ""}
    base = GREEN | ignored | pytest_options(addopts="--ignore=tests_e2e")
    project.write(base | {"cart.py": CURED + b"spare = 1\n"}).commit().write(GREEN)
    result = verify(project)
    assert (plain_status(project), result["verdict"]) == (4, "refused")
    assert "cannot import name 'spare'" in result["flags"][0]["message"]


def test_folder_named_like_installed_packages_is_the_project(project, tmp_path):
    project.root = project.root.rename(tmp_path / "python-packages")
    options = pytest_options(addopts="-p mine", pythonpath=["."])
    project.write(GREEN | options | {"mine.py": "import cart"}).commit()
    assert verify(project.write({"cart.py": BROKEN}))["broken"] == LABEL


@pytest.mark.parametrize("harm", ["os.rmdir('out')", "os.unlink('link')"])
def test_old_tree_gets_back_what_the_changed_one_removed(project, harm):
    test = "import m, os\ndef test_it(): m.tidy(); assert os.path.isdir('link/')"
    project.write({"m.py": "import os\ndef tidy(): pass", "test_m.py": test} | GREEN)
    (project.root / "out").mkdir()
    (project.root / "link").symlink_to("out")
    project.commit().write({"m.py": f"import os\ndef tidy(): {harm}"})
    assert verify(project)["broken"] == ["test_m.py::test_it"]


SUBTESTS = """import cart, unittest
{}
        for text in ("1.00", "wrong"):
            with {}(text=text): assert cart.label(100) == text
        assert cart.label(905) == "9.05"
"""
KINDS = {
    "unittest": ("class TestIt(unittest.TestCase):\n    def test_it(self):", "self.subTest"),
    "fixture": ("class TestIt:\n    def test_it(self, subtests):", "subtests.test"),
}


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize("args", [(), ("--", "-p", "xdist.plugin", "-n2")])
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_failing_subtest_excuses_itself_and_not_the_body_around_it(project, kind, args):
    other = {"test_other.py": "def test_it(): pass"}
    project.write(other | {"cart.py": CURED, "test_m.py": SUBTESTS.format(*kind)}).commit()
    harmless = CURED.replace(b"// 100", b"// 10 // 10")
    assert verify(project.write({"cart.py": harmless}), *args)["verdict"] == "sound"
    wrong_for_905 = CURED.replace(b"// 100", b"// 100 % 9")
    result = verify(project.write({"cart.py": wrong_for_905}), *args)
    assert result["broken"] == ["test_m.py::TestIt::test_it"]
