"""The review and the live display, through a real pseudo-terminal."""

import pytest

from support.harness import define
from support.shop import CART, CURE, CURED, RIGHT, total
from support.standin import Completion, StandIn
from support.terminal import converse

pytestmark = pytest.mark.no_replay

NAMES = "def initials(name):\n    return ''.join(w[1] for w in name.split())\n"
SECOND_BUG = {
    "names.py": NAMES,
    "test_names.py": "import names\ndef test_initials(): assert names.initials('Al Bo') == 'AB'",
}
INITIALS = define("names.py", NAMES.replace("[1]", "[0]"))
ASK = "Apply this fix?"


def loop(shop, steps, *args, answers=(), **env):
    with StandIn(steps) as model:
        return converse(shop, ["pytest", *args], answers, CLOSELOOP_BASE_URL=model.url, **env)


def test_enter_never_accepts_and_a_subset_is_called_unverified(shop):
    assert shop.write(SECOND_BUG).loop([RIGHT, INITIALS], "-q").fixed
    before = shop.files()
    converse(shop, ["closeloop", "review"], [(ASK, ""), (ASK, "q")])
    assert shop.files() == before
    answers = [(ASK, "n"), ("Why not?", "use a helper"), (ASK, "y")]
    status, output = converse(shop, ["closeloop", "review"], answers)
    assert (status, shop.read("cart.py"), b"w[0]" in shop.read("names.py")) == (
        0,
        CART.encode(),
        True,
    )
    assert "This subset was not verified. To check it: pytest -q" in output
    assert "2 fixed, 1 fix applied, 1 fix rejected" in shop.run("closeloop", "list").output

    other = total(CURE.replace("price * count", "count * price"))
    again = shop.loop([RIGHT, other])
    assert "use a helper" in again.requests[0].text
    assert "already rejected" in again.requests[1].text
    assert "count * price" in again.report["fixes"][0]["diff"]


def test_review_from_pytest_with_the_live_display(shop):
    status, output = loop(
        shop, [Completion(RIGHT, delay=1)], "--closeloop-review", answers=[(ASK, "y")]
    )
    assert (status, shop.read("cart.py")) == (0, CURED)
    assert "asking standin" in output
    assert "\x1b[32m+    return" in output


def test_no_question_in_ci_and_no_colour_if_pytest_has_none(shop):
    status, output = loop(shop, [RIGHT], "--closeloop-review", "--color=no", "-q", CI="true")
    assert (status, shop.read("cart.py")) == (1, CART.encode())
    assert "because CI is set" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(("answer", "ending"), [("y", "1 fixed"), ("q", "cancelled")])
def test_setting_asks_before_a_candidate_runs(shop, answer, ending):
    answers = [("Run this candidate", answer)]
    assert (
        ending
        in loop(shop, [RIGHT], "--closeloop", answers=answers, CLOSELOOP_ASK_BEFORE_RUN="1")[1]
    )


def test_review_asks_before_a_hazard_runs(shop):
    reply = RIGHT.replace("return ", "return eval('0') + ")
    answers = [("Run this candidate", "y"), (ASK, "y")]
    status, output = loop(shop, [reply], "--closeloop-review", answers=answers)
    assert (status, b"eval" in shop.read("cart.py")) == (0, True)
    assert "newly runs text as code" in output
