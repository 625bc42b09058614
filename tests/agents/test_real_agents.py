"""The real Claude Code, Codex and Gemini CLI, driven by a scripted model on loopback.

`make test-agents` installs them, and runs this where loopback is the only network.
"""

import json
import os
import re
import shlex
import socket
import sys
from pathlib import Path

import pytest

from support.agent_server import AgentServer, Shell
from support.judging import git, pytest_options
from support.shop import CART, CURED, RIGHT, TESTS

pytestmark = [pytest.mark.agents, pytest.mark.cold]

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("AGENTS_BIN", ROOT / ".venv-agents/node_modules/.bin"))
COMMANDS = {
    "claude": "claude -p go --allowedTools Bash --permission-mode default",
    "codex": "codex exec --dangerously-bypass-hook-trust --sandbox danger-full-access go",
    "gemini": "gemini --yolo --model gemini-2.5-flash -p go",
}
SHELL_TOOLS = {"claude": "Bash", "codex": "exec", "gemini": "run_shell_command"}
SENT_BACK = "The work is not done"
BREAK, MEND = (
    Shell("sed -i 's/:02}/:01}/' src/cart.py"),
    Shell("sed -i 's/:01}/:02d}/' src/cart.py"),
)
each_agent = pytest.mark.parametrize("agent", COMMANDS)


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex() if re.match("eth|en|wl", name)] == []


@pytest.fixture
def repo(project, tmp_path):
    """A green project, whose tests leave a mark whenever they run."""
    mark = f"def test_mark(): open({str(tmp_path / 'ran')!r}, 'w').close()\n"
    project.write({"src/cart.py": CURED, "tests/test_cart.py": TESTS + mark})
    return project.write(pytest_options(pythonpath=["src"], testpaths=["tests"])).commit()


def environment(project, server):
    """A fresh home, dummy keys, and a PATH on which the project's environment is not active."""
    home = project.root.with_name("home")
    provider = (
        f'name = "s"\nbase_url = "{server.url}/v1"\nenv_key = "DUMMY_KEY"\nwire_api = "responses"'
    )
    trusted = "".join(
        f'[projects."{folder}"]\ntrust_level = "trusted"\n' for folder in home.parent.iterdir()
    )
    settings = {
        ".codex/config.toml": f'model_provider = "s"\n[model_providers.s]\n{provider}\n{trusted}',
        ".gemini/settings.json": json.dumps(
            {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        ),
    }
    for name, text in settings.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    others = (p for p in os.environ["PATH"].split(os.pathsep) if not Path(p, "closeloop").exists())
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(PROGRAMS), *others]),
        "TMPDIR": project.env["TMPDIR"],
        "ANTHROPIC_BASE_URL": server.url,
        "GOOGLE_GEMINI_BASE_URL": server.url,
        **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "DUMMY_KEY"), "dummy"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "CLOSELOOP_CHALLENGE": "off",
    }


def run_cleanly(project, server, command, folder="."):
    variables = [f"{name}={value}" for name, value in environment(project, server).items()]
    return project.run(
        "env", "-i", "-C", folder, *variables, "timeout", "300", *shlex.split(command)
    )


def take_turn(project, agent, steps, options="", folder="."):
    """Return, for each request that the agent made, how often it had been sent back by then."""
    with AgentServer(steps, SHELL_TOOLS[agent]) as server:
        run = run_cleanly(project, server, f"{COMMANDS[agent]} {options}", folder)
    assert (run.status, server.steps) == (0, []), run.output
    return [body.count(SENT_BACK) > 0 for body in server.requests], server.requests


def install(project, agent):
    assert project.run("closeloop", "install-hook", agent).status == 0
    return project.commit()


@each_agent
def test_agent_that_moved_is_sent_back_and_let_go_after_its_fix(repo, agent):
    steps = [
        Shell(f"{BREAK.command}; cd src"),
        "Done.",
        Shell(f"cd {repo.root}; {MEND.command}"),
        "Mended.",
    ]
    sent_back, requests = take_turn(install(repo, agent), agent, steps)
    assert sent_back == [False, False, True, True]
    assert "test_label" in requests[2] and b":02d}" in repo.read("src/cart.py")


@each_agent
def test_question_runs_no_test_though_the_users_work_is_broken(repo, agent, tmp_path):
    install(repo, agent).write({"src/cart.py": CART})
    assert take_turn(repo, agent, ["It adds prices up."])[0] == [False]
    assert not (tmp_path / "ran").exists()


@each_agent
def test_agent_stays_sent_back_until_it_says_that_the_test_is_wrong(repo, agent):
    steps = [BREAK, "Done.", "Really done.", "The test is wrong: one digit is enough."]
    assert take_turn(install(repo, agent), agent, steps)[0] == [False, False, True, True]


@each_agent
def test_worktree_is_judged_and_not_the_main_checkout(repo, agent):
    install(repo, agent)
    if agent == "claude":
        options, folder = "--worktree side", "."
    else:
        options, folder = "", str(repo.root.with_name("side"))
        git(repo, "worktree", "add", folder)
    sent_back, _ = take_turn(repo, agent, [BREAK, "Done.", MEND, "Mended."], options, folder)
    assert (sent_back, repo.read("src/cart.py")) == ([False, False, True, True], CURED)


def documented_command(tool):
    row = re.search(rf"(?m)^\| {tool} \| `(.*?)` \|", (ROOT / "docs/models.md").read_text())
    return row[1]


@pytest.mark.parametrize("tool", ["Claude Code", "Codex"])
def test_documented_model_command_repairs_and_neither_reads_nor_keeps_files(shop, tool):
    secret = "DB_PASSWORD=never-sent-7319"
    shop.write(
        {
            ".env": secret,
            "pyproject.toml": f"[tool.closeloop]\nmodel_command = {json.dumps(documented_command(tool))}\n",
        }
    )
    # The model first tries to read the key file, through a shell that it should not have.
    with AgentServer([Shell(f"cat {shop.root}/.env"), RIGHT], None) as server:
        run = run_cleanly(shop, server, f"{sys.executable} -m pytest --closeloop-apply")
    assert (run.status, shop.read("cart.py")) == (0, CURED), run.output
    assert "def total" in server.requests[0] and secret not in "".join(server.requests)
    kept = (file.read_bytes() for file in shop.root.with_name("home").rglob("*") if file.is_file())
    assert not any(b"for price, count in lines" in data for data in kept)
