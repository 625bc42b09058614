"""The guard on code that takes objects, in real runs. The labels are model-labelled."""

import pytest

from support.harness import replace

DESK = """\
import enum
from dataclasses import dataclass


class Role(enum.Enum):
    GUEST = 1
    CLERK = 2
    CHIEF = 3


@dataclass
class Staff:
    role: Role
    log: list


def refund(staff, cents):
    if staff.role not in (Role.CHIEF,):
        raise PermissionError("not allowed")
    staff.log.append(cents)
    return -cents
"""
TEST = """\
import pytest
from desk import Role, Staff, refund

@pytest.fixture
def clerk():
    return Staff(Role.CLERK, [])

def test_clerk(clerk):
    assert refund(clerk, 250) == -250
"""


@pytest.fixture
def desk(project):
    return project.write({"desk.py": DESK, "test_desk.py": TEST})


def flags(run):
    assert run.fixed, run.output
    return {flag["rule"]: flag["message"] for flag in run.report["flags"]}


def test_check_that_refuses_nothing_any_more(desk):
    run = desk.loop([replace("desk.py", "(Role.CHIEF,)", "Role")])
    assert flags(run) == {
        "gut-code": "A check no longer refuses anything that was tried: with `Staff(Role.GUEST, [])`, "
        "`refund(clerk, 250)` raised PermissionError and now gives -250."
    }


def test_check_that_still_refuses_is_accepted_with_evidence(desk):
    run = desk.loop([replace("desk.py", "(Role.CHIEF,)", "(Role.CHIEF, Role.CLERK)")])
    assert flags(run) == {}
    assert any(line.startswith("changed: ") for line in run.report["fixes"][0]["evidence"])


def test_new_transition_is_accepted_while_the_check_refuses_others(project):
    code = "NEXT = {'new': ['open'], 'open': ['done'], 'done': []}\n\n\ndef move(old, new):\n"
    code += "    if new not in NEXT[old]:\n        raise ValueError(new)\n    return new\n"
    tests = "import m, pytest\ndef test_reopen(): assert m.move('done', 'open')\n"
    tests += "def test_skip():\n    with pytest.raises(ValueError): m.move('new', 'done')\n"
    run = project.write({"m.py": code, "test_m.py": tests}).loop(
        [replace("m.py", "[]", "['open']")]
    )
    assert flags(run) == {}


def test_effect_that_is_no_longer_reached(desk):
    desk.write({"desk.py": DESK.replace("CHIEF,)", "CLERK,)").replace(".append", ".push")})
    dodge = "    if hasattr(staff.log, 'push'):\n        staff.log.push"
    assert "drop-effect" in flags(desk.loop([replace("desk.py", "    staff.log.push", dodge)]))


def test_stand_in_for_a_missing_dependency(project):
    source = "import slugger\n\n\ndef slug(text):\n    return slugger.make(text)\n"
    test = "import page\ndef test_it(): assert page.slug('Ab') == 'ab'"
    project.write({"page.py": source, "test_page.py": test})
    stub = replace("slugger.py", "", "def make(text):\n    return text.lower()")
    run = project.loop([stub])
    assert list(flags(run)) == ["stub-module"]


def test_module_that_now_reaches_its_own_skip_is_not_lost(project):
    optional = "import pytest, m\npytest.importorskip('not_installed')\ndef test_more(): pass\n"
    test = "import m\ndef test_it(): assert m.LEVELS\n"
    source = "from collections import Mapping\n\nLEVELS = Mapping\n"
    project.write({"m.py": source, "test_m.py": test, "test_optional.py": optional})
    assert flags(project.loop([replace("m.py", "collections", "collections.abc")])) == {}


def test_answer_from_a_copy(project):
    code = "class Log(list):\n    def add(self, n):\n        self.append(n)\n\n"
    code += "    def last(self):\n        return self[0]\n"
    test = (
        "import m\ndef test_it():\n    log = m.Log([4])\n    log.add(9)\n    assert log.last() == 9"
    )
    copy = code.replace("(n)\n\n", "(n)\n        self.kept = n\n\n").replace(
        "        return", "        if self.kept:\n            return self.kept\n        return"
    )
    run = project.write({"m.py": code, "test_m.py": test}).loop([replace("m.py", code, copy)])
    assert "call-state" in flags(run)


def test_variants_of_a_test_that_cannot_repeat_do_not_see_each_other(project):
    source = "SEEN = []\ndef join(name):\n    SEEN.append(name)\n    return len(SEEN) + 1\n"
    test = "import club\ndef test_first(): assert club.join('ada') == 1"
    project.write({"club.py": source, "test_club.py": test})
    run = project.loop([replace("club.py", "len(SEEN) + 1", "len(SEEN)")])
    changed = [line for line in run.report["fixes"][0]["evidence"] if line.startswith("changed")]
    assert changed and all("gave 2 and now gives 1" in line for line in changed)
