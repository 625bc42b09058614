"""One session from start to end: sets the stages up, runs the loop, and always saves."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, replace
from typing import Protocol

from ..core.redact import Redactor
from ..core.serialization import revive
from ..events import Emit, Event, Noted, Started, Stopped
from ..fixers.protocol import Attempt
from ..guard.roles import Roles
from ..llm.models import Models
from ..llm.sdk import Sdk
from ..records import Failure, Halt, Invocation, Model, Run
from ..runs import git
from ..runs.scratch.secrets import scanned_when_read
from ..runs.scratch.snapshot import Snapshot
from ..runs.workspace import Workspace
from ..sessions import journal, lock, store
from ..sessions.memory import Memory
from ..sessions.result import SessionResult
from ..settings import Settings
from ..verify import cascade
from ..verify.checks import Checks
from ..verify.exit_status import why_not_zero
from ..verify.reproduce import baseline, reproduce
from ..verify.reruns import Reruns
from ..verify.selection import is_less_than_the_suite
from ..verify.state import State
from .attempts import Assessor
from .controller import Controller
from .lineup import Workshop
from .result import Account
from .stopping import why_it_ended

_UNFINISHED = Halt("cancelled", "The session is still running, or was killed.")


class Extensions(cascade.Extensions, Protocol):
    def model(self, name: str | None) -> Model | None: ...
    def context(self, failures: Sequence[Failure]) -> str: ...


@dataclass(frozen=True)
class Start:
    """What the user's own run leaves to a session."""

    invocation: Invocation
    settings: Settings
    run: Run
    is_whole: bool  # It ran the whole selection.
    workspace: Workspace
    sdk: Sdk | None
    redact: Redactor
    may_apply: bool  # The patch may be written before pytest exits.


class RepairSession:
    def __init__(self, start: Start, listeners: Sequence[Emit]) -> None:
        self.clock = start.workspace.clock
        self.saved: store.Session | None = None
        self.green_on: Snapshot | None = None  # Files with which, patched, the command exits 0.
        self._start = start
        self._account = Account(tuple(start.run.failures), start.redact)
        self._listeners = [self._account.hear, self._write_journal, *listeners]
        self._models: Models | None = None
        self._controller: Controller | None = None
        self._skips_tests = False
        self._lock = ExitStack()

    def emit(self, event: Event) -> None:
        event = revive(type(event), self._start.redact.within(asdict(event)))
        for listener in self._listeners:
            listener(event)

    def _write_journal(self, event: Event) -> None:
        if self.saved:
            journal.append(self.saved.journal_path, event)

    def run(self, extensions: Extensions, before_saving: Callable[[], None]) -> SessionResult:
        """Never raises: whatever goes wrong becomes the result's `stop`."""
        with closing(self._start.workspace), self._lock:
            try:
                ending = self._repair(extensions)
            except Halt as halt:
                ending = halt
            except KeyboardInterrupt:
                ending = Halt("cancelled", "Interrupted. What was verified so far is saved.")
            except OSError as error:
                ending = Halt(
                    "error", f"The disk or the system refused: {error}. Your files are unchanged."
                )
            except Exception as error:
                ending = Halt("error", self._own_fault(error))
            before_saving()
            return self._finish(ending)

    def _repair(self, extensions: Extensions) -> Halt:
        start, settings = self._start, self._start.settings
        memory = Memory.of(start.invocation.root) if settings.memory else Memory()
        self.saved = store.create(start.invocation.root)
        self._lock.enter_context(lock.hold(self.saved.folder))
        self._save(_UNFINISHED)
        self.emit(Started(tuple(start.run.failures), settings.max_iterations))
        self._models = Models(settings, start.sdk, extensions.model, self.clock, self.emit)
        workshop = self._set_up(extensions, self._models, memory)

        def on_kept(attempt: Attempt) -> None:
            self._account.kept(attempt, workshop.state)
            self._save(_UNFINISHED)

        assessor = Assessor(workshop.cascade, memory, start.redact, self.emit, self.clock)
        self._controller = Controller(workshop, assessor, self._account.attempted, on_kept)
        self._controller.run()
        self._account.state = state = workshop.state
        if start.may_apply and not state.remaining and state.tree.changed:
            self._check_status(state, workshop.cascade.reruns)
        return why_it_ended(workshop.state, self._controller.tracks, settings)

    def _check_status(self, state: State, reruns: Reruns) -> None:
        start = self._start
        is_waived = start.settings.confirm == "affected" and state.exit_status is None
        if reason := "" if is_waived else why_not_zero(state, reruns, start.invocation):
            self.emit(Noted(f"The exit status stays pytest's: {reason}."))
        else:
            self.green_on = reruns.runner.scratch.snapshot

    def _set_up(self, extensions: Extensions, models: Models, memory: Memory) -> Workshop:
        start, clock = self._start, self.clock
        invocation, settings = start.invocation, start.settings
        runner = start.workspace.runner()
        tree = scanned_when_read(runner.scratch.tree, start.redact)
        is_chosen = bool(invocation.named_paths or invocation.has_keyword)
        suite = settings.confirm == "suite" and is_chosen
        reruns = Reruns(
            runner, self.emit, settings.hang_seconds, start.run.startup_seconds, start.redact
        )
        state = baseline(start.run, start.is_whole, tree, reruns, suite=suite)
        state, opened = reproduce(state, reruns, Roles(tree, invocation, settings, state.results))
        self._account.state = state
        data = [one.path for one in opened if one.by_test]
        roles = Roles(tree, invocation, settings, state.results, data)
        self._skips_tests = not suite and is_less_than_the_suite(invocation, tree, roles)
        checks = Checks(settings.checks, runner, clock, self.emit, start.redact)
        return Workshop(
            state,
            cascade.Cascade(reruns, checks, roles, opened, settings, extensions, self.emit),
            models,
            memory,
            git.uncommitted(invocation.root, tree),
            extensions.context,
            start.redact,
            settings,
            self.emit,
        )

    def _own_fault(self, error: Exception) -> str:
        message = f"A fault in pytest-closeloop: {error!r}. Your files are unchanged."
        with suppress(OSError):
            if self.saved:
                trace = self.saved.folder / "error.txt"
                trace.write_text(self._start.redact(traceback.format_exc()), encoding="utf-8")
                message += f" Please report it, with {trace}."
        return message

    def _finish(self, ending: Halt) -> SessionResult:
        if self._skips_tests and self._account.patch.changes:
            note = 'The command selects less than the suite; confirm = "suite" checks the rest.'
            self._account.hear(Noted(note))
        try:
            result = self._save(ending)
            self._lock.close()  # A listener may want to apply the patch.
            self.emit(Stopped(result.stop, result.outcome, result.message))
        except OSError as error:
            self.saved = None
            failure = Halt("error", f"The session could not be saved: {error}. {ending}")
            result = replace(self._result(failure), patch=None)
        return result

    def _save(self, ending: Halt) -> SessionResult:
        result = self._result(ending)
        if self.saved:
            self.saved.save(result, self._account.ledger(), self._account.patch.data)
        return result

    def _result(self, ending: Halt) -> SessionResult:
        tracks = self._controller.tracks if self._controller else []
        result = self._account.result(ending, tracks, self.saved.patch_path if self.saved else "")
        if self._models:
            spent = self._models.budget
            result = replace(
                result,
                iterations=spent.iterations,
                tokens=spent.tokens,
                cost_usd=spent.cost_usd,
                models=self._models.used,
            )
        return replace(
            result,
            id=self.saved.id if self.saved else "",
            seconds=round(self.clock.elapsed, 2),
            command=self._start.redact(self._start.invocation.command),
        )
