"""Every way in which the loop stops, and what it tries before it does."""

import json
import re
import signal
import subprocess
import sys
import time

import pytest

from support.harness import OWN_FAULT, define
from support.shop import APPLY, CURE, CURED, RIGHT, total, wrong
from support.standin import Completion, Raw, StandIn

pytestmark = pytest.mark.no_replay

PATIENT = {"CLOSELOOP_NO_PROGRESS_AFTER": "50"}
SECOND_BUG = {
    "names.py": "def initials(name):\n    return ''.join(w[1] for w in name.split())\n",
    "test_names.py": "import names\ndef test_initials(): assert names.initials('Al Bo') == 'AB'",
}
INITIALS = define("names.py", SECOND_BUG["names.py"].replace("[1]", "[0]"))


def test_a_stuck_failure_does_not_hold_back_another(shop):
    run = shop.write(SECOND_BUG).loop(
        [lambda request: INITIALS if "test_initials" in request.text else wrong(0)], APPLY
    )
    assert (run.status, run.report["outcome"]) == (1, "partial")
    assert run.report["remaining"] == ["test_cart.py::test_counts"]
    assert b"w[0]" in shop.read("names.py")


def test_getting_worse_ends_the_loop(shop):
    more = "import cart, pytest\n@pytest.mark.parametrize('n', range(1, 12))\n"
    shop.write({"test_more.py": more + "def test_one(n): assert cart.total([(n, 1)]) == n"})
    worse = [total(f"sum(p * c for p, c in lines if p > {n})") for n in range(1, 11)]
    run = shop.loop(worse, **PATIENT)
    assert run.ending == ("unfixed", "degradation")
    assert len(run.requests) <= 5


def test_cost_budget(shop):
    steps = [Completion(wrong(n), prompt_tokens=100_000) for n in range(9)]
    limits = {"CLOSELOOP_MAX_COST_USD": "0.5", "CLOSELOOP_MAX_TOKENS": "9000000"}
    run = shop.loop(steps, CLOSELOOP_MODEL="gpt-6.2-sol", **limits, **PATIENT)
    assert run.ending == ("unfixed", "budget")
    assert 1 <= len(run.requests) <= 4  # At $2 a million, each costs $0.20.


@pytest.mark.cold
@pytest.mark.limits
def test_time_limit_interrupts_a_request(shop):
    run = shop.loop([Completion(RIGHT, delay=120)], CLOSELOOP_MAX_SECONDS="15")
    assert (len(run.requests), run.seconds < 120) == (1, True)
    assert (run.ending, run.report["iterations"]) == (("unfixed", "time"), 0)


@pytest.mark.parametrize(
    "body",
    ["while lines:\n        pass", "import ctypes; ctypes.string_at(0)"],
    ids=["hang", "segfault"],
)
@pytest.mark.cold
@pytest.mark.limits
def test_candidate_that_takes_pytest_down(shop, body):
    run = shop.loop(
        [define("cart.py::total", f"def total(lines):\n    {body}"), RIGHT],
        APPLY,
        CLOSELOOP_HANG_SECONDS="0.1",
    )
    assert (run.status, shop.read("cart.py")) == (0, CURED)
    assert re.search(r"cart.py:\d+ in total", run.requests[1].text)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.cold
@pytest.mark.limits
def test_signal_loses_nothing(shop, sent):
    before = shop.files()
    with StandIn([wrong(0), Completion(RIGHT, delay=120)]) as model:
        process = shop.start_loop(model, APPLY)
        deadline = time.monotonic() + 60
        while len(model.requests) < 2 and process.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert len(model.requests) == 2
        process.send_signal(sent)
        run = shop.finish(process, time.monotonic(), model.requests)
    assert shop.files() == before
    if sent == signal.SIGINT:
        assert (run.status, run.ending) == (2, ("unfixed", "cancelled"))
    assert shop.loop([RIGHT], APPLY).status == 0


def test_token_budget_holds_where_the_server_counts_nothing(shop):
    steps = [Completion(wrong(n) + "Why. " * 3000, report_usage=False) for n in range(9)]
    run = shop.loop(steps, CLOSELOOP_MAX_TOKENS="12000", **PATIENT)
    assert run.ending == ("unfixed", "budget")
    assert 0 < run.report["tokens"] <= 12000
    assert "To go on from here: pytest --closeloop" in run.output


def test_cost_that_the_server_reports_is_capped_though_no_price_is_known(shop):
    def costing_40_cents(text):
        choice = {"finish_reason": "stop", "message": {"content": text}}
        return Raw(200, json.dumps({"choices": [choice], "usage": {"cost": 0.4}}))

    run = shop.loop([costing_40_cents(wrong(n)) for n in range(9)], **PATIENT)
    assert (run.ending, run.report["cost_usd"]) == (("unfixed", "budget"), 0.8)


