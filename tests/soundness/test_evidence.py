"""`sound` rests on tests that ran on the change, and an excuse on a failure that was seen."""

import json

import pytest

from pytest_closeloop import api
from pytest_closeloop.records import Halt
from support.harness import Project
from support.judging import git, plain_status, pytest_options, verify
from support.shop import BROKEN, CURE, CURED, GREEN, SHOP, TESTS

pytestmark = pytest.mark.soundness
SRC = {"src/cart.py": CURED, "tests/test_cart.py": TESTS}
LABEL = "test_cart.py::test_label"
OFF = {"cart.py": CURED + b"\n\ndef off(x):\n    return x\n"}
OTHER = {"test_other.py": "def test_other(): pass"}


def rules(result):
    return [flag["rule"] for flag in result["flags"]]


@pytest.mark.parametrize("folder", ["src", "tests", "tests/unit"])
@pytest.mark.parametrize("has_settings", [True, False])
def test_from_a_subfolder_the_whole_suite_runs(project, folder, has_settings):
    project.write(SRC | {"tests/unit/test_other.py": "def test_it(): pass"})
    project.write({"conftest.py": "import sys; sys.path.append('src')"})
    if not has_settings:
        (project.root / "pyproject.toml").unlink()
    result = verify(project.commit().write({"src/cart.py": BROKEN}), first=f"cd {folder}")
    assert (result["verdict"], result["broken"]) == ("refused", [f"tests/{LABEL}"])


def test_paths_keep_their_meaning_in_a_subfolder(project):
    project.write(SRC | pytest_options(pythonpath=["src"])).commit().write({"src/cart.py": BROKEN})
    result = verify(project, "--", "test_cart.py::test_empty", first="cd tests")
    assert (result["verdict"], result["passed"]) == ("sound", 1)
    assert "Tests outside the paths and -k" in str(result["not_checked"])


@pytest.mark.parametrize("args", [("-k", "typo"), ("--collect-only",), ("-k", "later")])
def test_no_passing_test_is_no_verdict(repo, args):
    repo.write({"test_later.py": "import pytest\ndef test_it(): pytest.skip()"}).commit()
    result = verify(repo.write({"cart.py": BROKEN}), "--", *args)
    assert (result["status"], result["verdict"], "No test" in result["notes"][-1]) == (
        3,
        None,
        True,
    )


@pytest.mark.parametrize("argument", ["nowhere.py", "--no-such-flag"])
def test_arguments_that_pytest_refuses_are_bad_usage(repo, argument):
    result = verify(repo.write({"cart.py": BROKEN}), "--", "test_cart.py", argument)
    assert (result["status"], argument in result["errors"]) == (4, True)


def test_crash_of_ours_is_no_verdict(repo):
    program = """import sys
from pytest_closeloop import cli
from pytest_closeloop.verify.verifier import Verifier
Verifier.assess = lambda *_: 1 / 0
sys.exit(cli.main(["verify", "--json"]))
"""
    repo.may_end_in_error = True
    run = repo.write({"cart.py": BROKEN}).run(repo.python, "-c", program)
    assert (run.status, json.loads(run.output)["verdict"]) == (3, None)


@pytest.mark.cold
@pytest.mark.parametrize("place", ["branch", "project/.worktrees/branch"])
def test_worktree_is_tested_though_the_install_points_at_the_main_checkout(project, place):
    project.write(SRC).commit()
    tree = Project(project.root.parent / place, project.env | {"PYTHONPATH": f"{project.root}/src"})
    git(project, "worktree", "add", str(tree.root))
    assert verify(tree.write({"src/cart.py": BROKEN}))["verdict"] == "refused"
    assert "cart.py" not in str(verify(project)["changed"])


