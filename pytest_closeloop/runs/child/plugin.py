"""This is a child's pytest plugin. It narrows the run, reports, and spares the user's files.

PYTEST_DONT_REWRITE
"""

import faulthandler
import gc
import glob
import os
import signal
import sys
from collections.abc import Generator, Sized
from functools import cache
from os import write as write_to
from pathlib import Path

import pytest

from ...core.ids import file_of
from ...core.no_rewriting import import_ours_plainly
from ..capture.observer import Observer
from ..capture.recorder import Recorder
from ..capture.tracer import Locator
from ..protocol import Alive, ChildMessage, Ended, WorkersStarted, encoded
from .imports import report_imports
from .narrow import ExistingArguments, Narrow
from .waiting import wait_for_job
from .watch import Watch

# These options cut a run short, prompt or write reports. Each is set only where it exists.
_OVERRIDES: dict[str, object] = {
    "continue_on_collection_errors": True,
    "tbstyle": "native",
    "no_summary": True,
    "no_header": True,  # Looking up the versions for it takes a fifth of a short run.
    "cov_source": [],
    **dict.fromkeys(
        ("lf", "stepwise", "stepwise_skip", "stepwise_reset", "usepdb", "trace"), False
    ),
    **dict.fromkeys(("looponfail", "json_report", "testmon", "update_snapshots"), False),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "pastebin", "debug"), None),
    **dict.fromkeys(("allure_report_dir", "benchmark_save", "benchmark_autosave"), None),
    "log_file": os.devnull,
}


@cache
def _open(name: str) -> int:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
    return os.open(os.path.join(wait_for_job().folder, name), flags)


def _send(message: ChildMessage) -> None:
    write_to(_open("messages"), encoded(message))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Wait for the job, and register the plugins that it needs before any conftest loads."""
    job, register = wait_for_job(), early_config.pluginmanager.register
    _send(Alive())
    if job.hides_cwd and os.getcwd() in sys.path:
        sys.path.remove(os.getcwd())
    early_config.add_cleanup(import_ours_plainly())
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR2, _open("stack"))
    if job.measures_coverage:  # None of the user's coverage reports is written.
        early_config.known_args_namespace.cov_report = {"": None}
        os.environ["COVERAGE_FILE"] = os.path.join(job.folder, "coverage")
    else:
        early_config.known_args_namespace.cov_source = []
    observer = Observer(Locator(job.root, job.top), trace=job.trace)
    early_config.add_cleanup(observer.stop)
    register(observer)
    if job.imports or job.patched:
        early_config.add_cleanup(lambda: report_imports(job, _send))
    if job.tests is not None or job.without:
        register(Narrow(job, _send))
    if job.checks_reach:
        from .reach import Reach

        register(Reach(job, _send))
    if job.lines:
        from .lines import LineWatch

        register(LineWatch(job, _send))
    if job.watching:
        register(Watch(job, job.watching, _send))
    if job.watching and job.watching.samples_calls:
        from .altered_calls import CallCollector

        register(CallCollector(job, job.watching, _send))
    if job.recording:
        from .calls import CallRecorder

        register(CallRecorder(job, job.recording, _send))
    if job.comparing:
        from .trials import TrialRunner

        register(TrialRunner(job, job.comparing, _send))
    if job.screening:
        from .screen import Screener

        register(Screener(job, job.screening, _send))
    if job.challenging:
        from .challenge import ChallengeRunner

        register(ChallengeRunner(job, job.challenging, _send))
    try:
        yield
    except Exception as error:
        if type(error).__name__ != "ConftestImportFailure":
            raise
        if job.tests is None:
            register(_BrokenConftest(error))


class _BrokenConftest:
    """This plugin ends a whole run with a conftest's error, unless collection has reported it.

    pytest begins by loading the conftest of each `test*` folder, even one that it then ignores.
    """

    def __init__(self, error: Exception) -> None:
        self._error = error

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not session.testsfailed:
            raise pytest.UsageError(f"A conftest cannot be imported: {self._error}")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Override the user's options that would cut the run short or write to their files."""
    job, options = wait_for_job(), vars(config.option)
    overrides = _OVERRIDES | {"randomly_seed": job.random_seed, "maxfail": job.most_failures}
    if not hasattr(config, "workerinput"):
        overrides["basetemp"] = os.path.join(job.folder, "tmp")
        if not job.parallel:
            overrides |= {"numprocesses": 0, "dist": "no", "tx": [], "distload": False}
        config.pluginmanager.register(Recorder(config, _send))
    if job.measures_coverage:
        del overrides["cov_source"]
    if isinstance(options.get("randomly_seed"), int):  # The tests may need the user's own seed.
        del overrides["randomly_seed"]
    if "reuse_db" in options:
        from .django_support import DjangoSupport

        config.pluginmanager.register(DjangoSupport(job, config, _send))
    if job.scope == "suite":
        overrides["keyword"] = ""
        config.args = _whole_suite(config, job.root)
    if job.may_name_new_tests and job.scope != "as typed" and not options.get("pyargs"):
        config.pluginmanager.register(ExistingArguments(config))
    options.update({name: value for name, value in overrides.items() if name in options})
    status = yield
    gc.freeze()  # This spares the collector's passes over every object at exit.
    return status


def _whole_suite(config: pytest.Config, root: str) -> list[str]:
    """Return `testpaths`, and whatever the command line names outside them."""
    patterns = [os.path.join(glob.escape(root), path) for path in config.getini("testpaths")]
    suite = [path for p in patterns for path in sorted(glob.glob(p, recursive=True))] or [root]
    named = {arg: Path(os.path.abspath(file_of(arg))) for arg in config.args}
    return suite + [arg for arg in named if not any(map(named[arg].is_relative_to, suite))]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs: Sized) -> None:
    _send(WorkersStarted(len(specs)))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> Generator[None]:
    """Send `Ended`, unless the session was stopped or refused, or this is an xdist worker."""
    yield
    job, code = wait_for_job(), pytest.ExitCode
    cut_short = 0 < job.most_failures <= session.testsfailed
    stopped = exitstatus in (code.INTERRUPTED, code.INTERNAL_ERROR) and not cut_short
    refused = exitstatus == code.USAGE_ERROR and not session.testsfailed
    if not (stopped or refused or hasattr(session.config, "workerinput")):
        _send(Ended(cut_short))
