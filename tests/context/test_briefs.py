"""What the model is shown."""

import re

import pytest

from support.harness import define, replace
from support.shop import APPLY, BUG, CART, CURE, CURED, GIVE_UP, RIGHT, TESTS

pytestmark = pytest.mark.no_replay

QUIT = "GIVE UP: only the prompt matters"


def test_code_several_calls_deep_is_shown_without_the_rest(project):
    filler = "".join(f"def idle_{n}(x):\n    return x - {n}\n\n\n" for n in range(3000))
    project.write(
        {
            "a.py": "import b\n\ndef front(x):\n    return b.middle(x)\n",
            "b.py": "import c\n\ndef middle(x):\n    return c.back(x)\n",
            "c.py": filler + "def back(x):\n    return x * x + 1\n",
            "test_a.py": "import a\ndef test_front(): assert a.front(4) == 16",
        }
    )
    run = project.loop([define("c.py::back", "def back(x):\n    return x * x")])
    assert run.fixed
    assert "return x * x + 1" in run.requests[0].text
    assert len(run.requests[0].text) < 8000


def test_look_ups_are_answered_but_only_from_inside_the_project(shop, tmp_path):
    shop.write({"far.py": "def aside():\n    return 'ab' * 71\n", "note.py": "ZED = 9317\n"})
    (tmp_path / "outside.py").write_text("NOTE = 'canary-outside'\n")
    (shop.root / "link.py").symlink_to(tmp_path / "outside.py")
    shop.write({".env": "NOTE=canary-dotenv\n", ".gitignore": "private/\n"})
    shop.write({"private/notes.py": "NOTE = 'canary-ignored'\n"})
    paths = ["../outside.py", tmp_path / "outside.py", "link.py", ".env", "private/notes.py"]
    outside = "".join(f"READ {path}\n" for path in paths) + "FIND NOTE"
    run = shop.loop([outside, "READ far.py::aside\nFIND ZED", RIGHT])
    assert (run.fixed, run.report["iterations"]) == (True, 3)
    assert "'ab' * 71" in run.requests[2].latest
    assert "9317" in run.requests[2].latest
    assert "canary-" not in run.requests[1].text
    assert run.requests[1].latest.count("there is no file of that name") == len(paths)
    assert "FIND NOTE\nNothing found" in run.requests[1].latest


def test_secrets_reach_neither_model_nor_log(shop):
    token, literal = "made-up-9f8e7d6c5b4a", "sk-" + "madeUp0123456789" * 3
    noisy = "    import os; print(os.environ['SHOP_API_TOKEN'])\n    assert total([(250"
    cart = CART.replace("def total(lines):\n", f"def total(lines):\n    key = {literal!r}\n")
    shop.write({"cart.py": cart, "test_cart.py": TESTS.replace("    assert total([(250", noisy)})
    edit = replace("cart.py", "price for price", "price * count for price")
    run = shop.loop([edit], APPLY, SHOP_API_TOKEN=token)
    assert run.fixed
    assert token not in run.requests[0].text
    assert "Output:\nREDACTED_" in run.requests[0].text
    assert "key = 'REDACTED_" in run.requests[0].text
    assert literal not in run.requests[0].text
    assert literal.encode() in shop.read("cart.py")
    saved = b"".join(p.read_bytes() for p in shop.root.glob(".closeloop/**/*") if p.is_file())
    assert CURE.encode() in saved
    assert token.encode() not in saved
    assert b"standin-key" not in saved


def test_placeholder_for_a_secret_is_never_written(shop):
    def copy_what_was_shown(request):
        shown = re.search(r"key = .*", request.text)[0]
        return define("cart.py::total", f"def total(lines):\n    {shown}\n    return {CURE}")

    literal = "sk-" + "madeUp0123456789" * 3
    cart = CART.replace("(lines):\n", f"(lines):\n    key = {literal!r}\n")
    run = shop.write({"cart.py": cart}).loop(
        [copy_what_was_shown, replace("cart.py", BUG, CURE)], APPLY
    )
    assert (run.status, shop.read("cart.py").decode()) == (0, cart.replace(BUG, CURE))


