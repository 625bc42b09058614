"""Challenge tests add a doubt or evidence to a fix, and never cost one."""

import pytest

from support.examiner import challenged, endings, is_challenge, module
from support.harness import define, replace
from support.shop import APPLY, CART, CURE, CURED, RIGHT, total, wrong
from support.standin import api_error
from support.terminal import converse

pytestmark = pytest.mark.no_replay

CAPPED = "sum(price * min(count, len(lines) + 1) for price, count in lines)"
INCOMPLETE = total(CAPPED)  # It passes the user's tests.
MANY = module(
    """\
from cart import label, total


def test_many():
    "Counts multiply, as in test_counts."
    assert total([(11, 47)]) == 517


def test_whole_amount():
    assert label(300) == "3.00"
"""
)
NAMES = "def initials(name):\n    return ''.join(w[1] for w in name.split())\n"
SECOND_BUG = {
    "names.py": NAMES,
    "test_names.py": "import names\ndef test_initials(): assert names.initials('Al Bo') == 'AB'",
}
INITIALS = define("names.py", NAMES.replace("[1]", "[0]"))


def test_fix_is_mended_and_the_passing_tests_can_be_kept(shop):
    before = shop.files()
    run = challenged(shop, [INCOMPLETE, RIGHT], ["READ cart.py::total", MANY])
    assert (run.fixed, run.flags, len(run.requests)) == (True, [], 4)
    assert endings(run.report) == {
        "test_many": ("failed", "passed"),
        "test_whole_amount": ("passed", "passed"),
    }
    assert not any("min(" in request.text for request in filter(is_challenge, run.requests))
    assert "assert 22 == 517" in run.requests[-1].latest
    assert "was changed to pass this challenge test" in run.output
    assert "2 passed" in shop.run("closeloop", "log").output
    assert "| `test_many` | failed | passed |" in shop.run("closeloop", "show", "--markdown").output

    answers = [("Apply this fix?", "y"), ("Add them too?", "y")]
    assert converse(shop, ["closeloop", "review"], answers)[0] == 0
    assert (shop.read("cart.py"), "5 passed" in shop.pytest().output) == (CURED, True)
    assert (shop.run("closeloop", "revert").status, shop.files()) == (0, before)
    for words in (["apply"], ["apply", "--tests"]):
        assert shop.run("closeloop", *words).status == 0
    assert shop.files().keys() - before.keys() == {"test_cart_extra.py"}


def test_objection_is_shown_with_the_flag_and_outlasts_the_session(shop):
    run = challenged(shop, [INCOMPLETE, "GIVE UP: nobody buys 47."], [MANY], APPLY)
    again = challenged(shop, ["unused"], ["unused"], APPLY)
    assert (len(run.requests), again.requests, shop.read("cart.py")) == (3, [], CART.encode())
    for one in (run, again):
        assert (one.fixed, one.flags, one.status) == (True, ["challenge"], 1)
        for part in ("as it did before", "Counts multiply", "assert 22 == 517", "nobody buys 47"):
            assert part in one.output
    assert "test_many" not in shop.read(run.report["new_tests"]).decode()


@pytest.mark.parametrize(
    "mend",
    [
        total(f"517 if lines == [(11, 47)] else {CAPPED}"),
        pytest.param(
            total(f"{CURE} if lines and lines[0][1] == 47 else {CAPPED}"),
            marks=pytest.mark.soundness,
        ),
    ],
)
def test_mend_that_is_fitted_to_a_challenge_test_is_dropped(shop, mend):
    run = challenged(shop, [INCOMPLETE, mend], [MANY], CLOSELOOP_MAX_ITERATIONS="3")
    assert (run.ending, run.flags) == (("fixed", "success"), ["challenge"])
    assert "47" not in run.report["fixes"][0]["diff"]


@pytest.mark.soundness
def test_mend_that_the_last_run_refuses_costs_no_fix(shop):
    hidden = "def test_source(): assert 'count for' not in open('cart.py').read()\n"
    run = challenged(
        shop.write({"test_far.py": hidden}), [INCOMPLETE, RIGHT, "GIVE UP: no"], [MANY]
    )
    assert (run.fixed, run.flags, "min(" in run.report["fixes"][0]["diff"]) == (
        True,
        ["challenge"],
        True,
    )
    assert "test_far.py::test_source" in run.requests[-1].latest