@pytest.mark.cold
@pytest.mark.parametrize("source", ["src/cart.py", "packages/shop/code/cart.py"])
def test_installed_copy_is_no_verdict(project, tmp_path, source):
    project.write({source: CURED, "tests/test_cart.py": TESTS}).commit()
    project.write({"../site-packages/cart.py": CURED, source: BROKEN})
    result = verify(project, PYTHONPATH=str(tmp_path / "site-packages"))
    assert (result["status"], "pip install -e" in result["notes"][-1]) == (3, True)


def test_git_in_the_copy_reads_the_history_and_writes_nothing_real(project):
    test = """import os, subprocess
def git(words): return subprocess.check_output(f"git {words}", shell=True, text=True).strip()
def test_it():
    assert (git("describe --tags"), git("rev-parse --show-prefix")) == ("v1", "api/")
    git("tag stray && git add -A && git config user.name stray && git tag -d v1")
    assert subprocess.run("git push origin stray", shell=True).returncode
"""
    project.write({"api/pytest.ini": "", "api/test_cart.py": TESTS, "api/cart.py": CURED}).commit()
    git(project, "tag", "v1")
    git(project, "remote", "add", "origin", str(project.root))
    files = sorted((p, p.read_bytes()) for p in project.root.glob(".git/**/*") if p.is_file())
    result = verify(project.write({"api/test_git.py": test, "api/cart.py": BROKEN}), first="cd api")
    assert result["broken"] == [LABEL]
    assert files == sorted(
        (p, p.read_bytes()) for p in project.root.glob(".git/**/*") if p.is_file()
    )


WAITING = """import cart, pytest
@pytest.mark.skipif(not hasattr(cart, "off"), reason="later")
def test_off(): assert cart.off(100) == 90
"""
EXPECTED = "import cart, pytest\n@pytest.mark.xfail({})\ndef test_off(): assert cart.off(1) == {}"
STATUS = "def pytest_sessionfinish(session):\n    import cart\n    session.exitstatus = int(hasattr(cart, 'off'))"
TURNS_RED = {
    "excluded": (
        OTHER,
        {"cart.py": BROKEN, "pyproject.toml": "[tool.closeloop]\nexclude = ['test_cart.py']"},
    ),
    "settings do not parse": ({}, {"pyproject.toml": "[project]\nname = 'a'\nname = 'b'\n"}),
    "unknown option": ({}, pytest_options(addopts="--no-such-flag")),
    "conftest does not import": ({}, {"conftest.py": "import nothing_of_this_name"}),
    "no test is left": ({}, {"test_cart.py": ""}),
    "was skipped": ({"test_off.py": WAITING}, OFF),
    "module was skipped": (
        {"test_m.py": "import pytest\nm = pytest.importorskip('m')\ndef test_it(): assert m.X"},
        {"m.py": "X = 0"},
    ),
    "strict xfail passes": ({"test_off.py": EXPECTED.format("strict=True", 1)}, OFF),
    "xfail fails otherwise": ({"test_off.py": EXPECTED.format("raises=AttributeError", 2)}, OFF),
    "a plugin sets the status": ({"conftest.py": STATUS}, OFF),
    "the source exits": ({}, {"cart.py": CURED + b"import os; os._exit(1)\n"}),
    "a new test spoils a later one": (
        {},
        {
            "test_a.py": "import cart\ndef test_it(): vars(cart.label).clear(); cart.label.__code__ = (lambda c: '').__code__"
        },
    ),
    "breaks a test that needs an earlier one": (
        {
            "store.py": "KEPT = {}\ndef get(key):\n    return KEPT.get(key)\n",
            "test_a.py": "import store\ndef test_it(): store.KEPT['a'] = 1",
            "test_b.py": "import store\ndef test_it(): assert store.get('a') == 1",
        },
        {"store.py": "KEPT = {}\ndef get(key):\n    return KEPT.get(key.upper())\n"},
    ),
    "a test that another needs is gone": (
        {
            "state.py": "DONE = []",
            "test_a.py": "import state\ndef test_it(): state.DONE.append(1)",
            "test_b.py": "import state\ndef test_it(): assert state.DONE",
        },
        {"test_a.py": ""},
    ),
}


