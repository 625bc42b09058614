"""The model-free fixer."""

from collections import Counter

import pytest

from pytest_closeloop.context.evidence import Evidence
from pytest_closeloop.fixers.builtin.search import Search
from pytest_closeloop.fixers.protocol import Task
from pytest_closeloop.guard.hazards import has_effects
from pytest_closeloop.records import Excerpt
from support.memory import tree_of
from support.shop import APPLY, RIGHT

pytestmark = pytest.mark.no_replay

SLIPS = """\
from datetime import date


class Meter:
    def __init__(self):
        self.reading = 4

    def read(self):
        return reading

    def double(self):
        return self.raeding * 2


def tomorrow():
    return date(2020, 1, 1) + timedelta(days=1)


def root(number):
    return math.sqrt(numbr)


def tidy():
    return squeeze(" a ")
"""
CHECKS = """\
import m
def test_read(): assert m.Meter().read() == 4
def test_double(): assert m.Meter().double() == 8
def test_tomorrow(): assert m.tomorrow().day == 2
def test_tidy(): assert m.tidy() == "a"
def test_root(): assert m.root(9) == 3
"""


def test_certain_rules_come_before_any_model(project):
    helper = "def squeeze(text):\n    return text.strip()\n"
    project.write({"m.py": SLIPS, "text.py": helper, "test_m.py": CHECKS})
    run = project.loop([RIGHT], APPLY)
    assert (run.status, run.requests) == (0, []), run.output
    imports = (
        "import math\nfrom datetime import date, timedelta\n\nfrom text import squeeze\n\n\nclass"
    )
    assert project.read("m.py").decode().startswith(imports)


def test_misspelt_attribute_is_renamed_only_on_the_object_that_lacks_it(project):
    code = "def size(order, line=None):\n    if line:\n        return line.item\n    return order.item\n"
    test = "import m\nclass Order:\n    items = 2\ndef test_it(): assert m.size(Order()) == 2"
    assert project.write({"m.py": code, "test_m.py": test}).loop(None, APPLY).status == 0
    assert project.read("m.py").decode() == code.replace("order.item", "order.items")


def test_search_flags_its_patch_and_names_the_other_edits_that_pass(project):
    test = "import m\ndef test_it(): assert m.both(2, 2)"
    run = project.write({"m.py": "def both(a, b):\n    return a < b\n", "test_m.py": test}).loop(
        None, APPLY
    )
    [flag] = run.report["flags"]
    assert (run.status, run.fixed, run.report["applied"], flag["rule"]) == (
        1,
        True,
        False,
        "suggestion",
    )
    assert "`return a < b` becomes `return a >= b`" in flag["message"]


@pytest.mark.limits
def test_search_survives_mutants_that_never_end(project):
    code = "def steps(n):\n    count = 0\n    while n > 0:\n        n -= 1\n        count += 2\n    return count\n"
    test = "import m\ndef test_it(): assert [m.steps(n) for n in (0, 3, 5)] == [0, 3, 5]"
    run = project.write({"m.py": code, "test_m.py": test}).loop(None, CLOSELOOP_SEARCH_SECONDS="60")
    assert "count += 1" in run.report["fixes"][0]["diff"]


def test_nothing_found_says_how_to_connect_a_model(shop):
    run = shop.loop(None)
    assert run.ending == ("unfixed", "exhausted")
    assert "OPENAI_API_KEY" in run.output


def mutants_of(code):
    """As with an approve hook: each mutant is proposed in turn."""
    search, texts = Search(lambda *_: None, has_effects, 60), []
    evidence = Evidence(tree_of({"m.py": code}), {}, Counter(), lambda path: True)
    task = Task((), (Excerpt("m.py", "f", 1),), evidence)
    while (turn := search.take_turn(task, None)).actions:
        search = turn.fixer
        texts.append(turn.actions[0].edits[0].new)
    return texts


@pytest.mark.parametrize(
    ("slip", "cure"),
    [
        ("return a < b", "return a <= b"),
        ("return a and b", "return a or b"),
        ("return (a  # for all\n        or b)", "return (a  # for all\n        and b)"),
        ("return min(a, b)", "return max(a, b)"),
        ("return pow(a, b)", "return pow(b, a)"),
        ("return a[b]", "return a[b - 1]"),
        ("return a * a", "return a * b"),
        ("return 'é' if a else b", "return 'é' if not a else b"),
        ("a + b", "return a + b"),
        ("return a + b / 2", "return (a + b) / 2"),
    ],
)
def test_operator_undoes_a_slip(slip, cure):
    assert f"def f(a, b):\n    {cure}\n" in mutants_of(f"def f(a, b):\n    {slip}\n")


@pytest.mark.parametrize("call", ["os.remove(a + b)", "a.unlink(b > 1)", "wipe(a, b)"])
def test_code_with_effects_is_never_mutated(call):
    assert mutants_of(f"import os\ndef f(a, b):\n    {call}\ndef wipe(a, b): os.system(a)\n") == []
