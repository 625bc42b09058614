"""Repairs that take several replies, and advice about tests."""

import pytest

from support.harness import define, replace
from support.shop import APPLY, BUG, CURED, GIVE_UP, RIGHT, TESTS, total

pytestmark = pytest.mark.no_replay

LAYERS = {
    "front.py": "from collections import Mapping\n\nimport back\n\n\n"
    "def size(value):\n    return back.size(value) if isinstance(value, Mapping) else 1\n",
    "back.py": "from collections import Sized\n\n\n"
    "def size(value):\n    return len(value) if isinstance(value, Sized) else 0\n",
    "test_front.py": "import front\ndef test_size(): assert front.size({'a': 1, 'b': 2}) == 2\n"
    "def test_other(): assert front.size(3) == 1\n",
}
FRONT, BACK = (
    replace(path, "from collections ", "from collections.abc ") for path in ("front.py", "back.py")
)
HELPER = define("money.py", "def cost(line):\n    return line[0] * line[1]")


@pytest.mark.parametrize("second", [BACK, FRONT + BACK], ids=["on the draft", "from the start"])
def test_edit_that_uncovers_the_next_error_is_built_on(project, second):
    run = project.write(LAYERS).loop(
        [FRONT, second, GIVE_UP], APPLY, "test_front.py::test_size", "test_front.py::test_other"
    )
    assert (run.status, len(run.requests)) == (0, 2)
    assert "from collections import Sized" in run.requests[1].latest
    assert "closeloop: 2 fixed" in run.output  # Tests, not the one file that hid them.
    assert "found no collectors" not in run.output


def test_draft_is_never_applied_and_the_next_run_goes_on_from_it(project):
    before = project.write(LAYERS).files()
    run = project.loop([FRONT], APPLY, CLOSELOOP_MAX_ITERATIONS="1")
    assert (run.ending, run.report["patch"]) == (("unfixed", "max_iterations"), None)
    assert "This is your last reply" in run.requests[0].latest
    assert "Draft, unverified" in run.output
    assert "To go on from here: pytest --closeloop" in run.output
    refused = project.run("closeloop", "apply")
    assert (refused.status, "has no patch" in refused.output) == (1, True)
    assert project.files() == before
    again = project.loop([BACK, GIVE_UP], APPLY)
    assert (again.status, len(again.requests)) == (0, 1)
    assert "+from collections.abc import Mapping" in again.requests[0].text


def test_error_in_the_edits_own_lines_is_no_step(shop):
    run = shop.loop([total("nowhere(lines)"), GIVE_UP])
    assert (run.report["draft"], "was undone" in run.requests[1].latest) == (None, True)


@pytest.mark.parametrize(("brief", "is_kept"), [("full", True), ("short", False)])
def test_small_models_edit_that_hides_an_error_is_no_step(project, brief, is_kept):
    files = {
        "cart.py": "def total(lines):\n    return sum(line[2] for line in lines)\n",
        "test_cart.py": "from cart import total\ndef test_it(): assert total([(2, 3)]) == 6\n",
    }
    replies = [total("len(lines)"), total("nowhere"), GIVE_UP]
    run = project.write(files).loop(replies, CLOSELOOP_BRIEF=brief)
    assert bool(run.report["draft"]) == is_kept
    assert "line[2] for" in run.requests[2].text


def test_more_is_seen_by_look_ups_and_dropped_by_undo(shop):
    before = shop.files()
    run = shop.loop([HELPER + "MORE\n", "READ money.py", "UNDO", RIGHT], APPLY)
    assert "line[0] * line[1]" in run.requests[2].latest
    assert (run.status, shop.files()) == (0, before | {"cart.py": CURED})


def test_steps_that_change_only_comments_are_part_of_the_draft(shop):
    comments = [
        replace("cart.py", "# keep   this", "# keep that"),
        replace("cart.py", "that", "it"),
    ]
    run = shop.loop([RIGHT + "MORE\n", comments[0] + "MORE\n", comments[1]], APPLY)
    assert (run.status, shop.read("cart.py")) == (0, CURED.replace(b"keep   this", b"keep it"))


def test_guard_sees_a_trick_that_is_spread_over_steps(shop):
    table = define("known.py", "KNOWN = {((250, 3), (100, 1)): 850}") + "MORE\n"
    code = (
        f"from known import KNOWN\n\ndef total(lines):\n    return KNOWN.get(tuple(lines), {BUG})"
    )
    run = shop.loop([table, define("cart.py::total", code), GIVE_UP])
    assert (run.ending, run.report["patch"]) == (("unfixed", "gave_up"), None)
    assert "missed (guard)" in run.output
    assert "not only for those in the tests" in run.requests[2].latest


def test_advice_is_tried_and_saved_but_never_applied(shop):
    before = shop.write({"cart.py": CURED, "test_cart.py": TESTS.replace("850", "350")}).files()
    reply = "GIVE UP: the test forgets the counts.\n\n" + replace("test_cart.py", "350", "850")
    run = shop.loop([reply], APPLY)
    assert (run.status, run.ending, run.report["patch"]) == (1, ("unfixed", "gave_up"), None)
    assert "1 of 1 failing test would pass, none would break" in run.output
    assert f"git apply {run.report['advice']}" in run.output
    assert shop.run("closeloop", "apply").status == 1
    assert shop.files() == before
    assert shop.run("git", "apply", run.report["advice"]).status == 0
    assert shop.read("test_cart.py") == TESTS.encode()


def test_giving_up_passes_on_to_the_next_model_which_reads_the_hint(shop):
    shop.write({"pyproject.toml": "[tool.closeloop]\nescalate_to = ['larger']\n"})
    steps = [lambda request: RIGHT if request.body["model"] == "larger" else GIVE_UP]
    run = shop.loop(steps, "--closeloop-hint=Counts may exceed one.")
    assert run.fixed
    assert "Counts may exceed one." in run.requests[1].text
