"""Takes over once the user's run has failed: it starts a session, and then acts on its result."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic

import pytest

from ..core.diagnosis import Diagnosis
from ..core.redact import Redactor
from ..core.sensitive import in_variables
from ..core.text import some
from ..loop.announcer import Announcer
from ..loop.explaining import diagnose
from ..loop.session import End, Start, run_session
from ..patches import Patch
from ..records import Finding, Halt, Invocation
from ..runs.capture.failures import frames_of
from ..runs.capture.summaries import Summaries
from ..runs.results import Run
from ..runs.scratch.inventory import Ignores
from ..runs.scratch.secrets import in_env_files
from ..runs.scratch.snapshot import Snapshot
from ..sessions import apply
from ..sessions.result import SessionResult
from ..sessions.store import Session, SessionError
from ..ui import review
from ..ui.explanation import show_diagnosis, show_interruption
from ..ui.live import LiveDisplay
from ..ui.summary import show_summary
from ..ui.terminal import Terminal, wants_colour, why_nobody_can_answer
from ..verify.candidate import FLAKY, UNCONFIRMED
from .hooks import Hooks
from .invocation import locator_of
from .reports import write_reports


def repair(session: pytest.Session, start: Start) -> None:
    """Run a session and show it. Then apply, review and report as asked, and set the status."""
    config, invocation = session.config, start.invocation
    _release_input(config)
    with warnings.catch_warnings(action="ignore"):
        terminal, verbosity = _terminal(config), _verbosity(config)
        end = _run_with_display(config, start, terminal, verbosity)
        result, saved, green_on = end.result, end.saved, end.green_on
        if saved and config.option.closeloop_apply and result.fixes:
            result = _apply_unasked(saved, result)
        show_summary(terminal, result, verbosity)
        if saved and config.option.closeloop_review and result.fixes and result.stop != "cancelled":
            result = _review(terminal, saved, invocation)
        is_green = saved and green_on and _is_green(terminal, result, saved, green_on)
        if problem := write_reports(config, result):
            terminal.say(problem, "bold red")
    if result.stop == "cancelled":
        session.exitstatus = pytest.ExitCode.INTERRUPTED
    elif is_green:
        session.exitstatus = pytest.ExitCode.OK


def explain(session: pytest.Session, start: Start) -> None:
    """Print where the faults probably are. pytest's exit status stays as it is."""
    config = session.config
    terminal, verbosity = _terminal(config), _verbosity(config)
    display = LiveDisplay(terminal, verbosity)
    with warnings.catch_warnings(action="ignore"), _cancellable():
        display.start()
        try:
            diagnosis = diagnose(start, display.hear, in_full=verbosity > 0)
        except Halt as halt:
            diagnosis = Diagnosis(notes=(start.redact(str(halt)),))
        finally:
            display.stop()
    show_diagnosis(terminal, diagnosis, verbosity)


def explain_interruption(
    config: pytest.Config, error: BaseException, run: Run, env: Mapping[str, str]
) -> None:
    """Print where a test stood when the user pressed Ctrl-C, with its variables. Nothing runs."""
    summaries, terminal = Summaries(), _terminal(config)
    is_ignored = Ignores(config.rootpath).matches_gitignore
    frames = [
        replace(f, code="(not shown)", values={}) if is_ignored(f.path) else f
        for f in frames_of(error, locator_of(config), summaries)
    ]
    secrets = [*in_variables([*env.items(), *os.environ.items()]), *run.secrets, *summaries.secrets]
    redact = Redactor([*secrets, *in_env_files(config.rootpath, None)])
    if frames or run.unfinished:
        show_interruption(terminal, redact(run.unfinished), list(map(redact.record, frames)))


def _verbosity(config: pytest.Config) -> int:
    return config.get_verbosity() if hasattr(config.option, "verbose") else 0


def _run_with_display(
    config: pytest.Config, start: Start, terminal: Terminal, verbosity: int
) -> End:
    """Run the session with the live progress, the user's hooks and Ctrl-C connected to it."""
    display = LiveDisplay(terminal, verbosity)

    def may_run(patch: Patch, hazards: Sequence[Finding]) -> bool:
        """Say whether a patch may run, asking the user if a hazard or a setting calls for it."""
        reason = why_nobody_can_answer(start.invocation.env)
        if hazards and (reason or not config.option.closeloop_review):
            return False
        if not hazards and not start.settings.ask_before_run:
            return True
        if reason:
            raise Halt("cancelled", f"ask_before_run is set but {reason}, so no candidate was run.")
        asked = monotonic()
        with display.paused():
            answer = review.may_run(terminal, start.redact(patch.diff), hazards)
        start.workspace.clock.refund(monotonic() - asked)
        return answer

    announcer = Announcer(start.redact)
    hooks = Hooks(config, start.settings, may_run, announcer.emit)
    announcer.subscribe(hooks.hear)
    announcer.subscribe(display.hear)
    with _cancellable() as ignore_further_signals:
        display.start()
        try:
            return run_session(start, hooks, announcer, ignore_further_signals)
        finally:
            display.stop()


def _apply_unasked(saved: Session, result: SessionResult) -> SessionResult:
    """Apply the patch for `--closeloop-apply`, or add a note on why it was not applied."""
    if result.stop == "cancelled":
        return result
    try:
        if result.flags:
            raise SessionError("a patch with a flag needs your review.")
        return apply.apply(saved, only_untouched=True)
    except SessionError as error:
        result = replace(result, notes=(*result.notes, f"Not applied: {error}"))
        with suppress(OSError):
            saved.update(result)
        return result


def _review(terminal: Terminal, saved: Session, invocation: Invocation) -> SessionResult:
    try:
        if reason := why_nobody_can_answer(invocation.env):
            raise SessionError(f"No review, because {reason}.")
        return review.review(terminal, saved)
    except SessionError as error:
        terminal.say(str(error), "yellow")
    except KeyboardInterrupt:
        terminal.say("\nNothing was applied.")
    return saved.result()


def _is_green(terminal: Terminal, result: SessionResult, saved: Session, tested: Snapshot) -> bool:
    """Say whether the user's files are now exactly those with which their command exited 0."""
    is_written = all(fix.state == "applied" for fix in result.fixes)
    if not is_written or any(flag.rule in (UNCONFIRMED, FLAKY) for flag in result.flags):
        return False
    patched = apply.files_matching_patch(saved)
    changed = [path for path in tested.changed_since() if not patched.get(path)]
    if changed:
        reason = f"{some(changed, 3)} changed while the loop ran. Check with: {result.command}"
        terminal.paragraph(f"The exit status stays pytest's: {reason}", "yellow")
    return not changed


def _terminal(config: pytest.Config) -> Terminal:
    if not config.pluginmanager.has_plugin("terminalreporter"):
        return Terminal(sys.stdout, colour=wants_colour(os.environ, sys.stdout))
    writer = config.get_terminal_writer()
    writer.flush()
    return Terminal(sys.stdout, colour=writer.hasmarkup, width=writer.fullwidth)


def _release_input(config: pytest.Config) -> None:
    """Take standard input back from pytest's capture, which holds it even between tests."""
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.suspend_global_capture(in_=True)


@contextmanager
def _cancellable() -> Iterator[Callable[[], None]]:
    """Let Ctrl-C and SIGTERM interrupt the loop once, so that saving then goes undisturbed.

    The function that it yields switches the interruption off sooner.
    """
    armed = [True]

    def interrupt(*_: object) -> None:
        if armed:
            armed.clear()
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        n
        for n in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(n) != signal.SIG_IGN
    ]
    handlers = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield armed.clear
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
