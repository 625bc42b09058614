"""Every example runs, and shows what it is there to show."""

import shutil
import sys
from pathlib import Path

import pytest

from support.harness import define, replace
from support.standin import StandIn

pytestmark = pytest.mark.no_replay

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "conftest_examples"


def area(body):
    return define("area.py::rectangle", f"def rectangle(width, height):\n    {body}")


RIGHT, WRONG = area("return width * height"), area("return width - height")
# A first reply that the example refuses, and what the model then hears.
REFUSALS = {
    "checks": (area("print(width)\n    return width * height"), "remove the call to print"),
    "hook_guard": (area("return height * width  # TODO"), "Leave no TODO."),
    "hook_validate": (area("return width * height" + " * 1" * 12), "60 characters"),
    "hook_approve": (RIGHT + replace("more.py", "", "X = 1"), "did not allow"),
}


@pytest.fixture
def example(project):
    def copy(name):
        shutil.copytree(
            EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
        )
        return project

    return copy


def test_every_example_is_tested_and_listed():
    for folder in (path for path in EXAMPLES.iterdir() if path.is_dir()):
        assert f'"{folder.name}"' in Path(__file__).read_text()
        assert f"`{folder.name}`" in (EXAMPLES / "README.md").read_text()


@pytest.mark.parametrize("name", REFUSALS)
def test_example_refuses_a_candidate(example, name):
    reply, reason = REFUSALS[name]
    run = example(name).loop([reply, RIGHT])
    assert (run.fixed, run.report["iterations"]) == (True, 2)
    assert reason in run.requests[1].text


def test_caps(example):
    run = example("caps").loop([f"FIND {word}" for word in "abcdefg"])
    assert (run.report["stop"], len(run.requests)) == ("max_iterations", 4)


def test_local_model(example):
    with StandIn([RIGHT]) as server:
        assert example("local_model").loop(None, CLOSELOOP_BASE_URL=server.url).fixed
    assert server.requests[0].body["model"] == "qwen2.5-coder:7b"


def test_escalation(example):
    steps = [lambda request: RIGHT if request.body["model"] == "gpt-6.2-sol" else WRONG]
    run = example("escalation").loop(steps, CLOSELOOP_MODEL="")
    assert (run.fixed, run.report["models"]) == (True, ["gpt-6-luna", "gpt-6.2-sol"])
    assert run.report["cost_usd"] > 0


def test_model_hook_and_its_conftest_without_the_plugin(example):
    project = example("hook_model")
    assert project.loop(None).report["models"] == ["Scripted"]
    assert "1 failed" in project.pytest(PYTEST_PLUGINS="").output


def test_context_hook(example):
    assert "whole millimetres" in example("hook_context").loop(["GIVE UP: no"]).requests[0].text


def test_event_hook(example):
    output = example("hook_event").loop(["Hm."]).output
    assert "notify: test_area.py::test_rectangle needs a person" in output
    assert "notify: unfixed" in output


def test_marker(example):
    run = example("marker").loop([RIGHT], "--strict-markers")
    assert (run.report["outcome"], len(run.requests)) == ("partial", 1)
    assert "product of the sides" in run.requests[0].text
    assert "circle" not in run.requests[0].text


def test_verify(example):
    run = example("verify").run("closeloop", "verify", "--patch", "trick.patch")
    assert (run.status, "still fails as it was written" in run.output) == (1, True)


def test_upgrade(example):
    project = example("upgrade")
    run = project.loop(None, "--closeloop-apply")
    assert (run.status, run.report["iterations"], len(run.report["fixes"])) == (0, 3, 1), run.output
    assert b"from collections.abc import Mapping" in project.read("shop/settings.py")
    assert "+from collections.abc" in run.report["fixes"][0]["diff"]
    assert b"inspect.getfullargspec" in project.read("shop/plugins.py")


def test_challenge(example):
    run = example("challenge").loop(None, CLOSELOOP_CHALLENGE="")
    assert (run.fixed, run.flags, run.report["iterations"]) == (True, [], 3), run.output
    assert "year % 400" in run.report["fixes"][0]["diff"]


def test_hooks_that_raise_are_named_and_lose_nothing(example):
    names = ("model", "context", "guard", "validate", "event")
    hooks = "".join(f"def pytest_closeloop_{name}(): 1 / 0\n" for name in names)
    run = example("caps").write({"conftest.py": hooks}).loop([RIGHT], "--closeloop-apply")
    assert (run.fixed, run.report["applied"]) == (True, False)
    assert all(f"pytest_closeloop_{name} in conftest.py raised" in run.output for name in names)


@pytest.mark.parametrize(
    "slip",
    [
        ("", ""),
        pytest.param(("amount + shipping", "amount - shipping"), marks=pytest.mark.compatibility),
    ],
)
def test_demo_ends_green_however_the_example_is_broken(example, slip):
    project = example("first_repair")
    project.write({"shop.py": project.read("shop.py").decode().replace(*slip)})
    run = project.run(sys.executable, str(ROOT / "scripts/demo.py"), ".")
    assert run.status == 0, run.output
    assert "built-in fixer" in run.output
    assert "4 passed" in run.output
