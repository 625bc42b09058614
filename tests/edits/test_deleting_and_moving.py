"""DELETE and MOVE, from the reply to the user's files and back."""

import pytest

from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.edits.patching import make_patch
from pytest_closeloop.edits.splicing import EditError
from pytest_closeloop.records import Move, Proposal, Replacement
from support.memory import edited, tree_of
from support.shop import APPLY, CURED, GIVE_UP, RIGHT

MODULE = """\
import a


# About f.
@cache
def f():
    return 1


class C:
    x = 1

    @property
    def p(self):
        return 1

    @p.setter
    def p(self, value):
        pass


class D:
    def only(self):
        return 1
"""
GONE = {
    "f": ("# About f.\n@cache\ndef f():\n    return 1\n\n\n", ""),
    "C.p": (MODULE[MODULE.index("\n    @property") : MODULE.index("\n\nclass D")], ""),
    "D.only": ("def only(self):\n        return 1", "pass"),
}
TAX = "import os\r\n\r\ndef gross(net):\r\n    os.getenv('X') and os.remove('x')\r\n    return net + net // 5\r\n"
TAX_TEST = "import os, tax\ndef test_gross(): assert tax.gross(50) == 60 and os.access(tax.__file__, os.X_OK)"


@pytest.mark.parametrize("name", GONE)
def test_definition_is_deleted_and_nothing_else(name):
    assert edited(MODULE, f"DELETE m.py::{name}", "m.py") == MODULE.replace(*GONE[name])


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("DELETE m.py::g", "no definition g"),
        ("DELETE other.py", "no file other.py"),
        ("DELETE ../m.py", "outside the project"),
        ("MOVE m.py -> /tmp/m.py", "outside the project"),
        ("MOVE m.py -> m.py", "exists"),
    ],
)
def test_impossible_command_is_refused(reply, why):
    with pytest.raises(EditError, match=why):
        edited(MODULE, reply, "m.py")


def test_moved_file_keeps_its_bytes_and_mode_and_is_not_new_code(project):
    before = project.write({"taxx.py": TAX, "test_tax.py": TAX_TEST}).files()
    (project.root / "taxx.py").chmod(0o750)
    run = project.loop(["MOVE taxx.py -> tax.py", GIVE_UP])
    assert (run.fixed, run.report["flags"], project.files()) == (True, [], before)
    assert "taxx.py -> tax.py (moved)" in run.output
    again = project.loop([GIVE_UP], APPLY)  # It is remembered.
    assert (again.status, again.requests) == (0, [])
    assert (project.read("tax.py"), "taxx.py" in project.files()) == (TAX.encode(), False)
    assert (project.root / "tax.py").stat().st_mode & 0o777 == 0o750
    assert project.run("closeloop", "revert").status == 0
    assert project.files() == before
    assert (project.root / "taxx.py").stat().st_mode & 0o777 == 0o750


def test_deleted_file_is_flagged_and_comes_back_after_a_miss(project):
    test = "import tax\ndef test_it(): assert tax.RATE == 5"
    project.write({"tax.py": "RATE = 5\n", "tax/__init__.py": "", "test_tax.py": test})
    before = project.files()
    run = project.loop(["DELETE tax.py", "DELETE tax/__init__.py", GIVE_UP], APPLY)
    assert (run.fixed, project.files()) == (True, before)
    assert [flag["rule"] for flag in run.report["flags"]] == ["deleted-file"]
    assert project.run("closeloop", "apply").status == 0
    assert not (project.root / "tax").exists()
    assert project.run("closeloop", "revert").status == 0
    assert project.files() == before


@pytest.mark.no_replay
def test_tests_can_be_neither_deleted_nor_moved(shop):
    before = shop.files()
    lines = ["DELETE test_cart.py", "DELETE test_cart.py::test_label", "MOVE test_cart.py -> t.py"]
    replies = [*(f"{line}\n{RIGHT}" for line in lines), RIGHT]
    run = shop.loop(replies, APPLY, CLOSELOOP_NO_PROGRESS_AFTER="5")
    assert (run.status, len(run.requests)) == (0, 4)
    assert shop.files() == before | {"cart.py": CURED}


def test_file_can_be_edited_before_or_after_its_move():
    tree = tree_of({"pkg/old.py": "A = 1\nB = 1\n"})
    edits = (
        Replacement("old.py", "A = 1", "A = 2"),
        Move("old.py", "new.py"),
        Replacement("pkg/new.py", "B = 1", "B = 2"),
    )
    patch = make_patch(Proposal(edits), tree, Redactor(), lambda path: False).patch
    assert [(c.path, c.before, c.after) for c in patch.edited] == [
        ("pkg/new.py", b"A = 1\nB = 1\n", b"A = 2\nB = 2\n")
    ]


def test_class_of_fields_that_is_sent_empty_loses_them_and_a_second_delete_is_no_error():
    source = "class Tags(Model):\n    __root__: list\n\n    class Config:\n        x = 1\n"
    reply = (
        "m.py::Tags\n```python\nclass Tags(Root[list]):\n    pass\n```\nDELETE m.py::Tags.Config"
    )
    assert edited(source, reply) == "class Tags(Root[list]):\n    pass\n"
