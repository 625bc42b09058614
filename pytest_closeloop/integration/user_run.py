"""Watches the user's own run, then starts the session. It is registered only with a flag."""

import os
import sys
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from ..core.sensitive import in_variables
from ..llm.sdk import Sdk
from ..runs.capture.observer import Observer
from ..runs.capture.recorder import Recorder
from ..runs.results import Run, RunBuilder
from ..settings import Settings, SettingsError, load, with_allowed
from .invocation import beginning_of, invocation_of, locator_of, ran_whole_selection

_RUNS_NO_TESTS = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
_NEED_A_SESSION = ("apply", "review", "report", "markdown")


class UserRun:
    """This plugin traces the user's own tests, and hands their failures to `after_run`."""

    def __init__(self, config: pytest.Config) -> None:
        self._conftest_failed = False
        self._config = config
        self._beginning = beginning_of(config)
        self._env = self._beginning.env
        self._settings = Settings()
        self._sdk: Sdk | None = None
        self._builder = RunBuilder()
        self._interrupted = False
        self._interruption: BaseException | None = None
        self._repaired: pytest.Session | None = None
        _recover(config)
        self._observer = Observer(locator_of(config), trace=True, in_the_copy=False)
        config.add_cleanup(self._observer.stop)
        config.pluginmanager.register(self._observer)
        self._recorder = Recorder(config, self._builder.add)

    @property
    def _is_in_charge(self) -> bool:
        """Say whether this process runs the loop. An xdist worker does not."""
        idle = any(self._config.getoption(name, False) for name in _RUNS_NO_TESTS)
        return not hasattr(self._config, "workerinput") and not idle

    def hold_back(self, error: Exception) -> None:
        """Note that a conftest cannot be imported. Collection usually meets the error again.

        If it does not, the error is printed at the end. That is so if pytest stops at an option
        that the conftest would have added, or never collects its folder.
        """

        def show_unless_reported() -> None:
            phases = (failure.phase for failure in self._builder.build().failures.values())
            if self._is_in_charge and "collect" not in phases:
                print(f"closeloop: a conftest cannot be imported: {error}", file=sys.stderr)

        self._conftest_failed = True
        self._config.add_cleanup(show_unless_reported)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        """Keep a stale usage error from deciding the exit status after a session.

        pytest raises one last of all if a node id lies in a file that could not be collected.
        """
        try:
            return (yield)
        except pytest.UsageError as error:
            is_stale = all(str(line).startswith("found no collectors") for line in error.args)
            if self._repaired is None or not is_stale:
                raise
            return self._repaired.exitstatus

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if not self._is_in_charge:
            return
        config = self._config
        self._settings = settings = self._read_settings()
        config.pluginmanager.register(self._recorder)
        if settings.uses_endpoint(self._env) and not config.option.closeloop_explain:
            self._sdk = Sdk(settings, self._env, config.rootpath)
            config.add_cleanup(self._sdk.close)

    def _read_settings(self) -> Settings:
        config, option = self._config, self._config.option
        flags = {
            key: getattr(option, f"closeloop_{key}")
            for key in ("model", "base_url", "max_iterations")
        }
        try:
            settings = load(config.rootpath, self._env, flags)
            settings = with_allowed(settings, option.closeloop_allow or (), "--closeloop-allow")
            if not option.closeloop_explain:  # That needs neither a key nor the checks.
                settings.check_against(config.rootpath, self._env)
            elif any(getattr(option, f"closeloop_{name}") for name in _NEED_A_SESSION):
                flags_named = ", ".join(f"--closeloop-{name}" for name in _NEED_A_SESSION)
                raise SettingsError(
                    f"--closeloop-explain only prints, so it excludes {flags_named}"
                )
            if option.closeloop_apply and option.closeloop_review:
                raise SettingsError("--closeloop-apply and --closeloop-review exclude each other")
            for path in filter(None, (option.closeloop_report, option.closeloop_markdown)):
                if Path(config.invocation_params.dir, path).is_dir():
                    raise SettingsError(f"the report's path {path} is a folder")
        except SettingsError as error:
            raise pytest.UsageError(f"closeloop: {error}") from None
        return settings

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Note a real Ctrl-C. pytest also calls this for a collection error, `--sw` and `-x`."""
        self._interrupted = excinfo.typename != "Interrupted"
        if excinfo.type is KeyboardInterrupt and self._config.option.closeloop_explain:
            self._interruption = excinfo.value

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._observer.stop()
        yield  # pytest's own summary and reports come first.
        if not self._is_in_charge:
            return
        run = self._builder.build()
        if self._conftest_failed:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if self._interruption:
            from .after_run import explain_interruption

            explain_interruption(self._config, self._interruption, run, self._env)
        if not run.failures or self._interrupted:
            self._report_without_session(tuple(run.failures), session.exitstatus)
            return
        try:
            self._repaired = None if self._config.option.closeloop_explain else session
            self._repair(session, run)
        except KeyboardInterrupt:  # Before the session began, or after it was saved.
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        except Exception as error:  # pytest's own result stands, whatever happens to ours.
            print(f"closeloop: {error!r}", file=sys.stderr)

    def _repair(self, session: pytest.Session, run: Run) -> None:
        """Start copying the project, and load the rest of the package meanwhile."""
        from ..runs.workspace import Workspace

        invocation = invocation_of(self._config, self._beginning, run)
        workspace = Workspace(invocation, self._settings)
        self._config.add_cleanup(workspace.close)

        from ..core.redact import Redactor
        from ..loop.session import Start
        from ..runs.scratch.secrets import code_search
        from .after_run import explain, repair

        # A conftest may have loaded more secrets, or replaced those that pytest started with.
        variables = [*self._env.items(), *os.environ.items()]
        variables += [("KEY", self._sdk.key)] if self._sdk else []
        secrets = [*in_variables(variables), *run.secrets]
        redact = Redactor(secrets, code_search(workspace.copy))
        is_whole = ran_whole_selection(session, run)
        may_apply = self._config.option.closeloop_apply or self._config.option.closeloop_review
        take_over = explain if self._config.option.closeloop_explain else repair
        settings, sdk = self._settings, self._sdk
        start = Start(invocation, settings, run, is_whole, workspace, sdk, redact, may_apply)
        take_over(session, start)

    def _report_without_session(self, failures: tuple[str, ...], status: int) -> None:
        """Write the reports that were asked for, when there was nothing to repair."""
        if self._config.option.closeloop_report or self._config.option.closeloop_markdown:
            from ..core.redact import Redactor
            from ..sessions.result import empty_result
            from .reports import write_reports

            redact = Redactor(in_variables(self._env.items()))
            result = empty_result("green", "success")
            if self._interrupted:
                result = empty_result("unfixed", "cancelled", tuple(map(redact, failures)))
            elif status != pytest.ExitCode.OK:
                message = f"pytest exited with status {status:d}, though no test failed."
                result = replace(empty_result("unfixed", "error"), message=message)
            if problem := write_reports(self._config, result):
                print(problem, file=sys.stderr)


def _recover(config: pytest.Config) -> None:
    """Undo an apply that was killed, before any test imports the half-written files."""
    if not (config.rootpath / ".closeloop" / "intent.json").exists():
        return  # The usual case, which loads nothing.
    from ..sessions import transaction
    from ..sessions.store import SessionError

    try:
        if recovery := transaction.recover(config.rootpath):
            print(f"closeloop: {recovery.message}", file=sys.stderr)
    except (SessionError, OSError) as error:
        raise pytest.UsageError(f"closeloop: {error}") from None
