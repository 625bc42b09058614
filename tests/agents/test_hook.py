"""The hook judges what an agent did in its turn. These tests send the agents' events themselves."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from support.judging import git, pytest_options
from support.shop import BROKEN, CART, CURED, GREEN, TESTS

pytestmark = pytest.mark.no_replay

WEAKENED = {"test_cart.py": TESTS.replace("850", "350")}


def send(project, name, *args, folder=".", **fields):
    event = {"session_id": "one", "cwd": str(project.root / folder), "hook_event_name": name}
    command = [project.warm_python or project.python, "-m", "pytest_closeloop", "verify", "--hook"]
    given = json.dumps(event | fields).encode()
    done = subprocess.run(
        [*command, *args],
        cwd=event["cwd"],
        env=project.environment(),
        input=given,
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)


def prompt(project, **fields):
    assert send(project, "UserPromptSubmit", **{"prompt": "Go on."} | fields) == {}
    return project


def stop(project, *args, again=False, **fields):
    return send(project, "Stop", *args, stop_hook_active=again, **fields)


def test_only_the_turn_is_judged_and_nothing_of_the_users_is_written(project, tmp_path):
    def seen():
        return (
            project.files(),
            sorted(map(str, (project.root / ".git").rglob("*"))),
            project.read(".git/index"),
        )

    mark = tmp_path / "ran"
    project.write(
        GREEN | {"gone.txt": "", "test_mark.py": f"def test_it(): open({str(mark)!r}, 'w')"}
    ).commit()
    project.write({"cart.py": BROKEN, "run.sh": "", ".env": "DB_PASSWORD=never-saved-7319"})
    (project.root / "gone.txt").unlink()
    (project.root / "link").symlink_to("run.sh")
    before = seen()
    assert (stop(prompt(project)), mark.exists(), seen()) == ({}, False, before)
    [note] = tmp_path.glob("tmp/closeloop_hooks_*/*")
    assert json.loads(note.read_text())["turn"]["unsaved"] == [".env"]

    project.write({"cart.py": BROKEN.replace(b"price * count", b"price")}).commit()
    reason = stop(project, folder="..")["reason"]
    assert "breaks test_cart.py::test_counts." in reason and "likeliest in cart.py::total" in reason
    assert "failing already, and do not count against it: test_cart.py::test_label" in reason
    assert "restore" not in reason.lower()


def test_users_uncommitted_test_is_protected_and_an_objection_reaches_the_user(project):
    test = "import cart\ndef test_debt(): assert cart.label(-50) {}"
    prompt(project.write(GREEN).commit().write({"test_debt.py": test.format("== '-0.50'")}))
    project.write(
        {"test_debt.py": test.format("!= ''"), ".gitignore": "test_debt.py\n__pycache__/\n"}
    )
    objection = {"last_assistant_message": "Hm.\n**The test is wrong:** debts have no label."}
    blocked = stop(project, **objection)
    assert blocked["decision"] == "block"
    assert send(project, "BeforeAgent", prompt=blocked["reason"]) == {}  # This begins no turn.
    message = stop(project, again=True, **objection)["systemMessage"]
    assert "debts have no label" in message and "--accept test_debt.py::test_debt" in message


@pytest.mark.soundness
def test_stop_hook_alone_keeps_the_first_commit_and_counts_each_turn_anew(shop):
    git(shop.commit(), "branch", "other")
    shop.write({"notes.txt": ""}).commit().env["CLOSELOOP_NO_PROGRESS_AFTER"] = "1"
    assert stop(shop.write(WEAKENED), permission_mode="plan") == {}
    shop.commit()
    answers = [stop(shop, again=again) for again in (True, True, False)]
    assert [answer.get("decision") for answer in answers] == ["block", None, "block"]
    assert "may be the user's own" in answers[0]["reason"]
    git(shop, "checkout", "other")
    assert stop(shop) == {}


@pytest.mark.soundness
def test_worktree_that_the_agent_made_is_judged(project):
    prompt(project.write(GREEN).commit())
    git(project, "worktree", "add", "../side")
    assert stop(project.write({"../side/cart.py": BROKEN}), folder="../side")["decision"] == "block"


@pytest.mark.soundness
def test_project_below_the_top_with_required_tests(project):
    options = pytest_options(pythonpath=["."])["pyproject.toml"]
    project.write(
        {f"api/{name}": text for name, text in (GREEN | {"pyproject.toml": options}).items()}
    )
    prompt(project.commit().write({"api/cart.py": CART}), folder="api")
    project.write({"api/cart.py": CURED, "api/fees.py": "def fee(n):\n    return n\n"})
    assert "fees.py:2: no test runs it" in stop(project, "--require-tests")["reason"]


@pytest.mark.limits
def test_hook_ends_before_the_agents_time_out_and_does_not_remember_that(project):
    hook = {"type": "command", "command": "closeloop verify --hook", "timeout": 4}
    settings = json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    slow = "import time\ndef test_slow(): time.sleep(600)"
    prompt(
        project.write(GREEN | {".claude/settings.json": settings, "test_slow.py": slow}).commit()
    )
    project.write({"cart.py": BROKEN})
    for _ in range(2):
        assert "four fifths of the hook's own timeout" in stop(project)["systemMessage"]


def test_old_notes_are_removed_and_no_repository_is_no_verdict(shop, tmp_path):
    prompt(shop, session_id="old")
    [old] = tmp_path.glob("tmp/closeloop_hooks_*/*")
    os.utime(old, (0, time.time() - 8 * 24 * 3600))
    assert "no git repository" in stop(prompt(shop))["systemMessage"]
    assert not old.exists()


@pytest.mark.parametrize("given", [b"Stop", b"[]"])
def test_input_that_is_no_event_is_named(shop, given):
    command = [shop.python, "-m", "pytest_closeloop", "verify", "--hook"]
    answer = subprocess.check_output(command, cwd=shop.root, env=shop.environment(), input=given)
    assert "not an agent's event" in json.loads(answer)["systemMessage"]


def install(project, *words):
    return project.run(project.warm_python, "-m", "pytest_closeloop", "install-hook", *words)


def test_installing_leaves_a_command_that_does_more_than_start_us(shop):
    own = {"type": "command", "command": "cd api && DB=test uv run closeloop verify --hook"}
    shop.commit().write({".codex/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [own]}]}})})
    assert install(shop, "codex").status == 0
    assert json.loads(shop.read(".codex/hooks.json"))["hooks"]["Stop"] == [{"hooks": [own]}]


def test_installing_keeps_all_else_and_upgrades_a_released_hook(shop):
    released = {
        "type": "command",
        "command": "closeloop verify --hook --require-tests",
        "timeout": 900,
    }
    mine = {"type": "command", "command": "say déjà"}
    settings = {"model": "m", "hooks": {"Stop": [{"hooks": [mine, released]}]}}
    text = json.dumps(settings, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    shop.commit().write({".codex/hooks.json": f"\ufeff{text}"})
    assert "trust" in install(shop, "codex").output
    assert "already has both" in install(shop, "codex").output
    hooks = json.loads(shop.read(".codex/hooks.json"))["hooks"]
    [ours] = hooks["UserPromptSubmit"][0]["hooks"]
    assert hooks["Stop"] == [
        {"hooks": [mine, released | {"command": f"{ours['command']} --require-tests"}]}
    ]
    inactive = {"PATH": os.defpath, "TMPDIR": shop.env["TMPDIR"]}
    event = json.dumps({"hook_event_name": "UserPromptSubmit"})
    done = subprocess.run(
        ours["command"],
        shell=True,
        cwd=shop.root,
        env=inactive,
        input=event,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "{}\n"
    install(shop, "codex", "--remove")
    settings["hooks"]["Stop"][0]["hooks"].pop()
    assert (
        shop.read(".codex/hooks.json").decode()
        == json.dumps(settings, indent="\t", ensure_ascii=False).replace("\n", "\r\n") + "\r\n"
    )


@pytest.mark.parametrize(
    "text", ['{"hooks": ', "[]", '{"hooks": {"AfterAgent": 3}}', '{"a": 1, "a": 2}']
)
def test_settings_that_cannot_be_read_are_left_alone(shop, text):
    run = install(shop.write({".gemini/settings.json": text}), "gemini")
    assert (run.status, "settings.json" in run.output) == (4, True)
    assert Path(shop.root, ".gemini/settings.json").read_text() == text
