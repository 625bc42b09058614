"""Replay and the search invent inputs and code. Neither reaches anything real."""

import sqlite3
from contextlib import closing

import pytest

from support.harness import replace

STORE = """\
import sqlite3
DB = sqlite3.connect({!r}, isolation_level=None)
DB.execute('pragma synchronous=off')

def remove(id):
    return DB.execute('delete from users where id = ?', (id,)).rowcount == 0
"""
TEST = """\
import store
def test_remove():
    store.DB.execute('insert into users values (101)')
    assert store.remove(101)
"""


@pytest.fixture
def store(project, tmp_path):
    """A project whose test removes the one row that it added. All others must survive."""
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("create table users(id)")
        db.executemany("insert into users values (?)", [(n,) for n in range(1, 101)])
    yield project.write({"store.py": STORE.format(str(path)), "test_store.py": TEST})
    with closing(sqlite3.connect(path)) as db:
        assert [n for (n,) in db.execute("select id from users") if n != 101] == [*range(1, 101)]


def test_replay_skips_a_call_that_uses_an_open_database_and_says_so(store):
    run = store.loop([replace("store.py", "== 0", "> 0")])
    assert run.fixed
    assert "replay skipped where it would reach outside the process: remove" in run.output


def test_search_does_not_start_where_the_failing_test_uses_a_database(store):
    run = store.loop(None)
    assert run.ending == ("unfixed", "exhausted")
    assert "test_store.py::test_remove uses a database" in run.output


@pytest.mark.no_replay
def test_search_may_use_the_copy_and_the_temporary_folder(project):
    code = "def save(path, n):\n    path.write_text(str(n - len(open('unit.txt').read())))\n"
    test = "import m\ndef test_save(tmp_path):\n    m.save(tmp_path / 'a', 40)\n"
    test += "    assert (tmp_path / 'a').read_text() == '43'\n"
    run = project.write({"m.py": code, "unit.txt": "abc", "test_m.py": test}).loop(None)
    assert "n + len" in run.report["fixes"][0]["diff"]


@pytest.mark.no_replay
def test_search_keeps_no_edit_that_leaves_its_group_partly_red(project):
    test = "import m, pytest\n@pytest.mark.parametrize('n, fib', [(2, 1), (10, 55)])\n"
    test += "def test_fib(n, fib): assert m.fib(n) == fib\n"
    run = project.write({"m.py": "def fib(n):\n    return n\n", "test_m.py": test}).loop(None)
    assert (run.ending, run.report["patch"]) == (("unfixed", "exhausted"), None)
