"""A model as a fixer: chooses what to ask, asks, and reads the reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...core.clock import Clock
from ...core.redact import Redactor
from ...events import Asked, Emit, Noted
from ...llm.budget import Budget
from ...llm.endpoint import Overflow
from ...llm.models import Connection, Models
from ...records import Failure, Halt, Message, Proposal, Reply
from ...sessions.memory import Memory
from ...settings import Settings
from ..protocol import Action, LookUp, Malformed, Task, Turn
from . import conversation as talk
from . import prompts
from .conversation import Conversation, Exchange
from .replies import read_reply

_SAMPLING = 0.8
_LESSONS = 4


@dataclass(frozen=True)
class ModelServices:
    """What all of a session's model fixers share."""

    models: Models
    memory: Memory
    extra_context: Callable[[Sequence[Failure]], str]  # From the user's hooks.
    redact: Redactor
    settings: Settings
    clock: Clock
    emit: Emit


@dataclass(frozen=True)
class ModelFixer:
    wanted: str | None  # None leaves the choice to the endpoint.
    services: ModelServices
    last: Exchange | None = None
    asked: frozenset[tuple[Message, ...]] = frozenset()
    alternatives_due: int = 0  # More answers to the last question, for the setting `candidates`.
    thinks: bool = False  # It spent a short reply's tokens on reasoning.
    spends_requests = True

    @property
    def key(self) -> str:
        return self.wanted or ""

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        connection = self.services.models.connect(self.wanted)
        if self.alternatives_due and self.last:
            conversation, due = self.last.conversation, self.alternatives_due - 1
        else:
            conversation, due = self._next(connection, task), self.services.settings.candidates - 1
        question, temperature = conversation.messages, self._temperature(conversation)
        while True:
            try:
                reply, budget = self._ask(connection, task, conversation, temperature, budget)
                break
            except Overflow as overflow:
                connection.shrink_below(conversation.characters, overflow)
                self.services.emit(
                    Noted(f"The prompt was too long for {connection.name}, so it was shortened.")
                )
                restarts = conversation.restarts
                conversation = self._fresh(connection, task, "a smaller prompt", restarts)
        actions = self._read(reply, conversation)
        only_thought = reply.cut_off and (not reply.text.strip() or "<think" in reply.text)
        after = replace(
            self,
            last=Exchange(conversation, reply.text, actions),
            asked=self.asked | {question},
            alternatives_due=due,
            thinks=self.thinks or only_thought,
        )
        return Turn(connection.name, actions, after, budget, due > 0 and budget.iterations_left > 0)

    def _temperature(self, conversation: Conversation) -> float:
        """The user's temperature, or a higher one if the model would only repeat a miss."""
        # A short brief's second question usually takes another angle, which is change enough.
        has_restarted = conversation.restarts > (1 if conversation.short else 0)
        must_differ = has_restarted or conversation.messages in self.asked
        return max(_SAMPLING if must_differ else 0.0, self.services.settings.temperature)

    def _next(self, connection: Connection, task: Task) -> Conversation:
        """The last conversation with one more turn or, if that is stuck or too long, a new one."""
        if self.last is None:
            return self._fresh(connection, task, "first request", 0)
        before, services = self.last.conversation, self.services
        move = task.progress.next_move(services.settings.no_progress_after, before.turns + 1)
        awaits_answers = any(isinstance(action, LookUp) for action in self.last.actions)
        if (move == "continue" or awaits_answers) and not before.short:
            longer = talk.continued(self.last, task, connection.characters, services.redact)
            if longer.characters <= connection.most_characters:
                return longer
        restarts = before.restarts + 1
        if move == "narrow" and not before.short:
            return self._fresh(connection, talk.narrowed(task), "one test, one suspect", restarts)
        task = task if before.short else talk.with_other_suspects(task, before.shown)
        return self._fresh(connection, task, "a fresh start with other suspects", restarts)

    def _fresh(
        self, connection: Connection, task: Task, strategy: str, restarts: int
    ) -> Conversation:
        services, size = self.services, connection.characters
        extra = services.redact(services.extra_context(task.failures))  # Before it is cut to size.
        remembered = services.memory.lessons(task.tests, task.tree)
        if connection.is_small:
            restarts = restarts or len(remembered)  # Else it would repeat an earlier session.
            if brief := talk.short(task, size, restarts, extra):
                return replace(brief, restarts=restarts)
        missed = [a for a in task.history if a.patch and not a.verdict.inconclusive]
        lessons = dict.fromkeys([*remembered, *map(prompts.lesson, missed[-_LESSONS:])])
        notes = "\n\n".join(filter(None, (extra, prompts.already_tried(list(lessons)))))
        return replace(talk.opening(task, size, notes, strategy), restarts=restarts)

    def _ask(
        self,
        connection: Connection,
        task: Task,
        conversation: Conversation,
        temperature: float,
        budget: Budget,
    ) -> tuple[Reply, Budget]:
        services = self.services
        messages = tuple(Message(m.role, services.redact(m.content)) for m in conversation.messages)
        is_brief = conversation.short and not self.thinks
        request = services.models.request(connection, messages, temperature, budget, brief=is_brief)
        services.emit(
            Asked(
                budget.iterations + 1,
                connection.name,
                task.tests,
                conversation.strategy,
                tuple(f"{excerpt.target} ({excerpt.reason})" for excerpt in conversation.shown),
                "\n\n".join(f"[{message.role}]\n{message.content}" for message in messages),
                temperature,
            )
        )
        return services.models.ask(connection, request, budget)

    def _read(self, reply: Reply, conversation: Conversation) -> tuple[Action, ...]:
        try:
            actions = self.services.clock.wait_for(
                lambda: read_reply(reply.text, cut_off=reply.cut_off)
            )
        except Halt as halt:  # The reply is paid for, so the turn must still be returned.
            return (Malformed(str(halt)),)
        return tuple(
            replace(action, shown=conversation.shown, must_fix_all=conversation.rewrite)
            if isinstance(action, Proposal)
            else action
            for action in actions
        )
