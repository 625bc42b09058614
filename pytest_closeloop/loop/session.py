"""Runs one session: it sets the stages up, runs the loop, and saves whatever happens."""

import shlex
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

from ..core.redact import Redactor
from ..events import Noted, Started, Stopped, Working
from ..fixers.model.fixer import ModelServices
from ..llm.budget import Budget
from ..llm.models import Models
from ..llm.sdk import Sdk
from ..records import Failure, Halt, Invocation, Model
from ..runs.model_command import run_in_an_empty_folder
from ..runs.results import Run
from ..runs.scratch.secrets import in_env_files
from ..runs.scratch.snapshot import Snapshot
from ..runs.workspace import Workspace
from ..sessions import journal, lock, store
from ..sessions.memory import Memory
from ..sessions.result import Ledger, SessionResult, empty_result
from ..settings import Settings
from ..verify.cascade import VerifierHooks
from ..verify.state import SuiteState
from ..verify.verifier import Verifier
from .announcer import Announcer
from .attempts import Attempts
from .challenging import ChallengePhase
from .clue_notes import with_clues
from .controller import Controller
from .lineup import Lineup
from .regrouping import Regrouping
from .result import ledger_of, patches_of, result_of
from .state import LoopState
from .stopping import why_it_ended
from .surroundings import Surroundings, with_finders

_UNFINISHED = Halt("cancelled", "The session is still running, or was killed.")
_CAPS = ("max_iterations", "time", "budget")
_MARGIN, _SECONDS_TO_START = 1.25, 2  # The last run gets a little longer than the user's took.
_TOO_SLOW = (
    "Your tests take {:.0f} s, so max_seconds = {:g} cannot hold the last run, and any fix will be "
    'flagged as unconfirmed. Raise it, or set confirm = "affected".'
)
_NARROW = 'The command selects less than the suite; confirm = "suite" checks the rest.'


class SessionHooks(VerifierHooks, ABC):
    """SessionHooks add the user's say in which model is asked, and what it is told."""

    @abstractmethod
    def model(self, name: str | None) -> Model | None: ...
    @abstractmethod
    def context(self, failures: Sequence[Failure]) -> str: ...


@dataclass(frozen=True)
class Start:
    """A Start is what the user's own run hands over to a session."""

    invocation: Invocation
    settings: Settings
    run: Run
    is_whole: bool  # It ran the whole selection.
    workspace: Workspace
    sdk: Sdk | None
    redact: Redactor
    may_apply: bool  # The patch may be written before pytest exits.


@dataclass(frozen=True)
class End:
    """An End is what a session hands back, for the summary and the exit status."""

    result: SessionResult
    saved: store.Session | None  # It is None if the session could not be saved.
    green_on: Snapshot | None  # With the patch on these files, the user's command exits 0.


def run_session(
    start: Start, hooks: SessionHooks, announcer: Announcer, ignore_signals: Callable[[], None]
) -> End:
    """Repair the failures and save the session. Whatever goes wrong becomes the result's `stop`."""
    with closing(start.workspace), ExitStack() as running:
        session = _Session(start, hooks, announcer, running)
        try:
            ending = session.repair()
        except Halt as halt:
            ending = halt
        except KeyboardInterrupt:
            ending = Halt("cancelled", "Interrupted. What was verified so far is saved.")
        except OSError as error:
            message = f"The disk or the system refused: {error}. Your files are unchanged."
            ending = Halt("error", message)
        except Exception as error:
            ending = Halt("error", session.report_own_fault(error))
        ignore_signals()
        return session.finish(ending)


