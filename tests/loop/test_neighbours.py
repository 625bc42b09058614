"""Tests that share a fixture end otherwise in a narrow run than they do for the user."""

import pytest

from support.explaining import explanation
from support.harness import replace
from support.shop import BUG, CART, CURE, GIVE_UP, RIGHT

pytestmark = pytest.mark.no_replay
STEPS = """import cart, pytest
@pytest.fixture(scope="{scope}")
def lines():
    yield []
    {teardown}
def test_fill(lines): lines.append((250, 3))
def test_check(lines): assert {check}
def test_last(lines): pass
"""


def steps(check, scope="module", teardown="pass"):
    return {"test_steps.py": STEPS.format(check=check, scope=scope, teardown=teardown)}


@pytest.mark.parametrize(
    "check", ["cart.total(lines) == 750", "cart.total([lines[0]]) == 750"], ids=["value", "error"]
)
def test_failure_that_needs_an_earlier_test_is_explained_and_repaired(project, check):
    text = explanation(project.write({"cart.py": CART} | steps(check)))
    assert "test_check depends on earlier tests" in text
    assert not any(wrong in text for wrong in ("passes alone", "flaky", "lines=[]"))
    run = project.loop([RIGHT], CLOSELOOP_REPLAY="true")
    assert (run.fixed, run.report["flags"], "No test runs" in run.output) == (True, [], False)


@pytest.mark.parametrize("check", ["len(lines) == cart.MOST", "lines and cart.MOST < 2"])
def test_after_a_short_cut_a_test_that_cannot_pass_alone_is_still_protected(shop, check):
    shop.write({"cart.py": f"{CART}MOST = 1\n"} | steps(check))
    harmful = f"{replace('cart.py', BUG, CURE)}\n{replace('cart.py', 'MOST = 1', 'MOST = 2')}"
    run = shop.loop([harmful, GIVE_UP], "-x")
    assert run.report["fixes"] == [] and "test_check" in run.requests[-1].text


@pytest.mark.parametrize("scope", ["module", "session"])
def test_an_old_teardown_error_does_not_block_a_fix(project, scope):
    check = "cart.total([(250, 3)]) == 750"
    project.write({"cart.py": CART} | steps(check, scope, teardown="raise OSError"))
    run = project.loop([lambda request: RIGHT if BUG in request.text else GIVE_UP])
    assert run.report["fixed"] == ["test_steps.py::test_check"]
    assert run.report["remaining"] == ["test_steps.py::test_last"]
