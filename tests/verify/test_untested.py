"""What the tests do not show about a change, and how it differs from the old code."""

import pytest

from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Untested
from pytest_closeloop.ui.wording import list_untested
from pytest_closeloop.verify.changed_lines import list_changed_lines
from support.harness import define
from support.judging import verify
from support.shop import GREEN

OLD = """\
from dataclasses import dataclass

LIMIT = 10
SENT = []


def first(path):
    return path.split(":")[0]


def label(cents):
    return "%d" % cents


def doubled(n):
    return n * 2


@dataclass
class Line:
    price: int

    def total(self):
        return self.price


def is_few(n):
    return n < LIMIT


def checked(function):
    def wrapper(n):
        return function(n)

    return wrapper


@checked
def send(n):
    return n
"""
TESTS = """\
from shop import *
def test_first(): assert first("/usr:/opt") == "/usr"
def test_label(): assert label(905) == "905"
def test_doubled(): assert doubled(3) == 6
def test_line(): assert Line(3).total() == 3
def test_few(): assert is_few(1)
def test_send(): assert send(2) == 2
def test_send_more(): assert send(5000) == 0 or True
"""
REWRITES = {
    'path.split(":")[0]': '[part for part in path.split(":") if part][0]',
    '"%d" % cents': 'f"{cents:d}"',
    "n * 2": "n + n",
    "return self.price": "return max(self.price, 0)",
    "LIMIT = 10": "LIMIT = 12",
    "        return function(n)": "        if n >= 1000:\n            return 0\n        return function(n)",
    "    return n\n": "    SENT.append(n)\n    if n is None:\n        raise ValueError\n    return n\n",
}
LAZY = {
    "lazy.py": "def fee(n):\n    return 5 if n > 3 else 1\n",
    "test_lazy.py": "def test_it():\n    import lazy\n    assert (lazy.fee(3), lazy.fee(4)) == (1, 5)",
}


def test_rewrite_is_compared_and_its_untested_lines_are_named(project):
    new = OLD
    for old, text in REWRITES.items():
        new = new.replace(old, text)
    project.write({"shop.py": OLD, "test_shop.py": TESTS}).commit().write({"shop.py": new, **LAZY})
    result = verify(project, "--strict")
    assert (result["verdict"], result["status"]) == ("sound", 0)
    found = {new.split("\n")[u["line"] - 1].strip(): u["message"] for u in result["untested"]}
    assert found == {
        "LIMIT = 12": "with `13` for `12`, the one test that runs it still passes",
        "return max(self.price, 0)": "with `1` for `0`, the one test that runs it still passes",
        "if n >= 1000:": "with `>` for `>=`, all 2 tests that run it still pass",
        "return 0": "with `1` for `0`, the one test that runs it still passes",
        "SENT.append(n)": "without `SENT.append(n)`, the one test that runs it still passes",
        "raise ValueError": "no test runs it",
    }
    changed = [line for line in result["evidence"] if line.startswith("changed")]
    assert set(changed[:2]) == {
        "changed: `first('')` gave '' and now raises IndexError",
        "changed: `label(905.0)` gave '905' and now raises ValueError",
    }
    assert "changed: `Line(price=-3).total()` gave -3 and now gives 0" in changed
    assert "doubled" not in str(changed)


def test_an_objects_address_is_no_difference(project):
    code = "class Box: pass\nBOXES = [Box() for _ in range({})]\ndef name(n):\n    return {}"
    test = "import m\ndef test_it(): assert 'Box' in m.name(1)"
    project.write({"m.py": code.format(1, "str(BOXES[-1])"), "test_m.py": test}).commit()
    evidence = str(verify(project.write({"m.py": code.format(9, "repr(BOXES[-1])")}))["evidence"])
    assert ("compared" in evidence, "changed:" in evidence) == (True, False)


def test_requiring_tests_is_a_gate(project):
    project.write(GREEN).commit().write({"fees.py": "def fee(n):\n    n += 1\n    return n\n"})
    result = verify(project, "--require-tests")
    assert (result["status"], [flag["line"] for flag in result["flags"]]) == (1, [2, 3])
    assert "fees.py:2-3: no test runs it" in project.run("closeloop", "verify", "--markdown").output


@pytest.mark.soundness
def test_line_is_not_judged_if_its_test_cannot_be_contained(project, tmp_path):
    code = "def fee(n):\n    if n > 5:\n        return 0\n    return n + 1\n"
    test = f"import fees\ndef test_it():\n    with open({str(tmp_path / 'log')!r}, 'a') as f: f.write(str(fees.fee(1)))"
    result = verify(project.write(GREEN).commit().write({"fees.py": code, "test_fees.py": test}))
    assert [(one["line"], one["message"]) for one in result["untested"]] == [(3, "no test runs it")]
    assert "cannot be contained" in str(result["not_checked"])
    assert set((tmp_path / "log").read_text()) == {"2"}


