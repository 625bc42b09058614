"""Runs that end late or never, and the status with which pytest ends."""

import json

import pytest

from support.harness import define, replace
from support.shop import APPLY, CURE, CURED, GIVE_UP, RIGHT, TESTS

pytestmark = pytest.mark.no_replay

IMPATIENT = {"CLOSELOOP_HANG_SECONDS": "0.1"}
COVERAGE = ("-p", "pytest_cov.plugin", "--cov=.")


@pytest.mark.cold
@pytest.mark.limits
def test_patch_after_which_pytest_never_exits_is_no_fix(shop):
    code = "import threading, time\ndef _refresh():\n    time.sleep(999)\n"
    code += f"def total(lines):\n    threading.Thread(target=_refresh).start()\n    return {CURE}"
    run = shop.loop([define("cart.py::total", code), GIVE_UP], **IMPATIENT)
    assert (run.ending, run.report["patch"]) == (("unfixed", "gave_up"), None)
    assert "pytest never exits" in run.requests[1].text


@pytest.mark.cold
@pytest.mark.limits
def test_slow_step_behind_a_quick_failure_gets_more_time(shop, tmp_path):
    once = f"""import cart, os, time
def test_it():
    assert cart.total([(2, 3)]) == 6
    time.sleep(0 if os.path.exists({str(tmp_path / "warm")!r}) else 3)
    open({str(tmp_path / "warm")!r}, "w").close()
"""
    run = shop.write({"test_cart.py": once}).loop([RIGHT, GIVE_UP], **IMPATIENT)
    assert (run.fixed, len(run.requests)) == (True, 1)


@pytest.mark.cold
@pytest.mark.limits
def test_time_out_is_not_remembered(shop):
    endless = define("cart.py::total", "def total(lines):\n    while lines:\n        pass")
    run = shop.loop([endless, GIVE_UP], **IMPATIENT)
    assert (run.ending, "raise hang_seconds" in run.output) == (("unfixed", "gave_up"), True)
    ledger = shop.read(f".closeloop/sessions/{run.report['id']}/ledger.json")
    assert json.loads(ledger)["misses"] == []


@pytest.mark.cold
@pytest.mark.limits
def test_memory_cap_covers_the_processes_that_a_test_starts(project):
    test = "import subprocess, sys\ndef test_cli(): subprocess.run([sys.executable, 'cli.py'], check=True)"
    project.write({"cli.py": "raise SystemExit(1)\n", "test_cli.py": test})
    greedy = replace("cli.py", "raise SystemExit(1)", "rows = b'x' * 400_000_000\nwhile rows: pass")
    run = project.loop([greedy, GIVE_UP], CLOSELOOP_MAX_MEMORY_MB="200")
    assert "more than 200 MB of memory" in run.requests[1].text


@pytest.mark.parametrize("saved", ["test_cart.py", "test_new.py"])
def test_status_stays_if_a_file_was_saved_meanwhile(shop, saved):
    def save_then_answer(_):
        shop.write({saved: TESTS.replace("850", "851")})
        return RIGHT

    run = shop.loop([save_then_answer], APPLY)
    assert (run.status, shop.read("cart.py")) == (1, CURED)
    assert f"{saved} changed while the loop ran" in run.output


def test_status_stays_if_anything_else_fails_the_run(shop):
    gate = "def pytest_sessionfinish(session): session.exitstatus = session.exitstatus or 6"
    run = shop.write({"conftest.py": gate}).loop([RIGHT], APPLY)
    assert (run.status, shop.read("cart.py")) == (1, CURED)
    assert "still exits with status 6" in run.output


@pytest.mark.cold
def test_status_stays_if_an_exit_handler_fails_the_run(shop):
    handler = "import atexit, cart, os\n"
    handler += "atexit.register(lambda: cart.total([(2, 3)]) == 6 and os._exit(6))\n"
    run = shop.write({"conftest.py": handler}).loop([RIGHT], APPLY)
    assert (run.status, shop.read("cart.py")) == (1, CURED)
    assert "still exits with status 6" in run.output


@pytest.mark.compatibility
def test_exit_handlers_clean_up_after_every_run(shop, tmp_path):
    (tmp_path / "leases").mkdir()
    lease = f"""import atexit, os, pathlib, time
lease = pathlib.Path({str(tmp_path / "leases")!r}, str(os.getpid()))
lease.write_text("held")
atexit.register(lambda: time.sleep(0.1) or lease.write_text("returned"))
"""
    assert shop.write({"conftest.py": lease}).loop([RIGHT]).fixed
    leases = [path.read_text() for path in (tmp_path / "leases").iterdir()]
    assert (len(leases) > 3, set(leases)) == (True, {"returned"})


@pytest.mark.compatibility
@pytest.mark.parametrize(("least", "status"), [(90, 1), (10, 0)])
@pytest.mark.parametrize("where", ["flag", "settings"])
def test_coverage_limit_is_checked_with_the_patch(shop, tmp_path, where, least, status):
    shop.write({"untested.py": "def untested():\n" + "    print()\n" * 50})
    args = [*COVERAGE, f"--cov-report=json:{tmp_path}/cov.json"]
    if where == "flag":
        args.append(f"--cov-fail-under={least}")
    else:
        shop.write({"pyproject.toml": f"[tool.coverage.report]\nfail_under = {least}\n"})
    reports = []

    def note_the_report(_):
        reports.append((tmp_path / "cov.json").read_bytes())
        return RIGHT

    assert shop.loop([note_the_report], APPLY, *args).status == status
    assert reports == [(tmp_path / "cov.json").read_bytes()]
    assert shop.pytest(*args).status == status
