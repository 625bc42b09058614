"""Which tests run again, and which results count."""

import pytest

from support.harness import define, replace
from support.shop import APPLY, CART, CURE, CURED, RIGHT, regressing

pytestmark = pytest.mark.no_replay

PATIENT = {"CLOSELOOP_NO_PROGRESS_AFTER": "9"}


def test_unrelated_tests_do_not_run_for_each_attempt(shop, tmp_path):
    log = tmp_path / "runs"
    other = f"def test_other():\n    print(file=open({str(log)!r}, 'a'), flush=True)\n"
    shop.write({"test_another.py": other})
    run = shop.loop([*map(regressing, range(3)), RIGHT], **PATIENT)
    assert run.fixed
    assert 2 <= len(log.read_text()) <= 3  # The user's run, a map, the confirmation.


SHARED = {
    "cached": """import functools, units
one = functools.cache(units.scale)
def test_first(): assert one(1) > 0
def test_far(): assert one(1) % 2 == 0""",
    "constant": "from units import RATE\ndef test_far(): assert RATE % 2 == 0",
    "import-time": "import units\nAT = units.scale(1)\ndef test_far(): assert AT % 2 == 0",
    "subprocess": """import subprocess, sys
def test_far():
    code = "import units; assert units.scale(1) % 2 == 0"
    subprocess.run([sys.executable, "-c", code], check=True)""",
    "fixture": """import pytest, units
@pytest.fixture(scope="session")
def one(): return units.scale(1)
def test_first(one): assert one > 0
def test_far(one): assert one % 2 == 0""",
}


@pytest.mark.parametrize("far", SHARED.values(), ids=SHARED)
def test_regression_that_a_call_map_misses(project, far):
    project.write(
        {
            "units.py": "RATE = 2\n\n\ndef scale(n):\n    return n * RATE\n",
            "test_near.py": "import units\ndef test_near(): assert units.scale(1) > 2",
            "test_far.py": far,
        }
    )
    # Only the first edit is at module level, where "run everything" is the easy rule.
    old = "RATE = 2" if "RATE" in far else "return n * RATE"
    odd, even = (replace("units.py", old, f"{old} + {n}") for n in (3, 4))
    run = project.loop([odd, even])
    assert (run.fixed, run.report["iterations"]) == (True, 2)
    assert "test_far" in run.requests[1].text


def test_confirm_suite_looks_beyond_the_command_line(shop):
    other = "import cart\ndef test_int(): assert type(cart.total([(1, 1)])) is int\ndef test_old(): assert 0"
    floats = define("cart.py::total", f"def total(lines):\n    return 1.0 * {CURE}")
    narrow = shop.write({"test_other.py": other}).loop([floats], "test_cart.py")
    assert narrow.fixed
    assert 'confirm = "suite"' in narrow.output
    wide = shop.loop(
        [floats, RIGHT], APPLY, "test_cart.py", CLOSELOOP_CONFIRM="suite", CLOSELOOP_MEMORY="no"
    )
    assert "test_int" in wide.requests[1].text
    assert (wide.status, shop.read("cart.py")) == (0, CURED)


def test_settings_skip_the_last_run_and_the_replay_and_say_so(shop):
    run = shop.loop([RIGHT], CLOSELOOP_CONFIRM="affected", CLOSELOOP_REPLAY="off")
    assert run.fixed
    assert "2 tests passed, none broke: affected tests only" in run.output
    assert [line for line in run.report["fixes"][0]["evidence"] if "replay" in line] == [
        "nothing replayed: the setting replay is off"
    ]


def test_check_must_not_newly_fail_and_all_its_errors_come_together(shop):
    lint = "import sys\nif 'spare' in open('cart.py').read(): sys.exit(sys.argv[1])\n"
    checks = """[tool.closeloop]
checks = [['python lint.py W77', 'python lint.py E88', 'python -c "exit(1)"'], 'python lint.py X99']
"""
    untidy = define("cart.py::total", f"def total(lines):\n    spare = 0\n    return {CURE}")
    run = shop.write({"lint.py": lint, "pyproject.toml": checks}).loop([untidy, RIGHT], APPLY)
    assert [code in run.requests[1].text for code in ("W77", "E88", "X99")] == [True, True, False]
    assert (run.status, shop.read("cart.py")) == (0, CURED)


def test_flaky_failure_costs_nothing(shop, tmp_path):
    once = f"import os\ndef test_once():\n    p = {str(tmp_path / 'seen')!r}\n"
    once += "    seen = os.path.exists(p)\n    open(p, 'w').close()\n    assert seen\n"
    run = shop.write({"cart.py": CURED, "test_once.py": once}).loop([RIGHT], APPLY)
    assert (run.status, run.ending, run.requests) == (1, ("unfixed", "not_reproduced"), [])
    assert "flaky" in run.output


