"""Holds the best state, and turns what still fails in it into work for fixers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..context.evidence import Evidence
from ..context.grouping import group
from ..context.suspects import rank
from ..core.redact import Redactor
from ..events import Emit, Noted
from ..fixers.builtin.rules import Rules
from ..fixers.builtin.search import Mutant, Search
from ..fixers.model.fixer import Asker, Sources
from ..fixers.progress import Progress, outcome_of
from ..fixers.protocol import Fixer, Task
from ..fixers.recall import Recall
from ..guard.hazards import has_effects
from ..llm.models import Models
from ..patches import FileChange
from ..records import Failure
from ..runs.protocol import Job
from ..sessions.memory import Memory
from ..settings import Settings
from ..verify.cascade import Cascade
from ..verify.incurable import why_left_alone
from ..verify.screening import screen
from ..verify.state import State
from .groups import Track


@dataclass
class Workshop:
    state: State
    cascade: Cascade
    models: Models
    memory: Memory
    uncommitted: dict[str, FileChange]
    extra_context: Callable[[Sequence[Failure]], str]
    redact: Redactor
    settings: Settings
    emit: Emit
    _tasks: dict[tuple[str, ...], Task] = field(default_factory=dict)

    @cached_property
    def evidence(self) -> Evidence:
        state, roles = self.state, self.cascade.roles

        def editable(path: str) -> bool:
            return path in state.tree and not roles.why_frozen(path)

        return Evidence(
            state.tree, state.calls.by_test, state.passing_calls, editable, self.uncommitted
        )

    def tracks(self) -> list[Track]:
        groups = group(self.state.to_repair, self.evidence)
        return [Track(failures, self._fixers(failures)) for failures in groups]

    def _fixers(self, failures: tuple[Failure, ...]) -> list[Fixer]:
        settings = self.settings
        fixers: list[Fixer] = [Recall(self.memory)]
        if settings.builtin != "off":
            fixers.append(Rules(self.evidence.editable))
        if settings.builtin == "first" or (settings.builtin == "auto" and not self.models.names):
            fixers.append(Search(self._screen, has_effects, settings.search_seconds))
        sources = Sources(
            lambda: self.evidence,
            lambda task: self.memory.lessons(task.tests, task.tree),
            lambda task: self.extra_context(task.failures),
            self.redact,
        )
        start = Progress(frozenset({outcome_of(failures)}))
        askers = [
            Asker(name, self.models, sources, settings, self.emit, start)
            for name in self.models.names
        ]
        return [*fixers, *askers]

    def _screen(self, task: Task, mutants: Sequence[Mutant], seconds: float) -> list[Mutant] | None:
        # Screening would run them all unasked, so with approval each is a candidate of its own.
        unscreened = self.cascade.extensions.needs_approval
        versions = [] if unscreened else [(m.path, m.name, m.text) for m in mutants]
        screened = screen(versions, task.tests, self.state, self.cascade.reruns, seconds)
        if screened.obstacle:
            self.emit(Noted(f"The built-in search was held back: {screened.obstacle}."))
        elif unscreened:
            return None
        return [mutants[number] for number in screened.passing]

    def task(self, track: Track) -> Task:
        if track.tests not in self._tasks:
            suspects = tuple(rank(track.failures, self.evidence))
            self._tasks[track.tests] = Task(track.failures, suspects, self.state.tree)
        task = self._tasks[track.tests]
        track.suspects = tuple(suspect.target for suspect in task.suspects[:3])
        return task

    def keep(self, state: State) -> None:
        """Make a verified state the base of all further attempts."""
        self.state = state
        self._tasks.clear()
        vars(self).pop("evidence", None)

    def retrace(self) -> None:
        """What still fails may now run other code, and what a collection error hid is new."""
        state = self.state
        aside = {f.nodeid: why for f in state.to_repair if (why := why_left_alone(f, state.tree))}
        state = replace(state, aside={**state.aside, **aside})
        if failing := [failure.nodeid for failure in state.to_repair]:
            new = [nodeid for nodeid in state.results if nodeid not in state.calls.by_test]
            job = Job(tuple(dict.fromkeys(failing + new)), trace=True)
            state = state.with_calls(
                self.cascade.reruns.run("tracing", state.tree, job, state).calls
            )
        self.keep(state)