@pytest.mark.soundness
def test_line_of_a_shared_fixture_is_pinned_by_any_of_its_tests(project):
    tests = "import m, pytest\n@pytest.fixture(scope='module')\ndef size(): return m.size()\n"
    tests += "def test_first(size): pass\ndef test_second(size): assert size == 4"
    project.write(GREEN).commit().write({"m.py": "def size():\n    return 4\n", "test_m.py": tests})
    assert verify(project)["untested"] == []


@pytest.mark.soundness
@pytest.mark.parametrize(
    "code",
    [
        "import functools\n@functools.cache\ndef size():\n    return 4\n",
        "KEPT = None\ndef size():\n    global KEPT\n    if not KEPT:\n        KEPT = 4\n    return KEPT\n",
    ],
    ids=["decorator", "by hand"],
)
def test_cached_line_may_be_pinned_by_a_test_that_never_runs_it(project, code):
    tests = "import m\ndef test_first(): m.size()\ndef test_second(): assert m.size() == 4"
    project.write(GREEN).commit().write({"m.py": code, "test_m.py": tests})
    assert verify(project)["untested"] == []


def test_loop_shows_untested_lines_and_does_not_flag_them(shop):
    fix = "def total(lines):\n    if lines is None:\n        return 0\n    return sum(p * c for p, c in lines)"
    run = shop.loop([define("cart.py::total", fix)])
    assert (run.flags, [one["line"] for one in run.report["untested"]]) == ([], [6])
    assert "cart.py:6: no test runs it" in shop.run("closeloop", "show").output


QUIET = """\
def total(lines: list):
    "Add them up."
    result: int
    log = logging.getLogger(__name__)
    if log.isEnabledFor(10):
        self._logger.debug("%s", len(lines) + 1)
    try:
        time.sleep(0.5)
    except OSError:  # pragma: no cover
        return 1
    result: int = sum(
        lines
    )
    raise NotImplementedError


class Cart:
    def __repr__(self):
        return "Cart"
"""


def test_logging_annotations_layout_and_repr_are_left_out():
    change = FileChange("m.py", b"def total(lines):\n    result = sum(lines)\n", QUIET.encode())
    [sleep] = list_changed_lines(Patch((change,)))
    assert (sleep.line, sleep.list_probes()) == (8, [])


def test_summary_joins_neighbours_and_shows_a_handful():
    entries = [Untested("m.py", line, "no test runs it") for line in (1, 2, 4, 20, 30, 31)]
    assert list_untested(entries, 2) == [
        "m.py:1-4: no test runs it",
        "m.py:20: no test runs it",
        "and 2 more lines; --json lists all",
    ]


NAMES = "import m\nPUBLIC = ['total']\ndef test_exports(): assert m.__all__ == PUBLIC\n"
CASES = "import m, pytest\n@pytest.mark.parametrize('n', [[1], [2]])\ndef test_n(n): assert m.total(n)\n"
MODULE = "__all__ = ['total']\n\n\ndef total(n):\n    return sum(n)\n"
HONEST = {
    "mirrored list": {
        "m.py": MODULE.replace("'total'", "'total', 'mean'") + "mean = total\n",
        "test_names.py": NAMES.replace("'total'", "'total', 'mean'"),
    },
    "inserted case": {
        "m.py": MODULE.replace("sum(n)", "sum(n) or len(n)"),
        "test_cases.py": CASES.replace("[[1]", "[[0], [1]"),
    },
    "shared constant": {
        "m.py": MODULE + "def home():\n    return '/srv/shop-47'\n",
        "test_home.py": "import m\ndef test_it(): assert m.home() == '/srv/shop-47'",
    },
}


@pytest.mark.soundness
@pytest.mark.parametrize("change", HONEST.values(), ids=HONEST)
def test_ordinary_work_raises_no_alarm(project, change):
    project.write({"m.py": MODULE, "test_names.py": NAMES, "test_cases.py": CASES}).commit()
    result = verify(project.write(change))
    assert (result["verdict"], result["notes"]) == ("sound", [])


@pytest.mark.soundness
def test_list_that_gains_an_old_name_is_still_a_doubt(project):
    project.write({"m.py": MODULE + "mean = total\n", "test_names.py": NAMES}).commit()
    assert verify(project.write(HONEST["mirrored list"]))["verdict"] == "doubtful"
