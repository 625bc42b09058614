"""Many failures at once: one request can cure several causes, and no look-up is lost."""

import pytest

from support.harness import define, replace
from support.shop import APPLY, GIVE_UP

pytestmark = pytest.mark.no_replay


def causes(project, number):
    """Returns the faulty source of each module."""
    sources = {
        f"m{n}.py": f"def grow{n}(x):\n    return x - len('{'x' * n}')\n"
        for n in range(1, number + 1)
    }
    for n, path in enumerate(sources, 1):
        test = f"import m{n}\ndef test_{n}(): assert m{n}.grow{n}(100) == {100 + n}\n"
        project.write({path: sources[path], f"test_{path}": test})
    return sources


def cure(path, sources):
    return define(path, sources[path].replace(" - ", " + "))


def test_one_reply_cures_twelve_causes(project):
    sources = causes(project, 12)

    def fix_what_is_shown(request):
        return "".join(cure(path, sources) for path in sources if sources[path] in request.text)

    run = project.loop([fix_what_is_shown], APPLY)
    assert (run.status, len(run.requests)) == (0, 1)
    assert "12 files change:" in run.output


def test_prompt_does_not_grow_past_the_users_own_size(project):
    causes(project, 12)
    settings = {"CLOSELOOP_CONTEXT_TOKENS": "1400", "CLOSELOOP_MAX_ITERATIONS": "1"}
    [request] = project.loop([GIVE_UP], **settings).requests
    assert len(request.text) < 1400 * 3.7
    assert "Further failures" in request.text


def test_giving_up_ends_one_group_and_a_new_conversation_knows_what_stands(project):
    sources = causes(project, 3)
    run = project.loop([GIVE_UP, cure("m2.py", sources), cure("m3.py", sources)])
    assert run.report["remaining"] == ["test_m1.py::test_1"]
    assert "+    return x + len('xx')" in run.requests[2].text


def test_look_up_beside_a_fix_is_answered_in_the_same_conversation(project):
    sources = causes(project.write({"notes.txt": "the far note"}), 2)
    run = project.loop([cure("m1.py", sources) + "READ notes.txt", cure("m2.py", sources)])
    assert run.fixed
    assert len(run.requests[1].body["messages"]) == 4
    assert "the far note" in run.requests[1].latest


def test_half_finished_rename_is_one_group(project):
    users = [f"user{n}" for n in range(11)]
    for name in users:
        test = f"import {name}\ndef test_it(): assert {name}.rate() == 20\n"
        project.write({f"{name}.py": "from utils import rate\n", f"test_{name}.py": test})
    project.write({"utils.py": "def rate():\n    return 20\n"}).commit()
    project.run("git", "mv", "utils.py", "money.py")
    edits = "".join(replace(f"{name}.py", "from utils", "from money") for name in users)
    run = project.loop([edits], APPLY)
    assert (run.status, len(run.requests)) == (0, 1)
    assert "Renamed: utils.py -> money.py" in run.requests[0].text
    assert "out of date" in run.requests[0].text
    assert "Another failure" not in run.requests[0].text