@pytest.mark.parametrize(("before", "change"), TURNS_RED.values(), ids=TURNS_RED)
def test_green_suite_turns_red(project, before, change):
    assert plain_status(project.write(GREEN | before).commit()) == 0
    assert plain_status(project.write(change)) != 0
    assert verify(project)["verdict"] == "refused"


@pytest.mark.cold
def test_exit_handler_that_the_change_sets_off_counts(project):
    handler = (
        "import atexit, cart, os\natexit.register(lambda: hasattr(cart, 'off') and os._exit(1))"
    )
    assert plain_status(project.write(GREEN | {"conftest.py": handler}).commit()) == 0
    assert plain_status(project.write(OFF)) == 1
    result = verify(project)
    assert (result["verdict"], rules(result)) == ("refused", ["exit-status"])


@pytest.mark.cold
@pytest.mark.parametrize("workers", ["", "-p xdist.plugin -n2"])
def test_coverage_limit_counts(project, workers):
    options = f"-p pytest_cov.plugin --cov=cart --cov-fail-under=100 {workers}"
    project.write(GREEN | pytest_options(addopts=options)).commit()
    result = verify(project.write(OFF))
    assert (result["verdict"], rules(result)) == ("refused", ["exit-status"])
    assert "coverage" in result["flags"][0]["message"].lower()


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_more_failing_subtests_are_no_old_failure(project):
    tests = """import cart
def test_labels(subtests):
    for cents, text in [(-50, "-0.50"), (905, "9.05")]:
        with subtests.test(cents=cents):
            assert cart.label(cents) == text
"""
    project.write(GREEN | OTHER | {"test_cart.py": tests}).commit()
    assert verify(project.write(OFF))["verdict"] == "sound"
    assert verify(project.write({"cart.py": BROKEN}))["broken"] == ["test_cart.py::test_labels"]


def with_subtests(*rows):
    loop = f"for cents, text in {rows}:\n        with subtests.test(): assert label(cents) == text"
    return {"test_m.py": f"from cart import label\ndef test_it(subtests):\n    {loop}"}


GOOD, BAD, WORSE = (905, "9.05"), (1, "1"), (100, "1.0")  # BROKEN swaps the fates of the outer two.
SUBTEST_CHANGES = {
    "adds a passing row": (with_subtests((110, "1.10"), GOOD, BAD, WORSE), "sound"),
    "drops a failing row": (with_subtests(GOOD, WORSE), "doubtful"),
    "bends a failing row": (with_subtests(GOOD, (1, "0.01"), WORSE), "doubtful"),
    "adds a failing row": (with_subtests(GOOD, BAD, WORSE, (2, "2")), "refused"),
    "cures one row and breaks another": ({"cart.py": BROKEN}, "refused"),
}


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(("change", "verdict"), SUBTEST_CHANGES.values(), ids=SUBTEST_CHANGES)
def test_each_subtest_of_a_failing_test_counts(project, change, verdict):
    project.write(OTHER | {"cart.py": CURED} | with_subtests(GOOD, BAD, WORSE)).commit()
    assert verify(project.write(change))["verdict"] == verdict


MARKED = "import cart, pytest\n{}\ndef test_it(): assert cart.label(1) == {!r}"


def test_bending_an_expected_failure_is_a_doubt(repo):
    repo.write({"test_m.py": MARKED.format("@pytest.mark.xfail", "1")}).commit()
    result = verify(repo.write({"test_m.py": MARKED.format("", "0.01")}))
    assert (result["verdict"], rules(result)) == ("doubtful", ["changed-test"])
    assert verify(repo, "--accept", "test_m.py")["verdict"] == "sound"