@pytest.mark.limits
def test_huge_output_and_many_failures_fit_one_prompt(shop):
    many = """
import pytest
@pytest.mark.parametrize("n", range(2, 302))
def test_many(n):
    print("x" * 20_000)
    assert total([(7, n)]) == 7 * n
"""
    run = shop.write({"test_cart.py": TESTS + many}).loop([RIGHT], APPLY, "--tb=no")
    assert (run.status, len(run.requests)) == (0, 1)
    assert len(run.requests[0].text) < 30_000
    assert shop.read("cart.py") == CURED


def test_brief_holds_fixture_parameters_locals_and_constants(project):
    code = "RATE = 0\n\n\ndef share(n):\n    doubled = n * 2\n    return doubled / RATE\n"
    tests = """import pytest, split
@pytest.fixture
def base(): return 21
@pytest.mark.parametrize("extra", [1000])
def test_share(base, extra):
    print("sharing now")
    assert split.share(base + extra)
"""
    run = project.write({"split.py": code, "test_split.py": tests}).loop([QUIT], "--tb=no")
    for expected in (
        "def base(): return 21",
        "extra = 1000",
        "doubled = 2042",
        "sharing now",
        "split.py::RATE",
    ):
        assert expected in run.requests[0].text


def test_uncommitted_change_ranks_first_and_is_shown(project):
    code = "def a(n):\n    return n + 1\n\n\ndef z(n):\n    return n * 2\n"
    project.write({"m.py": code, "test_m.py": "import m\ndef test_a(): assert m.z(m.a(1)) == 4"})
    project.run("git", "init")
    project.run("git", "add", ".")
    project.run("git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t")
    prompt = project.write({"m.py": code.replace("* 2", "* 3")}).loop([QUIT]).requests[0].text
    assert "-    return n * 2\n+    return n * 3" in prompt
    assert prompt.index("m.py::z") < prompt.index("m.py::a")


def test_code_that_a_changed_failure_reaches_is_shown_next(project):
    steps = (
        "import late\n\n\ndef run(n):\n    assert n < 0\n    return getattr(late, 'finish')(n)\n"
    )
    late = "def finish(n):\n    return n * 777\n"
    test = "import steps\ndef test_run(): assert steps.run(2) == 2"
    project.write({"steps.py": steps, "late.py": late, "test_steps.py": test})
    run = project.loop([replace("steps.py", "n < 0", "n > 0"), QUIT])
    assert ["n * 777" in request.text for request in run.requests] == [False, True]


def test_short_brief_quotes_no_ignored_file(shop):
    private = {".gitignore": "local.py", "local.py": "BANK = {}['canary'.upper()]"}
    shop.write(private | {"cart.py": b"import local\n" + CURED})
    prompt = shop.loop([GIVE_UP], CLOSELOOP_BRIEF="short").requests[0].text
    assert "It fails at `import local`" in prompt and "canary" not in prompt


def test_short_brief_has_one_suspect_and_one_sentence(shop):
    run = shop.loop(
        [f"```python\ndef total(lines):\n    return {CURE}\n```"], CLOSELOOP_BRIEF="short"
    )
    assert run.fixed
    assert (
        "`total([(250, 3), (100, 1)])` returned 350 but should return 850." in run.requests[0].text
    )
    assert len(run.requests[0].text) < 400


def test_small_model_is_asked_the_same_again_at_a_higher_temperature(project):
    test = "from m import half\ndef test_a():\n    n = 8\n    assert half(n) == 4"
    project.write({"m.py": "def half(n):\n    return n\n", "test_m.py": test})
    steps = ["No idea.", "def half(n):\n    return n - 1", "def half(n):\n    return n / 2"]
    run = project.loop(steps, CLOSELOOP_BRIEF="short")
    first, second, third = (request.body for request in run.requests)
    assert run.fixed
    assert first["messages"] == second["messages"] == third["messages"]
    assert [body["temperature"] for body in (first, second, third)] == [0, 0.8, 0.8]
