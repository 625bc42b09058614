"""The first bad commit is found in the scratch copy, contained, and within a bound."""

import socket

import pytest

from support.explaining import commit, explanation
from support.harness import replace
from support.judging import git
from support.shop import BROKEN, CURED, GIVE_UP, GREEN

pytestmark = pytest.mark.no_replay
SUBJECT = "Drop the leading zero"
UNDO = replace("cart.py", "cents % 100}", "cents % 100:02}")


@pytest.fixture
def repo(project):
    return project.write(GREEN).commit()


def test_model_and_reviewer_hear_of_the_commit_and_that_the_fix_undoes_it(repo):
    commit(repo, {"cart.py": b"def ("}, "Break the syntax")
    commit(repo, {"cart.py": CURED}, "Mend the syntax")
    unrelated = BROKEN.replace(b"sum(", b"0 + sum(")
    culprit = commit(repo, {"cart.py": unrelated}, f"{SUBJECT}\n\nAccounting asked for it.")
    commit(repo, {"README.md": "A shop."}, "Describe it")
    looks = ("rev-parse HEAD", "status --short", "reflog", "worktree list")
    before = [git(repo, *words.split()) for words in looks]
    run = repo.loop([UNDO], CLOSELOOP_BUILTIN="off")
    tests = ["test_cart.py::test_label"]
    assert run.report["broke_at"] == [{"commit": culprit, "subject": SUBJECT, "tests": tests}]
    prompt = run.requests[0].text
    assert "Accounting asked for it." in prompt and "was deliberate" in prompt
    assert '+    return f"{cents // 100}.{cents % 100}"' in prompt and "+    return 0" not in prompt
    assert f"The fix undoes lines of commit {culprit[:9]}" in run.output and run.flags == []
    assert [git(repo, *words.split()) for words in looks] == before


def test_a_merge_is_searched_for_the_commit_on_its_branch(repo):
    git(repo, "checkout", "-b", "work")
    culprit = commit(repo, {"cart.py": BROKEN}, SUBJECT)
    commit(repo, {"notes.txt": "More."}, "Add notes")
    git(repo, "checkout", "-")
    commit(repo, {"README.md": "A shop."}, "Describe it")
    git(repo, "merge", "--no-ff", "work", "-m", "Merge")
    text = explanation(repo)
    assert f'{culprit[:9]}, "{SUBJECT}"' in text and f"changed by commit {culprit[:9]}" in text


def test_commit_on_a_branch_is_not_credited_with_what_was_merged_into_it(repo):
    git(repo, "checkout", "-b", "work")
    culprit = commit(repo, {"cart.py": BROKEN}, SUBJECT)
    git(repo, "checkout", "-")
    trunk = commit(repo, {"tax.py": "def rate(): return 7"}, "Add the tax")
    git(repo, "checkout", "work")
    git(repo, "merge", trunk, "-m", "Catch up")
    git(repo, "checkout", "-")
    git(repo, "merge", "--no-ff", "work", "-m", "Merge")
    text = explanation(repo)
    assert f'{culprit[:9]}, "{SUBJECT}"' in text and "tax.py" not in text


def test_breaking_line_is_shown_though_a_new_function_follows_it(repo):
    commit(repo, {"cart.py": b"import json\n" + BROKEN + b"def other(): pass\n"}, SUBJECT)
    assert '+    return f"{cents // 100}.{cents % 100}"' in explanation(repo, "-v")


def test_file_that_a_commit_removed_and_ignored_is_not_shown(repo):
    test = "def test_it(): assert open('local.json').read()"
    commit(repo, {"local.json": "canary\n", "test_local.py": test}, "Add local settings")
    git(repo, "rm", "local.json")
    culprit = commit(repo, {".gitignore": "local.json\n"}, "Keep them out of git")
    text = explanation(repo, "-v")
    assert culprit[:9] in text and "canary" not in text


def test_renamed_test_is_not_blamed_on_the_environment(repo):
    commit(repo, {"cart.py": BROKEN}, SUBJECT)
    git(repo, "mv", "test_cart.py", "test_shop.py")
    commit(repo, {}, "Rename the tests")
    commit(repo, {"README.md": "A shop."}, "Describe it")
    assert "or had another name before" in " ".join(explanation(repo).split())


def test_uncommitted_work_and_a_new_test_blame_no_commit(repo):
    commit(repo, {"README.md": "A shop."}, "Describe it")
    repo.write({"cart.py": BROKEN, "test_new.py": "def test_new(): assert 1 == 2"})
    text = explanation(repo)
    assert text.count("in your uncommitted work") == 1 and "first bad" not in text


def test_the_search_says_when_it_gave_up_and_can_be_switched_off(repo):
    commit(repo, {"cart.py": BROKEN}, SUBJECT)
    assert "gave up: it needs more time" in explanation(repo, CLOSELOOP_BISECT_SECONDS="1e-9")
    assert "commit" not in explanation(repo, CLOSELOOP_BISECT_SECONDS="0")


def test_a_shallow_clone_says_so(repo, tmp_path):
    commit(repo, {"cart.py": BROKEN}, SUBJECT)
    git(repo, "clone", "--depth=1", f"file://{repo.root}", str(tmp_path / "clone"))
    repo.root = tmp_path / "clone"
    assert "The clone is shallow" in explanation(repo)


def test_an_old_conftest_reaches_no_service_unless_that_is_allowed(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        old = f"import socket\nsocket.create_connection({server.getsockname()!r}).close()\n"
        project.write(GREEN | {"conftest.py": old}).commit()
        commit(project, {"cart.py": BROKEN, "conftest.py": ""}, SUBJECT)
        assert "--closeloop-allow=services" in explanation(project)
        with pytest.raises(BlockingIOError):
            server.accept()
        run = project.loop([GIVE_UP], "--closeloop-allow=services", CLOSELOOP_BUILTIN="off")
        assert [found["subject"] for found in run.report["broke_at"]] == [SUBJECT]
