"""Children are forks of a server, which must never hand them stale code or state."""

import pytest

from support.shop import RIGHT, wrong

pytestmark = pytest.mark.no_replay


def noting_parents(shop, tmp_path):
    """Have each child note its parent's id, and whether it finds the project loaded."""
    notes = tmp_path / "parents"
    conftest = f"""import os, sys
if "PYTEST_CLOSELOOP_JOB" in os.environ:
    with open({str(notes)!r}, "a") as notes:
        print(os.getppid(), "cart" in sys.modules, file=notes)
"""
    shop.write({"conftest.py": conftest})
    return lambda: [line.split() for line in notes.read_text().splitlines()]


def test_all_runs_share_three_servers_that_hold_none_of_the_project(shop, tmp_path):
    read_notes = noting_parents(shop, tmp_path)
    assert shop.loop([wrong(1), RIGHT], CLOSELOOP_BUILTIN="off", PYTHONHASHSEED="random").fixed
    parents, loaded = zip(*read_notes(), strict=True)
    assert len(parents) > 6 and len(set(parents)) == 3 and set(loaded) == {"False"}


def test_a_process_with_a_thread_is_not_forked(shop, tmp_path):
    read_notes = noting_parents(shop, tmp_path)
    plugin = (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    shop.write({"../site-packages/threaded.py": plugin})
    assert shop.loop([RIGHT], "-p", "threaded", PYTHONPATH=str(tmp_path / "site-packages")).fixed
    assert len({parent for parent, _ in read_notes()}) == 1  # It is the session itself.


def test_a_plugin_that_imports_the_project_sees_each_candidate(shop):
    shop.write({"early.py": "import cart"})
    assert shop.loop([wrong(1), RIGHT], "-p", "early", CLOSELOOP_BUILTIN="off").fixed
