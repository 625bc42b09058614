"""After the loop: look, apply, take back."""

import json

import pytest

from support.harness import Project
from support.shop import APPLY, CART, CURE, CURED, RIGHT, wrong
from support.standin import StandIn

pytestmark = pytest.mark.no_replay


def test_show_apply_revert(shop):
    assert "closeloop apply" in shop.loop([RIGHT]).output
    assert CURE in shop.run("closeloop", "show").output
    assert shop.run("closeloop", "apply").status == 0
    assert shop.read("cart.py") == CURED
    assert shop.pytest().status == 0
    assert shop.run("closeloop", "revert").status == 0
    assert shop.read("cart.py") == CART.encode()
    assert shop.pytest().status == 1


def test_apply_refuses_a_conflict_but_keeps_later_work_elsewhere_in_the_file(shop):
    shop.loop([RIGHT])
    mine = CART.replace("price for", "abs(price) for").encode()
    run = shop.write({"cart.py": mine}).run("closeloop", "apply")
    assert (run.status, shop.read("cart.py")) == (1, mine)
    assert "cart.py has changed near line 5" in run.output
    later = "\n\ndef later():\n    return 1\n"
    assert shop.write({"cart.py": CART + later}).run("closeloop", "apply").status == 0
    assert shop.read("cart.py") == CURED + later.encode()


def test_file_saved_during_the_loop_is_not_overwritten(shop):
    mine = CART.replace("price for", "abs(price) for").encode()

    def user_saves_meanwhile(_):
        shop.write({"cart.py": mine})
        return RIGHT

    run = shop.loop([user_saves_meanwhile], APPLY)
    assert (run.status, run.report["applied"], shop.read("cart.py")) == (1, False, mine)
    assert (run.fixed, "was saved while the loop ran" in run.output) == (True, True)


def test_terminal_codes_in_a_reply_stay_text(shop):
    run = shop.loop(["GIVE UP: odd \x1b]0;title\x07\x1b[2J text"])
    for output in (run.output, shop.run("closeloop", "log").output):
        assert "odd" in output
        assert "\x1b" not in output


def test_doctor_shows_settings_and_no_key(shop):
    shop.write({"pyproject.toml": "[tool.closeloop]\nmax_iterations = 37\n"})
    with StandIn(["ready"]) as model:
        endpoint = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "standin-key"}
        run = shop.run("closeloop", "doctor", **endpoint)
    assert run.status == 0
    assert run.output.index("It answers.") < run.output.rindex("37")
    assert "temperature" not in run.output
    assert "not sent" in shop.run("closeloop", "doctor", "--all").output
    assert "standin-key" not in run.output


def test_no_session_yet(shop):
    run = shop.run("closeloop", "show")
    assert run.status == 1
    assert "pytest --closeloop" in run.output


def test_log_names_context_prompt_and_the_stage_at_fault(shop):
    shop.loop(["No idea.", wrong(6), RIGHT])
    short, full = (shop.run("closeloop", "log", *more).output for more in ([], ["--full"]))
    assert "cart.py::total (run by 1 failing and 1 passing tests, named where" in short
    for expected in ("at fault is reply form", "price + 7 * count", "378", CURE):
        assert expected in short
    assert ("No idea." in short, "No idea." in full) == (False, True)
    assert json.loads(shop.run("closeloop", "log", "--json").output)[-1]["stop"] == "success"


def test_commands_work_from_a_subfolder_and_survive_a_damaged_session(shop):
    shop.loop([RIGHT])
    below = Project(shop.write({"docs/index.md": ""}).root / "docs")
    shop.write({".closeloop/sessions/0-damaged/session.json": '{"format": 1, "fixed": 7'})
    assert "0-damaged is damaged" in below.run("closeloop", "show", "0-d").output
    assert "1 fixed" in below.run(shop.python, "-m", "pytest_closeloop", "list").output
    assert "Removed 1 of 2" in below.run("closeloop", "clean").output
    assert below.run("closeloop", "apply").status == 0
    assert "already applied" in below.run("closeloop", "apply").output
    assert shop.read("cart.py") == CURED


def test_later_sessions_list_and_remember_misses_and_saved_fixes(shop):
    shop.loop([wrong(6)], CLOSELOOP_MAX_ITERATIONS="1")
    assert "price + 7 * count" in shop.loop([RIGHT]).requests[0].text
    sessions = json.loads(shop.run("closeloop", "list", "--json").output)
    assert sorted(session["outcome"] for session in sessions) == ["fixed", "unfixed"]
    again = shop.loop([RIGHT])
    assert (again.fixed, again.requests) == (True, [])
    forgetful = shop.loop([RIGHT], CLOSELOOP_MEMORY="false")
    assert "price + 7 * count" not in forgetful.requests[0].text


def test_a_running_session_is_neither_removed_nor_applied(shop):
    outputs = []

    def user_tidies_meanwhile(_):
        outputs.extend(
            shop.run("closeloop", *words).output
            for words in (["clean", "--all"], ["apply"], ["list"])
        )
        return RIGHT

    assert shop.loop([user_tidies_meanwhile]).fixed
    assert ["is still running" in output for output in outputs[:2]] == [True, True]
    assert outputs[2].split()[1] == "running"
    assert "Removed 1 of 1" in shop.run("closeloop", "clean", "--all").output
