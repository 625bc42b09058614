"""Adds our options and hooks to pytest. Without a flag, nothing else is imported or done."""

import os
from collections.abc import Generator
from typing import Any

import pytest

from . import hookspecs

_NAME = "closeloop-user-run"
_IN_A_CHILD = "PYTEST_CLOSELOOP_JOB"  # A child gets the user's flags, but must start no session.


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("closeloop", "repair failing tests in a scratch copy").addoption
    add("--closeloop", action="store_true", help="If tests fail, look for a patch and verify it.")
    add(
        "--closeloop-apply", action="store_true", help="Also write the patch, unless it has a flag."
    )
    add("--closeloop-review", action="store_true", help="Also step through the fixes afterwards.")
    add("--closeloop-explain", action="store_true", help="Only say where the faults probably are.")
    add("--closeloop-report", metavar="PATH", help="Also write the result as JSON. Use with '='.")
    add("--closeloop-markdown", metavar="PATH", help="Also write a Markdown report. Use with '='.")
    add("--closeloop-hint", metavar="TEXT", action="append", help="Tell the model what you know.")
    add("--closeloop-model", metavar="NAME", help="Override the setting model.")
    add("--closeloop-base-url", metavar="URL", help="Override the setting base_url.")
    add(
        "--closeloop-allow",
        metavar="KIND[,KIND]",
        action="append",
        help="Add to the setting allow.",
    )
    add("--closeloop-max-iterations", metavar="N", help="Override the setting max_iterations.")


def _register_user_run(config: pytest.Config, options: Any) -> Any:
    """Register the `UserRun` that watches this run, once, and return it.

    Return None if no flag asks for it, or if this process is a child.
    """
    modes = ("closeloop", "closeloop_apply", "closeloop_review", "closeloop_explain")
    wanted = any(getattr(options, mode) for mode in modes)
    if wanted and _IN_A_CHILD not in os.environ and not config.pluginmanager.has_plugin(_NAME):
        from .core.no_rewriting import import_ours_plainly

        config.add_cleanup(import_ours_plainly())

        from .integration.user_run import UserRun

        config.pluginmanager.register(UserRun(config), _NAME)
    return config.pluginmanager.get_plugin(_NAME)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Start watching before any conftest imports project code or changes the environment.

    A conftest that cannot be imported would end pytest here. That error is held back, so that it
    can be repaired like any other failure.
    """
    user_run = _register_user_run(early_config, early_config.known_args_namespace)
    try:
        yield
    except Exception as error:
        if user_run is None or type(error).__name__ != "ConftestImportFailure":
            raise
        user_run.hold_back(error)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "closeloop(hint=None, skip=False): give the model a hint, or keep this test out of repair",
    )
    _register_user_run(config, config.option)