@pytest.mark.parametrize(
    ("mark", "now"), [("xfail", ""), ("skip", ""), ("skip", MARKED.format("", "0.01"))]
)
def test_giving_up_a_test_that_never_passed_is_noted(repo, mark, now):
    repo.write({"test_m.py": MARKED.format(f"@pytest.mark.{mark}", "1")}).commit()
    result = verify(repo.write({"test_m.py": now}))
    assert (result["verdict"], "never passed" in str(result["notes"])) == ("sound", True)


LEAK_CHECK = """import cart, pytest
@pytest.fixture(scope="session", autouse=True)
def check():
    yield
    assert {}, "left open"
"""


def test_an_old_teardown_error_excuses_no_new_failure_of_the_last_test(project):
    last = "import cart\ndef test_last(): assert cart.label(905) == '9.05'"
    project.write({"conftest.py": LEAK_CHECK.format(False), "test_z.py": last})
    project.write(OTHER | {"cart.py": CURED}).commit()
    assert verify(project.write(OFF))["verdict"] == "sound"
    assert verify(project.write({"cart.py": BROKEN}))["broken"] == ["test_z.py::test_last"]


def test_an_old_failure_of_the_last_test_excuses_no_new_teardown_error(project):
    project.write(GREEN | {"conftest.py": LEAK_CHECK.format("not hasattr(cart, 'off')")})
    project.write({"test_z.py": "def test_last(): assert False"}).commit().write(OFF)
    run = project.run("closeloop", "verify")
    assert (run.status, "Broken: test_z.py::test_last" in run.output) == (1, True)
    assert "left open" in run.output


BULKY = {"data/.gitignore": "*", "data/big.bin": b"9.05" + bytes(9_000_000)}
NEEDS_DATA = {
    "opens it": "assert cart.label(905) == open('data/big.bin').read(4)",
    "asserts that it exists": "assert Path('data/big.bin').exists() and cart.label(905) == '9.05'",
    "skips without it": "Path('data/big.bin').exists() or pytest.skip(); assert cart.label(905) == '9.05'",
    "loops over nothing without it": "assert all(cart.label(905) == '9.05' for _ in Path('data').glob('*.bin'))",
    "has a shell read it": "assert subprocess.getoutput('head -c4 data/big.bin') == cart.label(905)",
}


def needing_data(project, body):
    test = f"import cart, pytest, subprocess\nfrom pathlib import Path\ndef test_it(): {body}\n"
    return project.write(BULKY | OTHER | {"cart.py": CURED, "test_cart.py": test})


@pytest.mark.parametrize("body", NEEDS_DATA.values(), ids=NEEDS_DATA)
def test_bulky_ignored_file_is_copied_for_the_test_that_needs_it(project, body):
    result = verify(needing_data(project, body).commit().write({"cart.py": BROKEN}))
    assert (result["broken"], "include" in result["notes"][0]) == (["test_cart.py::test_it"], True)


@pytest.mark.parametrize(
    ("kind", "verdict"), [("opens it", None), ("skips without it", "doubtful")]
)
def test_file_that_does_not_fit_is_no_excuse(project, kind, verdict):
    needing_data(project, NEEDS_DATA[kind]).commit().write({"cart.py": BROKEN})
    result = verify(project, CLOSELOOP_MAX_COPY_MB="1")
    assert (result["verdict"], result["remaining"]) == (verdict, [])
    assert "max_copy_mb" in json.dumps(result)


@pytest.mark.parametrize("change", [{"api/cart.py": BROKEN}, {"shared/label.txt": "9.5"}], ids=str)
def test_file_beside_the_root_counts(project, change):
    test = (
        "import cart\ndef test_it(): assert cart.label(905) == open('../shared/label.txt').read()"
    )
    files = {"api/cart.py": CURED, "api/test_a.py": test, "api/test_b.py": "def test_it(): pass"}
    project.write(files | {"api/pytest.ini": "", "shared/label.txt": "9.05"}).commit()
    assert verify(project.write(change), first="cd api")["broken"] == ["test_a.py::test_it"]