class _Session:
    """A session remembers how far it has got, so that it can be saved at any point."""

    def __init__(
        self, start: Start, hooks: SessionHooks, announcer: Announcer, running: ExitStack
    ) -> None:
        self._start = start
        self._hooks = hooks
        self._announcer = announcer
        self._emit = announcer.emit
        self._running = running  # This holds the lock that marks the session as running.
        self._saved: store.Session | None = None
        self._state: LoopState | None = None
        self._surroundings: Surroundings | None = None
        self._green_on: Snapshot | None = None

    def repair(self) -> Halt:
        """Run the loop, and return why it ran out of work. Raise Halt at a cap."""
        start, settings, root = self._start, self._start.settings, self._start.invocation.root
        self._emit(Working("copying the project"))
        start.redact.learn(in_env_files(root, start.workspace.copy()))  # Before anything is saved.
        memory = Memory.of(root) if settings.memory else Memory()
        self._open(store.create(root))
        clock, emit = start.workspace.clock, self._emit
        run_command = partial(run_in_an_empty_folder, root, start.invocation.env, clock)
        models = Models(settings, start.sdk, self._hooks.model, clock, emit, run_command)
        verifier = Verifier(
            start.invocation,
            settings,
            workspace=start.workspace,
            hooks=self._hooks,
            redact=start.redact,
            emit=emit,
        )
        # libcst takes a while to load, and this process only waits during the next run.
        threading.Thread(target=import_module, args=("..edits.transform", __package__)).start()
        base = verifier.reproduce(start.run, is_whole=start.is_whole)
        services = ModelServices(models, memory, self._context, start.redact, settings, clock, emit)
        lineup = Lineup(verifier, services, self._hooks.needs_approval)
        self._surroundings, finders = with_finders(root, verifier, base, settings, doubts_all=False)
        regrouping = Regrouping(lineup.fixers_for, memory, self._surroundings)
        attempts = Attempts(verifier, memory, start.redact, clock, emit)
        self._state = LoopState(base, Budget(settings))
        finders.rerun()
        on_change = partial(self._save_progress, is_narrow=verifier.leaves_tests_out(base))
        seconds, challenging = (
            self._estimate_last_run(base),
            ChallengePhase(services, attempts, regrouping),
        )
        controller = Controller(self._state, regrouping, attempts, seconds, on_change, challenging)
        controller.run()
        state = controller.state
        if start.may_apply and state.kept and not state.base.remaining:
            if reason := verifier.why_not_green(state.base):
                emit(Noted(f"The exit status stays pytest's: {reason}."))
            else:
                self._green_on = verifier.snapshot
        return why_it_ended(state, settings)

    def _save_progress(self, state: LoopState, *, is_narrow: bool) -> None:
        """Remember the latest state, and save it at once if a patch has changed.

        `is_narrow` says that the command selects less than the suite, which the first fix notes.
        """
        before, self._state = self._state, state
        if before and _list_patches(before) != _list_patches(state):
            if is_narrow and state.kept and not before.kept:
                self._emit(Noted(_NARROW))
            self._save(_UNFINISHED)

    def _estimate_last_run(self, state: SuiteState) -> float:
        """Return the seconds to set aside for the last run, and warn if they cannot fit."""
        settings, start = self._start.settings, self._start
        if state.is_partial:  # Nothing says how long the rest of the suite takes.
            return settings.max_seconds / 3
        seconds = start.invocation.seconds
        if not start.is_whole or state.results.keys() != start.run.results.keys():
            seconds = sum(state.seconds())
        left = settings.max_seconds - start.workspace.clock.elapsed
        if settings.confirm != "affected" and seconds > left:
            self._emit(Noted(_TOO_SLOW.format(seconds, settings.max_seconds)))
        return _MARGIN * seconds + _SECONDS_TO_START

    def _context(self, failures: Sequence[Failure]) -> str:
        hint = self._start.invocation.hint
        hints = [f"The developer's hint: {hint}"] if hint else []
        return "\n\n".join(filter(None, [*hints, self._hooks.context(failures)]))

    def _open(self, saved: store.Session) -> None:
        self._saved = saved
        self._running.enter_context(lock.hold(saved.folder))
        self._save(_UNFINISHED)
        self._announcer.subscribe(partial(journal.append, saved.journal_path))
        self._emit(Started(tuple(self._start.run.failures), self._start.settings.max_iterations))

    def report_own_fault(self, error: Exception) -> str:
        message = f"A fault in pytest-closeloop: {error!r}. Your files are unchanged."
        with suppress(OSError):
            if self._saved:
                trace = self._saved.folder / "error.txt"
                trace.write_text(self._start.redact(traceback.format_exc()), encoding="utf-8")
                message += f" Please report it, with {trace}."
        return message

    def finish(self, ending: Halt) -> End:
        self._state = self._state and self._state.keep_leader()  # A verified fix is not lost.
        try:
            result = self._save(ending)
            self._running.close()  # A listener may want to apply the patch.
            self._emit(Stopped(result.stop, result.outcome, result.message))
        except OSError as error:
            unsaved = Halt("error", f"The session could not be saved: {error}. {ending}")
            return End(replace(self._result(unsaved), id=""), None, None)
        return End(result, self._saved, self._green_on)

    def _save(self, ending: Halt) -> SessionResult:
        result, state, redact = self._result(ending), self._state, self._start.redact
        if self._saved and state:
            ledger = ledger_of(state)
            held, drafts = (
                tuple(replace(one, explanation=redact(one.explanation)) for one in records)
                for records in (ledger.held, ledger.drafts)
            )
            misses, challenges = redact.record(ledger.misses), redact.record(ledger.challenges)
            ledger = replace(ledger, misses=misses, held=held, drafts=drafts, challenges=challenges)
            return self._saved.save(result, ledger, patches_of(state))
        if self._saved:
            self._saved.save(result, Ledger(), {})
        return result

    def _result(self, ending: Halt) -> SessionResult:
        start, saved = self._start, self._saved
        if self._state:
            result = result_of(self._state, ending, start.invocation.command)
            if self._surroundings and ending is not _UNFINISHED and ending.stop != "error":
                result = with_clues(result, self._state, self._surroundings)
        else:
            result = empty_result("unfixed", ending.stop, tuple(start.run.failures))
        # After a session that got nowhere, the same command would only meet the same cap again.
        can_go_on = ending.stop in _CAPS and (result.iterations or result.fixes)
        result = replace(
            result,
            id=saved.id if saved else "",
            message=str(ending),
            notes=(*result.notes, *self._announcer.notes),
            models=tuple(self._announcer.models),
            seconds=round(start.workspace.clock.elapsed, 2),
            command=start.invocation.command,
            resume=_same_command(start) if can_go_on else "",
        )
        return start.redact.record(result)


def _list_patches(state: LoopState) -> list[object]:
    """Return a list that differs whenever a fix or a draft has changed, or been challenged."""
    drafts = [group.draft_revision for group in state.groups if group.draft]
    return [
        *((fix.status, fix.after.tree.revision) for fix in state.kept),
        *drafts,
        len(state.challenges),
    ]


def _same_command(start: Start) -> str:
    """Return the command that goes on after a cap. Memory takes up the saved fixes and draft."""
    command = shlex.join(["pytest", *start.invocation.args])
    return command if start.settings.memory else f"CLOSELOOP_MEMORY=true {command}"
