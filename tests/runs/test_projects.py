"""Projects and command lines as people have them."""

import pytest

from support.harness import Project, define, replace
from support.shop import APPLY, BUG, CART, CURE, CURED, RIGHT, TESTS, regressing
from support.standin import StandIn

pytestmark = pytest.mark.compatibility


def test_flag_in_addopts_does_not_recurse(shop):
    shop.write({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--closeloop'\n"})
    run = shop.loop([RIGHT])
    assert (run.fixed, len(run.requests)) == (True, 1)


def test_test_written_before_its_module(project):
    project.write(
        {"test_double.py": "from double import twice\ndef test_it(): assert twice(4) == 8"}
    )
    run = project.loop([define("double.py", "def twice(n):\n    return 2 * n")], APPLY)
    assert run.status == 0, run.output


def test_error_in_a_fixture(shop):
    tests = """import cart, pytest
@pytest.fixture
def share(): return 1 / (cart.total([(5, 2)]) - 5)
def test_share(share): assert share == 0.2
"""
    assert shop.write({"test_cart.py": tests}).loop([RIGHT], APPLY).status == 0


def test_failure_in_a_subtest_only(shop):
    tests = """import cart, unittest
class Totals(unittest.TestCase):
    def test_counts(self):
        for n in (1, 2, 3):
            with self.subTest(n):
                self.assertEqual(cart.total([(5, n)]), 5 * n)
"""
    half = define(
        "cart.py::total", "def total(lines):\n    return sum(p * min(c, 2) for p, c in lines)"
    )
    run = shop.write({"test_cart.py": tests}).loop([half, RIGHT], APPLY)
    assert (run.status, shop.read("cart.py")) == (0, CURED)


def test_doctest(project):
    doc = '    """\n    >>> total([(2, 3)])\n    6\n    """\n'
    project.write({"cart.py": CART.replace("(lines):\n", "(lines):\n" + doc)})
    assert project.loop([replace("cart.py", BUG, CURE)], APPLY, "--doctest-modules").status == 0


def test_odd_folder_and_node_ids(shop):
    tests = """import cart, pytest
@pytest.mark.parametrize("note", ["a b::c", "[/red]", "über\\n", "$(true)"])
def test_odd(note): assert cart.total([(2, 3)]) == 6
"""
    shop.write({"test_cart.py": tests})
    shop.root = shop.root.rename(shop.root.with_name("my café (1)"))
    run = shop.loop([RIGHT], APPLY)
    assert (run.status, len(run.report["fixed"])) == (0, 4)


def test_ids_that_change_from_run_to_run(shop):
    tests = (
        "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_pid(n): assert n"
    )
    assert shop.write({"test_pid.py": tests}).loop([RIGHT]).fixed


@pytest.mark.parametrize(
    "args",
    [
        "-x -q -s --tb=no -W error",
        "--lf --import-mode=importlib --assert=plain",
        "--sw -k counts",
        "-p no:cacheprovider -p no:terminal -p no:warnings",
        "-p xdist.plugin -n 2 -x",
        "-p pytest_timeout --timeout=60 -p pytest_randomly",
    ],
)
def test_flags(shop, args):
    shop.pytest()  # So that --lf has something to go by.
    steps = [RIGHT] if "-k" in args else [regressing(), RIGHT]
    run = shop.loop(steps, APPLY, *args.split())
    assert (run.status, shop.read("cart.py")) == (0, CURED), run.output


def test_call_map_comes_back_from_xdist_workers(shop):
    run = shop.loop([RIGHT], "-p", "xdist.plugin", "-n", "2")
    assert (run.fixed, len(run.requests)) == (True, 1)
    assert "2 affected tests rerun: they ran total" in run.output


def test_users_reports_and_caches_describe_their_own_run(shop, tmp_path):
    reports = f"--junitxml={tmp_path}/junit.xml", f"--cov-report=json:{tmp_path}/cov.json"
    run = shop.loop([RIGHT], "-p", "pytest_cov.plugin", "--cov=cart", *reports)
    assert run.fixed
    assert 'failures="1"' in (tmp_path / "junit.xml").read_text()
    assert '"percent_covered": 100' in (tmp_path / "cov.json").read_text()
    assert b"test_counts" in shop.read(".pytest_cache/v/cache/lastfailed")


def test_a_report_that_cannot_be_written_does_not_cost_the_other(shop):
    reports = "--closeloop-report=cart.py/a.json", "--closeloop-markdown=report.md"
    run = shop.pytest("--closeloop", *reports, CLOSELOOP_BUILTIN="off")
    assert "cannot write the report cart.py/a.json" in run.output
    assert b"test_counts" in shop.read("report.md")


def test_from_a_subfolder_of_a_project_in_a_subfolder_of_its_repository(project):
    top = Project(project.root.parent)
    top.run("git", "init")
    project.write(
        {"src/cart.py": CART, "tests/test_cart.py": TESTS, "tox.ini": "[pytest]\npythonpath = src"}
    )
    (project.root / "pyproject.toml").unlink()
    run = Project(project.root / "tests", project.env).loop([RIGHT])
    assert project.run("git", "apply", run.report["patch"]).status == 0
    assert project.read("src/cart.py") == CURED


FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "cart":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""


def test_editable_install_through_a_finder_also_in_a_subprocess(project, tmp_path):
    Project(tmp_path / "site").write(
        {"sitecustomize.py": FINDER.format(str(project.root / "lib/basket.py"))}
    )
    test = """import subprocess, sys
def test_far(): subprocess.run([sys.executable, "-c", "import cart; assert cart.total([(2, 3)]) == 6"], check=True)
"""
    project.write({"lib/basket.py": CART, "tests/test_cart.py": TESTS + test})
    run = project.loop(
        [RIGHT.replace("cart.py", "lib/basket.py")], APPLY, PYTHONPATH=str(tmp_path / "site")
    )
    assert (run.status, len(run.report["fixed"])) == (0, 2), run.output


def test_namespace_package_on_an_absolute_path(project):
    project.write(
        {"src/acme/cart.py": CART, "tests/test_cart.py": TESTS.replace("cart", "acme.cart")}
    )
    assert project.loop([RIGHT], APPLY, PYTHONPATH=str(project.root / "src")).status == 0


def test_installed_copy_gives_no_verdict(project, tmp_path):
    Project(tmp_path / "site").write({"cart.py": CART})
    project.write({"src/cart.py": CART, "tests/test_cart.py": TESTS})
    run = project.loop([RIGHT], PYTHONPATH=str(tmp_path / "site"))
    assert (run.ending, run.requests) == (("unfixed", "not_reproduced"), [])
    assert "pip install -e" in run.output


def test_source_loaded_by_its_full_path_gives_no_verdict(shop):
    load = f"import runpy\ndef test_it(): assert runpy.run_path({str(shop.root / 'cart.py')!r})['total']([(2, 3)]) == 6"
    run = shop.write({"test_cart.py": load}).loop([RIGHT])
    assert (run.ending, run.requests) == (("unfixed", "not_reproduced"), [])
    assert "by its full path" in run.output


def test_plugin_that_imports_the_project_early_still_runs_the_candidate(shop):
    assert shop.write({"early.py": "import cart"}).loop([regressing(), RIGHT], "-p", "early").fixed


def test_conftest_that_cannot_import_the_project(shop):
    shop.write({"conftest.py": "import cart", "cart.py": CURED.replace(b"(lines):", b"(lines)")})
    run = shop.loop(["GIVE UP: no"])
    assert (run.status, "a conftest cannot be imported" in run.output) == (4, False)
    run = shop.loop([RIGHT], APPLY)
    assert (run.status, shop.read("cart.py")) == (0, CURED), run.output


def test_conftest_error_is_shown_though_pytest_stops_at_its_option(shop):
    conftest = "import gone\ndef pytest_addoption(parser): parser.addoption('--slow')"
    run = shop.write({"conftest.py": conftest}).pytest("--closeloop", "--slow=1")
    assert (run.status, "No module named 'gone'" in run.output) == (4, True)


def test_sessions_are_ignored_though_their_folder_was_there_first(shop):
    shop.commit().write({".closeloop/report.json": "{}"}).loop([RIGHT])
    assert ".closeloop" not in shop.run("git", "status", "--short").output


def test_async_test_and_failure_in_teardown(shop):
    tests = """import cart, pytest
@pytest.mark.asyncio
async def test_async(): assert cart.total([(2, 3)]) == 6
@pytest.fixture
def audit():
    yield
    assert cart.total([(2, 4)]) == 8
def test_teardown(audit): pass
"""
    run = shop.write({"test_cart.py": tests}).loop([RIGHT], APPLY, "-p", "pytest_asyncio.plugin")
    assert (run.status, len(run.report["fixed"])) == (0, 2)


def test_django(shop):
    settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['django.contrib.contenttypes']\n"
    settings += "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n"
    test = """import cart, pytest
from django.contrib.contenttypes.models import ContentType
@pytest.mark.django_db
def test_db(): assert cart.total([(ContentType.objects.count(), 3)]) == 3
"""
    shop.write({"settings.py": settings, "test_db.py": test})
    run = shop.loop([RIGHT], APPLY, "-p", "pytest_django.plugin", "--ds=settings")
    assert (run.status, len(run.report["fixed"])) == (0, 2), run.output


def test_two_loops_at_once(shop):
    with StandIn([RIGHT]) as model:
        both = [shop.start_loop(model), shop.start_loop(model)]
        outputs = [process.communicate()[0] for process in both]
    assert all("1 fixed" in output for output in outputs)
    assert len(list(shop.root.glob(".closeloop/sessions/*/fix.patch"))) == 2


def test_source_outside_the_root_gives_no_verdict(project, tmp_path):
    Project(tmp_path / "beside").write({"cart.py": CART})
    run = project.write({"test_cart.py": TESTS}).loop([RIGHT], PYTHONPATH=str(tmp_path / "beside"))
    assert (run.ending, run.requests) == (("unfixed", "not_reproduced"), [])
    assert "--rootdir" in run.output


def test_script_on_the_path_is_the_copys_own(project):
    tool = "#!/usr/bin/env python\ndef double(n):\n    return n + 2\nif __name__ == '__main__':\n    print(double(2))\n"
    tests = """import subprocess
from bin.tool import double
def test_double(): assert double(7) == 14
def test_command(): assert subprocess.check_output(["tool.py"], text=True) == "4\\n"
"""
    project.write({"bin/tool.py": tool, "test_tool.py": tests})
    (project.root / "bin/tool.py").chmod(0o755)
    noisy = define("bin/tool.py::double", "def double(n):\n    print(n)\n    return n * 2")
    path = f"{project.root}/bin:{project.environment()['PATH']}"
    assert "test_command" in project.loop([noisy, "GIVE UP: no"], PATH=path).requests[1].text