def test_failure_that_needs_earlier_tests_is_repaired(project):
    code = "def tag(name, tags=[]):\n    tags.append(name)\n    return tags\n"
    tests = "from tags import tag\ndef test_a(): assert tag('a') == ['a']\ndef test_b(): assert tag('b') == ['b']"
    fix = define("tags.py::tag", "def tag(name, tags=()):\n    return [*tags, name]")
    run = project.write({"tags.py": code, "test_tags.py": tests}).loop([fix], APPLY)
    assert (run.status, run.report["fixed"]) == (0, ["test_tags.py::test_b"])


def test_failures_that_no_edit_can_cure_are_named(project):
    refused = "def test_db(): raise ConnectionRefusedError(111, 'Connection refused')"
    project.write({"test_db.py": refused, "test_dep.py": "import left_pad"})
    run = project.write({"requirements.txt": "left-pad>=1\n"}).loop([RIGHT])
    assert (run.report["outcome"], run.requests) == ("unfixed", [])
    assert "requirements.txt declares" in run.output
    assert "start the service" in run.output


def test_test_that_cannot_pass_in_the_copy_is_a_flag_not_a_regression(shop):
    needs_git = "import os\ndef test_git(): assert os.path.exists('.git/HEAD')"
    run = shop.write({"test_git.py": needs_git, ".git/HEAD": "x"}).loop([RIGHT], APPLY)
    assert (run.status, run.fixed, shop.read("cart.py")) == (1, True, CART.encode())
    assert "test_git" in run.report["flags"][0]["message"]
    assert (
        shop.write({"pyproject.toml": "[tool.closeloop]\ninclude = ['.git']"})
        .loop([RIGHT], APPLY)
        .status
        == 0
    )


def test_tests_behind_a_collection_error_are_repaired_next(shop):
    shop.write({"cart.py": CART.replace("(lines):", "(lines)")})
    run = shop.loop([replace("cart.py", "def total(lines)", "def total(lines):"), RIGHT], APPLY)
    assert (run.status, shop.read("cart.py")) == (0, CURED)
    assert run.report["fixed"] == ["test_cart.py", "test_cart.py::test_counts"]


def test_failure_that_passes_only_in_the_copy_is_never_called_cured(shop):
    only_here = "import os\ndef test_clean(): assert not os.path.exists('.git')"
    run = shop.write({"test_clean.py": only_here, ".git/HEAD": "x"}).loop([RIGHT], APPLY)
    assert (run.status, run.ending) == (1, ("partial", "not_reproduced"))
    assert run.report["remaining"] == ["test_clean.py::test_clean"]


def test_affected_run_stops_once_the_harm_is_plain(shop):
    many = "import cart, pytest\n@pytest.mark.parametrize('n', range(200))\ndef test_one(n): assert cart.total([(n, 1)]) == n"
    shop.write({"test_a.py": many, "test_b.py": "def test_other(): pass"})
    harmful = define("cart.py::total", f"def total(lines):\n    return {CURE} - (len(lines) == 1)")
    run = shop.loop([harmful, RIGHT])
    assert run.fixed
    assert "breaks 26 tests" in run.requests[1].text


@pytest.mark.compatibility
def test_suite_is_testpaths_and_what_the_command_names_beside_them(shop):
    deep = "import cart\ndef test_deep(): assert cart.total([]) == 0"
    settings = "[tool.pytest.ini_options]\ntestpaths = ['a']\npythonpath = ['.']\n[tool.closeloop]\nconfirm = 'suite'"
    run = shop.write({"a/b/c/test_deep.py": deep, "pyproject.toml": settings}).loop(
        [RIGHT], "test_cart.py"
    )
    assert "4 tests passed, none broke: the whole suite" in run.output


def test_fix_that_also_cures_a_strict_xfail_is_offered_with_a_flag(shop):
    known = """import cart, pytest, unittest
@pytest.mark.xfail(strict=True)
def test_known(): assert cart.total([(5, 2)]) == 10
class Old(unittest.TestCase):
    @unittest.expectedFailure
    def test_known(self): assert cart.total([(5, 3)]) == 15
"""
    run = shop.write({"test_known.py": known}).loop([RIGHT], APPLY)
    assert (run.status, run.fixed, run.flags) == (1, True, ["strict-xfail"])
    assert "test_known.py::Old::test_known" in run.report["flags"][0]["message"]
