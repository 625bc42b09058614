"""A patch that takes back the user's uncommitted work is flagged. A fix inside it is not."""

import pytest

from pytest_closeloop.guard.case import Case
from pytest_closeloop.guard.rules import undo_work
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.runs import git
from support.harness import replace
from support.memory import roles_of, tree_of
from support.shop import APPLY, CURED

BASE = """\
def fee(plate, minutes):
    plate = plate.strip()
    rate = RATES.get(plate, "basic")
    if not minutes:
        return None
    return rate * minutes
"""
CHECK = "    if minutes < 0:\n        raise ValueError(minutes)\n"
NEW = "\n\ndef refund(paid):\n    if not paid:\n        return None\n    paid += 1\n    return -paid\n"


def edit(old, new, text=BASE):
    assert old in text
    return text.replace(old, new)


TWO_LINES = edit("strip", "upper", edit('"basic"', '"plus"'))
REWRITTEN = edit(BASE[BASE.index("    if not") :], "    return rate // max(minutes, 1)\n")
# The user's version, the patched one, and the line that is flagged.
UNDONE = {
    "changed line": (edit("basic", "plus"), BASE, 3),
    "other spelling": (edit("basic", "plus"), edit('"basic")', "'basic' )  # usual"), 3),
    "one of two lines": (TWO_LINES, edit("strip", "upper"), 3),
    "amid other edits": (edit("basic", "plus"), edit("strip", "title", edit("*", "+")), 3),
    "removed line": (edit("    plate = plate.strip()\n", ""), BASE, 2),
    "added lines": (edit("    if not", CHECK + "    if not"), BASE, 4),
    "added at the end": (BASE + "del RATES\n", BASE, 6),
    "indentation": (edit("    return rate", "        return rate"), BASE, 6),
    "space in a string": (edit("basic", "basic "), BASE, 3),
}
SPARED = {
    "fix in a new function": (BASE + NEW, BASE + edit("-paid", "paid", NEW)),
    "line dropped from a new function": (BASE + NEW, BASE + edit("    paid += 1\n", "", NEW)),
    "fix in a changed line": (edit("basic", "plsu"), edit("basic", "plus")),
    "fix in a rewrite": (REWRITTEN, edit("//", "*", REWRITTEN)),
    "fix elsewhere": (edit("basic", "plus"), edit("basic", "plus", edit("*", "+"))),
    "fix beside a new comment": (edit("minutes\n", "minutes  # hm\n"), edit("*", "+")),
}


def flags(mine, patched, committed):
    tree = tree_of({} if mine is None else {"m.py": mine})
    patch = Patch((FileChange("m.py", tree.read("m.py"), patched.encode()),))
    return list(undo_work.static(Case(patch, (), tree, roles_of(tree), committed=committed.get)))


@pytest.mark.parametrize(("mine", "patched", "line"), UNDONE.values(), ids=UNDONE)
def test_undone(mine, patched, line):
    assert [flag.line for flag in flags(mine, patched, {"m.py": BASE.encode()})] == [line]


@pytest.mark.parametrize(("mine", "patched"), SPARED.values(), ids=SPARED)
def test_spared(mine, patched):
    assert flags(mine, patched, {"m.py": BASE.encode()}) == []


@pytest.mark.parametrize("former", ["m.py", "m/__init__.py"])
def test_file_that_is_brought_back(former):
    [flag] = flags(None, "from n import *\n", {former: b""})
    assert "brings back m.py, which you removed or moved" in flag.message
    assert flags(None, "from n import *\n", {}) == []


def test_renamed_file_is_compared_with_its_former_self(project):
    project.write({"old.py": BASE}).commit().run("git", "mv", "old.py", "new.py")
    found = [git.committed(project.root, path) for path in ("old.py", "new.py", "other.py")]
    assert found == [BASE.encode(), BASE.encode(), None]


def test_it_is_never_applied_unasked(shop):
    mine = CURED.replace(b'f"{cents', b'f"${cents')
    shop.write({"cart.py": CURED}).commit().write({"cart.py": mine})
    run = shop.loop([replace("cart.py", '"${', '"{')], APPLY)
    assert (run.status, run.flags, shop.read("cart.py")) == (1, ["undo-work"], mine)
    assert "undoes uncommitted work" in run.output
