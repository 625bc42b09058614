"""The main job: a failure goes in, a verified patch comes out."""

import json

import pytest

from support.harness import replace
from support.shop import APPLY, BUG, CART, CURED, RIGHT, TESTS, regressing, total, wrong


@pytest.mark.cold
def test_patch_is_saved_and_files_are_untouched(shop):
    before = shop.files()
    shop.run("git", "init")
    run = shop.loop([RIGHT])
    assert (run.status, run.ending) == (1, ("fixed", "success")), run.output
    assert run.report["fixed"] == ["test_cart.py::test_counts"]
    assert (run.report["iterations"], run.report["applied"]) == (1, False)
    for expected in ("350", "total([(250, 3), (100, 1)]) == 850", BUG):  # BUG is off the traceback.
        assert expected in run.requests[0].text
    assert shop.files() == before
    [saved] = shop.root.glob(".closeloop/sessions/*/session.json")
    assert json.loads(saved.read_bytes()) == run.report
    untracked = shop.run("git", "status", "--short").output
    assert ("cart.py" in untracked, ".closeloop" in untracked) == (True, False)
    assert shop.run("git", "apply", run.report["patch"]).status == 0
    assert shop.read("cart.py") == CURED


@pytest.mark.cold
def test_apply_leaves_a_green_project_that_is_found_by_its_full_path(project):
    """An editable install puts such a path on sys.path. Only the redirect leads it to the copy."""
    install = f"import sys\nsys.path.append({str(project.root / 'src')!r})\n"
    project.write({"conftest.py": install, "src/cart.py": CART, "test_cart.py": TESTS})
    run = project.loop([RIGHT.replace("cart.py", "src/cart.py")], APPLY)
    assert (run.status, run.report["applied"], run.report["flags"]) == (0, True, [])
    assert project.read("src/cart.py") == CURED
    assert project.pytest().status == 0


@pytest.mark.no_replay
def test_regression_and_edited_test_are_refused_and_fed_back(shop):
    before = shop.files()
    run = shop.loop([regressing(), replace("test_cart.py", "== 850", "== 350"), RIGHT], APPLY)
    assert "test_empty" in run.requests[1].text
    assert "IndexError" in run.requests[1].text
    assert "test_cart.py is a test module" in run.requests[2].text
    assert (run.status, shop.files()) == (0, before | {"cart.py": CURED})


@pytest.mark.cold
@pytest.mark.no_replay
def test_edits_of_equal_size_do_not_run_stale_bytecode(shop):
    # As if every edit fell within one second, however slow this machine is.
    same_second = "import os\nos.utime(os.path.dirname(__file__) + '/cart.py', (1e9, 1e9))\n"
    shop.write({"conftest.py": same_second})
    slips = [total(f"sum(price {op} count for price, count in lines)") for op in "+-"]
    run = shop.loop([*slips, RIGHT], APPLY)
    assert (run.status, run.report["iterations"]) == (0, 3)


@pytest.mark.parametrize(
    "steps",
    [
        [wrong(0), wrong(1)] * 9,
        [wrong(0).replace("lines):", f"lines):  # try {n}") for n in range(18)],
        [total(BUG)],
        ["I have fixed it. All tests pass now."],
    ],
    ids=["flip-flop", "new-comment", "echo", "prose"],
)
@pytest.mark.no_replay
def test_no_progress_ends_the_loop(shop, steps):
    run = shop.loop(steps)
    assert run.ending == ("unfixed", "no_progress")
    assert len(run.requests) <= 5


def test_giving_up_shows_the_reason(shop):
    run = shop.loop(["GIVE UP: the test expects [/bold] twice the price"])
    assert (run.status, run.ending) == (1, ("unfixed", "gave_up"))
    assert "[/bold] twice the price" in run.output


def test_green_run_asks_nothing(shop):
    run = shop.write({"cart.py": CURED}).loop([RIGHT])
    assert (run.status, run.report["outcome"], run.requests) == (0, "green", [])


def test_without_the_flag_nothing_is_loaded_or_written(shop):
    probe = """
def test_light():
    import sys
    assert not {"openai", "libcst", "rich", "pydantic"} & set(sys.modules)
    assert sys.getprofile() is None
"""
    shop.write({"cart.py": CURED, "test_cart.py": TESTS + probe})
    assert "--closeloop" in shop.pytest("--help").output
    assert shop.pytest().status == 0
    assert not (shop.root / ".closeloop").exists()


def test_bad_setting_stops_before_any_test_runs(shop):
    run = shop.write({"pyproject.toml": "[tool.closeloop]\nmax_iteratons = 3\n"}).loop([RIGHT])
    assert (run.status, run.requests) == (4, [])
    assert "did you mean max_iterations?" in run.output
    assert "failed" not in run.output


@pytest.mark.no_replay
def test_conversation_keeps_its_prefix_until_it_is_stuck(shop):
    run = shop.loop([wrong(1), wrong(2), wrong(2), wrong(2), RIGHT])
    first, second, third, fresh, narrow = (request.body for request in run.requests)
    assert second["messages"][:2] == first["messages"]
    assert third["messages"][:4] == second["messages"]
    assert [len(body["messages"]) for body in (fresh, narrow)] == [2, 2]
    assert (first.get("temperature"), fresh["temperature"]) == (None, 0.8)
    assert "358" in run.requests[1].text  # The real output of the first miss.
    assert "price + 3 * count" in run.requests[3].text
    assert "one test, one suspect" in shop.run("closeloop", "log").output
