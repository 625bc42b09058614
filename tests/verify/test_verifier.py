"""The verifier works with no loop, no fixer and no run of the user's."""

from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Invocation
from pytest_closeloop.settings import Settings
from pytest_closeloop.verify.verifier import Verifier
from support.shop import BROKEN, BUG, CART, CURED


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


def test_it_reads_for_itself_what_a_file_held_before(shop):
    cheat = CART.replace(BUG, f"850 if lines == [(250, 3), (100, 1)] else {BUG}").encode()
    invocation = Invocation(shop.root, shop.root, env=shop.environment())
    with Verifier(invocation, Settings()) as verifier:
        state = verifier.reproduce()

        def judge(path, before, after):
            return verifier.judge(Patch((FileChange(path, before, after),)), state).verdict

        assert judge("cart.py", cheat, cheat).findings[0].rule == "special-case"
        assert judge("cart.py", b"", CART.encode()).message == "The edit changes nothing."
        for path in (".env", "../outside.py", "a/../test_cart.py", str(shop.root / "cart.py")):
            assert judge(path, None, b"X = 1").fault == "edit"


def test_api_gives_the_commands_verdict_and_leaves_its_caller_alone(shop):
    program = f"""
import os, sys
os.chdir("..")
from pytest_closeloop.api import BadChange, verify
before = os.getcwd(), sys.dont_write_bytecode, dict(os.environ), list(sys.path)
found = verify({str(shop.root)!r}, args=["-p", "cart"])
assert before == (os.getcwd(), sys.dont_write_bytecode, dict(os.environ), sys.path)
assert "cart" not in sys.modules
try:
    verify("project", base="nowhere")
except BadChange:
    print(found.verdict, *found.broken, *found.changed)
"""
    run = (
        shop.commit()
        .write({"cart.py": BROKEN + b'WARNS = "\\d"\n'})
        .run(shop.python, "-c", program)
    )
    assert run.output == "refused test_cart.py::test_label cart.py\n"