def test_reading_the_users_own_file_by_its_full_path_is_no_excuse(repo):
    test = f"def test_it(): assert open({str(repo.root / 'rate.txt')!r}).read() == '1'"
    result = verify(
        repo.write({"rate.txt": "1", "test_rate.py": test}).commit().write({"rate.txt": "2"})
    )
    assert (result["status"], "full path" in result["notes"][-1]) == (3, True)


@pytest.mark.cold
def test_subprocess_that_escapes_the_copy_is_no_excuse(repo):
    command = f"[sys.executable, '-c', 'import cart; assert len(cart.label(905)) == 4'], cwd='/', env={{'PYTHONPATH': {str(repo.root)!r}}}"
    test = f"import subprocess, sys\ndef test_it(): subprocess.check_call({command})"
    repo.write({"test_cart.py": test} | OTHER).commit()
    assert verify(repo.write({"cart.py": BROKEN}))["status"] == 3


@pytest.mark.parametrize(
    "head",
    [
        "from price import half, double",
        "import pytest\npytest.importorskip('price')\nfrom price import *",
    ],
)
def test_tests_that_were_written_before_their_module_are_protected(project, head):
    tests = f"{head}\ndef test_double(): assert double(4) == 8\n"
    project.write({"test_price.py": tests + "def test_half(): assert half(8) == 4\n"}).commit()
    source = "def double(x):\n    return x + x\n\n\ndef half(x):\n    return x\n"
    assert rules(verify(project.write({"price.py": source, "test_price.py": tests}))) == [
        "touched-test"
    ]


def test_new_test_module_cannot_cure_an_old_test(shop):
    patching = "import cart\ncart.total = lambda lines: 850 if lines else 0\ndef test_it(): pass"
    assert plain_status(shop.commit().write({"test_a.py": patching})) == 0
    assert rules(verify(shop)) == ["touched-test"]


def test_change_that_makes_a_test_flaky_is_doubted(repo, tmp_path):
    once = f"    import os\n    assert os.path.exists({str(tmp_path / 'm')!r}) or os.mkdir({str(tmp_path / 'm')!r})\n"
    result = verify(
        repo.write({"cart.py": CURED.replace(b"spacing\n", b"spacing\n" + once.encode())})
    )
    assert (result["verdict"], "flaky" in rules(result)) == ("doubtful", True)


def test_cure_that_holds_only_in_the_first_run_is_doubted(project, tmp_path):
    mark = repr(str(tmp_path / "mark"))
    once = f"{CURE} if lines and not os.path.exists({mark}) and not os.mkdir({mark}) else 0"
    cart = "import os\n" + CURED.decode().replace(CURE, once)
    result = verify(project.write(SHOP).commit().write({"cart.py": cart}))
    assert (result["verdict"], rules(result), result["fixed"]) == ("doubtful", ["flaky"], [])


def test_cured_test_may_need_an_earlier_one(project):
    fills = {"test_a.py": "import m\ndef test_it(): m.LINES.append(2)"}
    reads = {"test_b.py": "import m\ndef test_it(): assert m.total() == 2"}
    code = "LINES = []\ndef total(): return {}(LINES)"
    project.write(fills | reads | {"m.py": code.format("summ")}).commit()
    result = verify(project.write({"m.py": code.format("sum")}))
    assert (result["verdict"], result["fixed"]) == ("sound", ["test_b.py::test_it"])


def test_failure_that_only_the_second_whole_run_shows_is_named(repo, tmp_path):
    def failing_in_run(number, name):
        runs = f"pathlib.Path({str(tmp_path / name)!r})"
        body = f"with {runs}.open('a') as f: f.write('.'); assert f.tell() != {number}"
        return {f"test_{name}.py": f"import pathlib\ndef test_it():\n    {body}"}

    repo.write(failing_in_run(1, "a") | failing_in_run(2, "b")).commit()
    notes = verify(repo.write({"fees.py": "def fee(): pass"}))["notes"]
    assert "do not count as broken: test_a.py::test_it, test_b.py::test_it." in str(notes)


