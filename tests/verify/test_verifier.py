"""The verifier works with no loop, no fixer and no run of the user's."""

from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Invocation
from pytest_closeloop.settings import Settings
from pytest_closeloop.verify.verifier import Verifier
from support.shop import CART, CURED


def test_it_reproduces_and_judges_alone(shop):
    before = shop.files()
    invocation = Invocation(shop.root, shop.root, env=shop.environment())
    right, harmful = (
        Patch((FileChange("cart.py", CART.encode(), text),))
        for text in (CURED, CURED.replace(b":02", b""))
    )
    with Verifier(invocation, Settings()) as verifier:
        state = verifier.reproduce()
        assert state.remaining == ["test_cart.py::test_counts"]
        assert verifier.judge(harmful, state).verdict.broken == ("test_cart.py::test_label",)
        judgement = verifier.judge(right, state)
        assert (judgement.verdict.fault, judgement.state.remaining) == (None, [])
        assert judgement.state.is_provisional
        assert verifier.why_not_green(verifier.confirm(state, [judgement.state]).state) == ""
    assert shop.files() == before
