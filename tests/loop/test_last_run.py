"""One run of the whole selection confirms all of a session's fixes."""

import re

import pytest

from support.harness import define
from support.shop import APPLY, GIVE_UP

pytestmark = pytest.mark.no_replay

COUNTED = (
    "import os\ndef test_counted():\n    with open(os.environ['RUNS'], 'a') as f: f.write('.')\n"
)
# No call map shows that this test depends on m2: it only reads the function's text.
HIDDEN = "import inspect, m2\ndef test_hidden(): assert 'abs' not in inspect.getsource(m2.grow)\n"


def other_flag(*values):
    return pytest.param(*values, marks=pytest.mark.compatibility)


def cure(n, expression="x + len('{}')"):
    return define(f"m{n}.py::grow", f"def grow(x):\n    return {expression.format('x' * n)}")


@pytest.fixture
def three(project, tmp_path):
    """Three causes, and a test that counts its runs."""
    for n in (1, 2, 3):
        test = f"import m{n}\ndef test_it(): assert m{n}.grow(100) == {100 + n}\n"
        project.write(
            {f"m{n}.py": f"def grow(x):\n    return x - len('{'x' * n}')\n", f"test_m{n}.py": test}
        )
    project.env |= {"RUNS": str(tmp_path / "runs"), "CLOSELOOP_REPLAY": "false"}
    return project.write({"test_z.py": COUNTED})


@pytest.mark.parametrize(
    ("flag", "runs"),
    [("-q", 2), other_flag("--lf", 1), other_flag("-x", 3), other_flag("--sw", 3)],
)
def test_suite_runs_once_for_all_fixes(three, tmp_path, flag, runs):
    """After -x, the first last run finds the other two causes, and a traced run follows."""
    three.pytest()
    (tmp_path / "runs").write_text("")
    run = three.loop([cure(1), cure(2), cure(3)], APPLY, flag)
    assert (run.status, len(run.report["fixes"]), run.flags) == (0, 3, [])
    assert len((tmp_path / "runs").read_text()) == runs
    assert all("the whole selection" in fix["evidence"][0] for fix in run.report["fixes"])


@pytest.mark.parametrize("flag", ["-q", other_flag("--lf")])
def test_fix_to_blame_is_fed_back_and_the_others_stay(three, flag):
    three.write({"test_hidden.py": HIDDEN}).pytest()
    run = three.loop([cure(1), cure(2, "abs(x) + len('{}')"), cure(3), cure(2)], APPLY, flag)
    assert (run.status, len(run.requests)) == (0, 4)
    assert "test_hidden" in run.requests[3].latest
    assert len(run.requests[3].body["messages"]) == 4


@pytest.mark.compatibility
def test_last_run_uses_the_users_workers(three, tmp_path):
    three.write({"test_z.py": COUNTED.replace("'.'", "os.environ.get('PYTEST_XDIST_WORKER', '-')")})
    run = three.loop([cure(1) + cure(2) + cure(3)], "-p", "xdist.plugin", "-n2")
    assert run.fixed
    assert re.fullmatch(r"(gw\d){2}", (tmp_path / "runs").read_text())


def test_of_two_fixes_that_break_a_test_only_together_one_stays(three):
    either = "import inspect, m1, m2\ndef test_either():\n"
    either += "    assert any(' - ' in inspect.getsource(m.grow) for m in (m1, m2))\n"
    run = three.write({"test_either.py": either}).loop([cure(1), cure(2), cure(3), GIVE_UP], APPLY)
    assert (run.report["remaining"], run.flags) == (["test_m2.py::test_it"], [])
    assert "1 failed, 4 passed" in three.pytest().output


def test_cap_still_leaves_the_last_run(three):
    three.write({"test_hidden.py": HIDDEN})
    run = three.loop([cure(1), cure(2, "abs(x) + len('{}')")], CLOSELOOP_MAX_ITERATIONS="2")
    assert run.ending == ("partial", "max_iterations")
    assert (run.report["fixed"], run.flags) == (["test_m1.py::test_it"], [])


@pytest.mark.compatibility
def test_after_lf_a_test_that_the_patch_loses_is_noticed(project):
    tests = (
        "import m1, pytest\n@pytest.mark.parametrize('n', m1.SIZES)\ndef test_size(n): assert n\n"
    )
    source = "SIZES = [1, 2]\n\n\ndef grow(x):\n    return x\n"
    project.write(
        {"m1.py": source, "test_a.py": "import m1\ndef test_it(): assert m1.grow(1) == 2"}
    )
    project.write({"test_b.py": tests}).pytest()
    run = project.loop([cure(1) + define("m1.py", "SIZES = [1]"), GIVE_UP], "--lf")
    assert (run.ending, run.report["patch"]) == (("unfixed", "gave_up"), None)
    assert "test_size[2] skip, xfail or disappear" in run.requests[1].latest


@pytest.mark.limits
def test_limit_that_cannot_hold_the_last_run_is_named_at_the_start(three):
    three.write({"test_slow.py": "import time\ndef test_slow(): time.sleep(9)\n"})
    run = three.loop([cure(1) + cure(2) + cure(3)], APPLY, CLOSELOOP_MAX_SECONDS="8.5")
    assert run.output.index("cannot hold the last run") < run.output.index("sending source")
    assert (run.status, run.ending[1], run.report["applied"]) == (1, "time", False)
    assert run.flags == ["unconfirmed"] * len(run.report["fixes"])