def test_price_that_the_user_sets_is_checked_before_the_first_request(shop):
    run = shop.loop([RIGHT], CLOSELOOP_INPUT_PRICE="5000", CLOSELOOP_OUTPUT_PRICE="5000")
    assert (run.ending, run.requests) == (("unfixed", "budget"), [])
    assert "max_cost_usd" in run.output
    assert "To go on from here" not in run.output  # The same command would stop in the same way.


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("while lines:\n        print('x' * 100_000)", "printed more than"),
        ("hoard = []\n    while lines:\n        hoard.append(' ' * 10**6)", "MB of memory"),
    ],
    ids=["flood", "memory"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.cold
@pytest.mark.limits
def test_greedy_candidate_is_stopped_and_told_where(shop, body, said):
    greedy = define("cart.py::total", f"def total(lines):\n    {body}")
    run = shop.loop([greedy, RIGHT], CLOSELOOP_MAX_MEMORY_MB="300")
    assert run.fixed
    assert said in run.requests[1].text
    assert "in total" in run.requests[1].text


def test_best_of_several_candidates_is_kept(shop):
    wordy = total(f"sum([{CURE}] + [0 for _ in lines])")
    run = shop.loop([wordy, RIGHT, wrong(0)], APPLY, CLOSELOOP_CANDIDATES="3")
    assert (run.report["iterations"], shop.read("cart.py")) == (3, CURED)
    assert len({request.text for request in run.requests}) == 1


def test_person_who_takes_over_gets_the_attempts_and_the_suspect(shop):
    run = shop.loop([wrong(6)], CLOSELOOP_NO_PROGRESS_AFTER="1")
    assert "probably in cart.py::total" in run.output
    assert "price + 7 * count" in run.output
    assert "378" in "".join(run.report["handover"])


@pytest.mark.cold
@pytest.mark.limits
def test_interrupt_keeps_the_fix_that_was_verified(shop):
    with StandIn([RIGHT, Completion(INITIALS, delay=120)]) as model:
        process = shop.write(SECOND_BUG).start_loop(model, APPLY)
        wait_until(lambda: len(model.requests) == 2)
        process.send_signal(signal.SIGTERM)
        run = shop.finish(process, time.monotonic(), model.requests)
    assert (run.status, run.ending, run.report["applied"]) == (2, ("partial", "cancelled"), False)
    assert shop.run("closeloop", "apply").status == 0
    assert shop.read("cart.py") == CURED


@pytest.mark.cold
@pytest.mark.limits
def test_no_child_and_no_copy_outlives_sigkill(shop, tmp_path):
    note = tmp_path / "pid"
    spin = f"import os\ndef total(lines):\n    print(os.getpid(), file=open({str(note)!r}, 'w'), flush=True)\n    while True:\n        pass"
    with StandIn([define("cart.py", spin)]) as model:
        process = shop.start_loop(model)
        wait_until(lambda: note.exists() and note.read_text())
        process.kill()
        shop.finish(process, 0, [])
    wait_until(lambda: not is_running(int(note.read_text())))
    wait_until(lambda: not list((tmp_path / "tmp").glob("closeloop-*")))
    assert "was killed" in shop.run("closeloop", "log").output


@pytest.mark.limits
def test_time_that_runs_out_in_the_last_run_saves_the_patch_with_a_flag(shop):
    slow = "import os, time\ndef test_slow(): time.sleep(1 + 99 * ('closeloop-' in os.getcwd()))"
    run = shop.write({"test_slow.py": slow}).loop([RIGHT], APPLY, CLOSELOOP_MAX_SECONDS="7")
    assert (run.status, run.report["stop"], run.report["applied"]) == (1, "time", False)
    assert [flag["rule"] for flag in run.report["flags"]] == ["unconfirmed"]


def test_disk_that_refuses_is_a_message(shop):
    shop.may_end_in_error = True
    run = shop.write({".closeloop": "a file in the way"}).loop([RIGHT])
    assert (run.status, run.ending) == (1, ("unfixed", "error"))
    assert ".closeloop" in run.report["message"]
    assert not OWN_FAULT.search(run.output), run.output


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_saved_fixes_of_one_file_are_recalled_in_whichever_order_they_fit(project):
    code = "def f(x):\n    return x + 1\n\n\ndef g(s):\n    return s.lower()\n"
    tests = "import m\ndef test_f(): assert m.f(3) == 6\ndef test_g(): assert m.g('a') == 'A'"
    project.write({"m.py": code, "test_m.py": tests}).env["CLOSELOOP_BUILTIN"] = "off"
    f, g = (
        define("m.py::f", "def f(x): return x * 2"),
        define("m.py::g", "def g(s): return s.upper()"),
    )
    assert project.loop([g, f]).fixed
    again = project.loop([f])
    assert (again.fixed, again.requests) == (True, [])