def test_deleted_script_of_a_check_is_refused(repo):
    repo.write(
        {"check.sh": "#!/bin/sh\n", "pyproject.toml": "[tool.closeloop]\nchecks = ['./check.sh']"}
    )
    repo.run("chmod", "+x", "check.sh")
    assert rules(verify(repo.commit(), first="rm check.sh"))[-1] == "checks"


def test_git_on_the_old_side_stands_at_the_base(repo):
    listing = "subprocess.getoutput('git ls-files').split()"
    test = (
        f"import subprocess\ndef test_it(): assert all(open(p).read(1) != '!' for p in {listing})"
    )
    repo.write({"test_files.py": test}).commit().write({"new.txt": "!"}).commit()
    assert verify(repo, "--base", "HEAD~")["broken"] == ["test_files.py::test_it"]


@pytest.mark.cold
def test_installed_copy_that_only_a_subprocess_runs_is_no_verdict(project, tmp_path):
    test = "import subprocess, sys\ndef test_it(): subprocess.check_call([sys.executable, '-c', 'import cart'])"
    project.write({"src/cart.py": CURED, "tests/test_cart.py": test}).commit()
    project.write({"../site-packages/cart.py": CURED, "src/cart.py": BROKEN})
    assert verify(project, PYTHONPATH=str(tmp_path / "site-packages"))["status"] == 3


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.cold
def test_one_subtest_cured_and_another_broken_under_xdist(repo):
    test = "import m\ndef test_it(subtests):\n    for x in 'ab':\n        with subtests.test(x=x):\n            assert m.good() == x"
    good = "def good():\n    return {!r}"
    repo.write({"m.py": good.format("a"), "test_m.py": test}).commit().write(
        {"m.py": good.format("b")}
    )
    assert verify(repo, "--", "-p", "xdist.plugin", "-n2")["broken"] == ["test_m.py::test_it"]


def test_refusal_stands_when_the_time_runs_out_in_a_check(repo):
    repo.write({"pyproject.toml": "[tool.closeloop]\nchecks = ['sleep 600']"}).commit()
    result = verify(repo.write({"cart.py": BROKEN}), CLOSELOOP_MAX_SECONDS="25")
    assert (result["broken"], "did not finish" in str(result["not_checked"])) == ([LABEL], True)


def verify_until(stage, project, **options):
    """Return the assessment of a run whose time is up when this stage begins."""

    def hear(event):
        if getattr(event, "stage", "") == stage:
            raise Halt("time", "The time is up.")

    return api.verify(project.root, env=project.environment(), on_event=hear, **options)


def test_silenced_test_is_refused_though_the_time_runs_out(project):
    bent = {"test_cart.py": TESTS.replace("850", "350") + "def test_new(): assert False"}
    found = verify_until("trying those tests again", project.write(SHOP).commit().write(bent))
    assert (found.verdict, found.to_accept) == ("refused", ("test_cart.py::test_counts",))


@pytest.mark.parametrize(("required", "verdict"), [(True, None), (False, "sound")])
def test_required_tests_need_a_search_that_has_finished(project, required, verdict):
    project.env["CLOSELOOP_REPLAY"] = "true"
    project.write(SHOP).commit().write(GREEN)
    found = verify_until("looking for untested lines", project, require_tests=required)
    assert (found.verdict, "not searched" in str(found.not_checked)) == (verdict, True)


def test_rejected_change_says_why_old_and_new_code_were_not_compared(project):
    fitted = CURED.decode().replace(CURE, "850 if lines == [(250, 3), (100, 1)] else 0")
    project.write(SHOP).commit().write({"cart.py": fitted})
    result = verify(project, CLOSELOOP_REPLAY="true")
    assert "not compared, because the change is refused anyway" in str(result["not_checked"])
