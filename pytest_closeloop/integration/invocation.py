"""Reads from pytest's configuration how the user ran it."""

import inspect
import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pytest

from ..core.repository import top_of
from ..records import Invocation
from ..runs.capture.modules import loaded_files
from ..runs.capture.tracer import Locator
from ..runs.results import Run


def locator_of(config: pytest.Config) -> Locator:
    """Return the Locator that maps this run's file names to paths in the project."""
    return Locator(config.rootpath, top_of(config.rootpath))


def beginning_of(config: pytest.Config) -> Invocation:
    """Return the part of the invocation that must be read before a conftest can change it."""
    cwd, locate = config.invocation_params.dir, locator_of(config)
    return Invocation(
        root=config.rootpath,
        cwd=cwd,
        args=tuple(map(str, config.invocation_params.args)),
        env=dict(os.environ),
        ini=config.inipath,
        cwd_importable=not {"", str(cwd)}.isdisjoint(sys.path),
        plugins_import_project=any(locate(file) for _, file in loaded_files()),
        started=time.time(),
    )


def invocation_of(config: pytest.Config, beginning: Invocation, run: Run) -> Invocation:
    """Return the whole invocation, by adding what is known once the user's run has ended."""
    seed = config.getoption("randomly_seed", None)
    return replace(
        beginning,
        command=_without_our_flags(beginning.args),
        python_files=tuple(config.getini("python_files")),
        testpaths=tuple(config.getini("testpaths")),
        plugin_files=tuple(_plugin_files(config)),
        has_cache=config.pluginmanager.has_plugin("cacheprovider"),
        named_paths=tuple(_named_paths(config)),
        has_keyword=bool(config.option.keyword),
        has_coverage_gate=_has_coverage_gate(config),
        takes_a_short_cut=_takes_a_short_cut(config),
        random_seed=seed if isinstance(seed, int) else None,
        seconds=time.time() - beginning.started,
        used_outside=run.used_outside,
        hint=" ".join(config.option.closeloop_hint or ()).strip(),
    )


def ran_whole_selection(session: pytest.Session, run: Run) -> bool:
    """Say whether the run was complete: not stopped early, and with no file left uncollected.

    A run with `--lf` or `--sw` never counts as complete.
    """
    cut_short = session.shouldfail or session.shouldstop or _takes_a_short_cut(session.config)
    return not cut_short and all(failure.phase != "collect" for failure in run.failures.values())


def _takes_a_short_cut(config: pytest.Config) -> bool:
    return any(config.getoption(name, False) for name in ("lf", "stepwise"))


def _has_coverage_gate(config: pytest.Config) -> bool:
    """Say whether pytest-cov fails the run below some percentage.

    Its own options are read, because they also hold a limit that came from coverage's settings.
    """
    options = getattr(config.pluginmanager.get_plugin("_cov"), "options", None)
    return bool(getattr(options, "cov_fail_under", None))


def _plugin_files(config: pytest.Config) -> Iterator[str]:
    """Yield the paths of the project's own plugins. One shipped under an entry point is source."""
    manager, locate = config.pluginmanager, locator_of(config)
    shipped = [plugin for plugin, _ in manager.list_plugin_distinfo()]
    for plugin in manager.get_plugins():
        if inspect.ismodule(plugin) and plugin not in shipped:
            yield locate(getattr(plugin, "__file__", None) or "<none>")


def _named_paths(config: pytest.Config) -> Iterator[str]:
    """Yield the command line's paths and node ids, as they start at the root."""
    for argument in config.args if config.args_source is pytest.Config.ArgsSource.ARGS else ():
        path = os.path.abspath(config.invocation_params.dir / argument)
        yield os.path.relpath(path, config.rootpath).replace(os.sep, "/")


def _without_our_flags(args: Sequence[str]) -> str:
    """Return the user's pytest command without the `--closeloop` flags and their values."""
    takes_a_value = ("model", "base-url", "max-iterations", "report", "markdown", "allow", "hint")
    kept = [
        argument
        for before, argument in zip(("", *args), args, strict=False)
        if not argument.startswith("--closeloop")
        and before not in [f"--closeloop-{name}" for name in takes_a_value]
    ]
    return shlex.join(["pytest", *kept])