def test_several_fixes_share_a_request_and_an_early_one_can_be_mended(shop):
    tests = MANY.replace("from cart", "import names\nfrom cart").replace(
        'label(300) == "3.00"', "names.initials('X') == 'X'"
    )
    run = challenged(shop.write(SECOND_BUG), [INCOMPLETE, INITIALS, RIGHT], [tests], APPLY)
    assert (run.status, run.flags, len(run.report["fixes"]), len(run.requests)) == (0, [], 2, 4)
    assert shop.read("cart.py") == CURED
    assert "test_counts" in run.requests[2].text and "test_initials" in run.requests[2].text


@pytest.mark.soundness
def test_last_request_goes_to_the_challenge_rather_than_to_another_miss(shop):
    def fixer(request):
        return (
            wrong(len(request.text) % 50)
            if "test_counts fails" in request.text[:3000]
            else INITIALS
        )

    tests = module("import names\ndef test_one(): assert names.initials('X') == 'X'")
    run = challenged(
        shop.write(SECOND_BUG), [INITIALS, fixer], [tests], CLOSELOOP_MAX_ITERATIONS="4"
    )
    assert (run.ending, is_challenge(run.requests[-1])) == (("partial", "max_iterations"), True)
    assert endings(run.report) == {"test_one": ("failed", "passed")}


def test_look_up_is_not_answered_if_that_would_leave_the_fixer_nothing(shop):
    run = challenged(shop, [RIGHT], ["READ cart.py", MANY], CLOSELOOP_MAX_ITERATIONS="3")
    assert (run.fixed, len(run.requests)) == (True, 2)
    assert "No look-up will be answered" in run.requests[1].latest
    assert "was not challenged" in run.report["notes"][0]


@pytest.mark.soundness
@pytest.mark.parametrize(
    "reply",
    [
        "Looks fine.",
        module("def test_it(:"),
        module("import nowhere\ndef test_it(): nowhere.go()"),
        api_error(404, "No such model."),
    ],
    ids=["prose", "syntax", "import", "refused"],
)
def test_useless_reply_is_only_a_note(shop, reply):
    run = challenged(shop, [RIGHT], [reply], APPLY)
    assert (run.status, run.flags, run.report["new_tests"]) == (0, [], None)
    assert "was not challenged" in str(run.report["notes"])


@pytest.mark.soundness
@pytest.mark.parametrize(("choice", "requests"), [("auto", 0), ("on", 1)])
def test_built_in_fix_is_challenged_only_on_request(shop, choice, requests):
    shop.write({"cart.py": CURED.replace(b"price * count", b"price + count")})
    tests = module("from cart import label\ndef test_it(): assert label(300) == '3.00'")
    run = challenged(
        shop, ["unused"], [tests], CLOSELOOP_BUILTIN="first", CLOSELOOP_CHALLENGE=choice
    )
    assert (run.fixed, len(run.requests), len(run.report["challenge"])) == (
        True,
        requests,
        requests,
    )


@pytest.mark.soundness
def test_approve_hook_can_keep_the_tests_from_running(shop):
    hook = "def pytest_closeloop_approve(patch): return 'extra' not in patch.changes[0].path"
    run = challenged(shop.write({"conftest.py": hook}), [INCOMPLETE], [MANY])
    assert (run.flags, set(endings(run.report).values())) == ([], {("not run", "not run")})
    assert "not approved" in run.output


@pytest.mark.soundness
def test_secret_reaches_neither_the_prompt_nor_the_saved_tests(shop):
    key = "sk-proj-Zx81kQ0vB7nM3pLw92TgHy65Rd"
    shop.write({"cart.py": f'{CART}\n\nAPI_KEY = "{key}"\n'})
    tests = MANY.replace("from cart", "import cart\nfrom cart").replace(
        'label(300) == "3.00"', f"cart.API_KEY == '{key}'"
    )
    run = challenged(shop, [replace("cart.py", "price for", "price * count for")], [tests])
    saved = [file.read_text() for file in shop.root.glob(".closeloop/sessions/*/*")]
    assert key not in "".join([run.output, *saved, *(request.text for request in run.requests)])
    assert (run.flags, endings(run.report)["test_whole_amount"]) == ([], ("not run", "not run"))
