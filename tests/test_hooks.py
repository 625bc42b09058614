"""Hooks are called as pluggy has them, and one that raises harms no other."""

from types import SimpleNamespace

import pytest

from pytest_closeloop import hookspecs
from pytest_closeloop.events import Noted
from pytest_closeloop.integration.hooks import Hooks
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Finding
from pytest_closeloop.settings import Settings

PATCH = Patch((FileChange("m.py", b"a\n", b"b\n"),))
REFUSAL = Finding("mine", "m.py", 1, "No.", reject=True)


def hooks_with(name, *functions):
    """The last function is called first. Also returns the notes."""
    manager, notes = pytest.PytestPluginManager(), []
    manager.add_hookspecs(hookspecs)
    for function in functions:
        plugin = type("Plugin", (), {f"pytest_closeloop_{name}": staticmethod(function)})
        manager.register(plugin, function.__name__)
    config = SimpleNamespace(hook=manager.hook, pluginmanager=manager, rootpath="/project")
    hooks = Hooks(config, Settings(), lambda *_: True, lambda e: notes.append(e.message))
    return hooks, notes


def broken():
    raise ValueError("oops")


@pytest.hookimpl(wrapper=True)
def passes_on():
    return (yield)


@pytest.hookimpl(wrapper=True)
def says_no():
    yield
    return False


@pytest.hookimpl(hookwrapper=True)
def says_no_the_old_way():
    (yield).force_result([False])


@pytest.mark.parametrize(
    ("functions", "approved"),
    [
        ([says_no], False),
        ([lambda: True, says_no_the_old_way], False),
        ([lambda: False, passes_on], False),
        ([lambda: None, passes_on], True),
        ([lambda: True, broken], False),
    ],
)
def test_approval(functions, approved):
    assert hooks_with("approve", *functions)[0].approve(PATCH) is approved


def test_wrapper_may_change_what_the_model_reads():
    @pytest.hookimpl(wrapper=True)
    def shouts():
        return [text.upper() for text in (yield)]

    assert hooks_with("context", lambda: "whole cents", shouts)[0].context([]) == "WHOLE CENTS"


@pytest.mark.parametrize("order", [1, -1])
def test_refusal_counts_beside_a_hook_that_raises(order):
    def refuses():
        yield REFUSAL

    hooks, notes = hooks_with("guard", *[refuses, broken][::order], passes_on)
    assert [finding.rule for finding in hooks.guard(PATCH)] == ["mine", "hook"]
    assert notes == ["The hook pytest_closeloop_guard in broken raised ValueError('oops')."]


def test_each_listener_hears_an_event_once_though_another_raises():
    heard = []

    def early():
        heard.append("early")

    def late():
        heard.append("late")

    hooks_with("event", late, broken, early)[0].hear(Noted(""))
    assert heard == ["early", "late"]
