"""A model as a fixer: chooses what to ask, asks, and reads the reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...context import lookups
from ...context.packing import is_within
from ...core.clock import Clock
from ...core.redact import Redactor
from ...events import Asked, Emit, Noted
from ...llm.budget import Budget
from ...llm.connection import Connection
from ...llm.endpoint import Overflow
from ...llm.models import Models
from ...records import Brief, Failure, Halt, Message, Proposal, Reply, Request
from ...sessions.memory import Memory
from ...settings import Settings
from ..protocol import Action, Malformed, Task, Turn
from . import conversation as talk
from . import prompts
from .conversation import Conversation, Exchange
from .replies import read_reply, without_thinking

_SAMPLING = 0.8
_LESSONS = 4
_TURNS = 3  # A conversation starts afresh once it has grown by so many first prompts.
_LEAST_ANSWER = 700  # Characters.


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
        if self.alternatives_due and self.last and self.last.tree is task.tree:
            conversation, due = self.last.conversation, self.alternatives_due - 1
        else:
            conversation = self._next(connection, task, budget)
            due = self.services.settings.candidates - 1
        question, temperature = conversation.messages, self._temperature(conversation)
        try:
            while True:
                request = self._request(connection, task, conversation, temperature, budget)
                reply, budget = self.services.models.ask(connection, request, budget)
                if isinstance(reply, Reply):
                    break
                conversation = self._smaller(reply, connection, task, conversation, budget)
        except (Halt, KeyboardInterrupt) as error:
            return Turn(connection.name, (), self, budget, interruption=error)
        actions = self._read(reply, conversation)
        last = Exchange(conversation, task.tree, connection.name, reply.text, actions)
        due = 0 if last.queries else due  # Its answer comes before any other candidate.
        only_thought = reply.cut_off and not without_thinking(reply.text).strip()
        if only_thought and (self.thinks or not conversation.short):
            self.services.models.make_room_for_thinking(connection, request)
        after = replace(
            self,
            last=last,
            asked=self.asked | {question},
            alternatives_due=due,
            thinks=self.thinks or only_thought or (reply.cut_off and "<think" in reply.text),
        )
        return Turn(connection.name, actions, after, budget, due > 0 and budget.iterations_left > 0)

    def _smaller(
        self,
        error: BaseException,
        connection: Connection,
        task: Task,
        refused: Conversation,
        budget: Budget,
    ) -> Conversation:
        """After an overflow. Any other error is raised."""
        if not isinstance(error, Overflow):
            raise error
        connection.shrink_below(refused.characters, error)
        note = f"The prompt was too long for {connection.name}, so it was shortened."
        self.services.emit(Noted(note))
        return self._fresh(connection, task, budget, "a smaller prompt", refused.restarts)

    def _temperature(self, conversation: Conversation) -> float:
        """The user's temperature, or a higher one if the model would only repeat a miss."""
        # A short brief's second question usually takes another angle, which is change enough.
        has_restarted = conversation.restarts > (1 if conversation.short else 0)
        must_differ = has_restarted or conversation.messages in self.asked
        return max(_SAMPLING if must_differ else 0.0, self.services.settings.temperature)

    def _next(self, connection: Connection, task: Task, budget: Budget) -> Conversation:
        """The last conversation with one more turn or, if that is stuck or too long, a new one."""
        if self.last is None:
            return self._fresh(connection, task, budget, "first request", 0)
        before, size = self.last.conversation, connection.characters
        move = task.progress.next_move(self.services.settings.no_progress_after, before.turns + 1)
        if self.last.queries or (move == "continue" and not before.short):
            answers = self._answers(
                task, min(2 * size, (connection.most_characters - before.characters) * 2 // 3)
            )
            longer = talk.continued(self.last, task, size, answers)
            is_wieldy = longer.characters <= len(before.messages[:2][-1].content) + _TURNS * size
            if longer.characters <= connection.most_characters and (is_wieldy or answers.text):
                return longer
        strategy, restarts = "a fresh start", before.restarts + 1
        if move == "narrow" and not before.short:
            task, strategy = talk.narrowed(task), "one test, one suspect"
        elif not before.short and not task.has_draft:
            task = talk.with_other_suspects(task, before.shown)
            strategy = "a fresh start with other suspects"
        return self._fresh(connection, task, budget, strategy, restarts)

    def _answers(self, task: Task, size: int) -> Brief:
        """To the look-ups of the last reply."""
        queries = self.last.queries if self.last else []
        tests = [*task.tests, *(failures[0].nodeid for failures in task.others)]
        return lookups.answer(
            queries, tests, task.evidence, max(size, _LEAST_ANSWER), self.services.redact
        )

    def _fresh(
        self, connection: Connection, task: Task, budget: Budget, strategy: str, restarts: int
    ) -> Conversation:
        """A new conversation. It answers any look-up with which the last one ended."""
        services = self.services
        answers = self._answers(task, connection.characters // 2)
        size = connection.characters - len(answers.text)
        grown_size = connection.grown_characters(budget) - len(answers.text)
        extra = services.redact(services.extra_context(task.failures))  # Before it is cut to size.
        remembered = services.memory.lessons(task.tests, task.tree)
        missed = [a for a in task.history if a.patch and a.is_miss and not a.verdict.inconclusive]
        lessons = dict.fromkeys([*remembered, *map(prompts.lesson, missed[-_LESSONS:])])
        notes = "\n\n".join(filter(None, (extra, prompts.already_tried(list(lessons)))))
        chosen = replace(talk.opening(task, size, grown_size, notes, strategy), restarts=restarts)
        if self._needs_short_brief(connection, task, chosen):
            restarts = restarts or len(remembered)  # Else it would repeat an earlier session.
            if brief := talk.short(task, size, restarts, extra):
                chosen = replace(brief, restarts=restarts)
        if answers.text:
            chosen = chosen.ending_with(f"# What you asked to see\n\n{answers.text}")
        return replace(chosen, shown=(*chosen.shown, *answers.shown))

    def _needs_short_brief(self, connection: Connection, task: Task, full: Conversation) -> bool:
        if (choice := self.services.settings.brief) != "auto":
            return choice == "short"
        has_code = not task.suspects or is_within(task.suspects[0], full.shown)
        fits = has_code and full.characters <= 0.8 * connection.most_characters
        return connection.is_weak or (connection.is_small and not fits)

    def _request(
        self,
        connection: Connection,
        task: Task,
        conversation: Conversation,
        temperature: float,
        budget: Budget,
    ) -> Request:
        """The request, redacted and announced."""
        services = self.services
        if budget.iterations_left == 1 and not conversation.short:
            conversation = conversation.ending_with(prompts.LAST_REPLY)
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
        return request

    def _read(self, reply: Reply, conversation: Conversation) -> tuple[Action, ...]:
        try:
            actions = self.services.clock.wait_for(
                lambda: read_reply(reply.text, cut_off=reply.cut_off)
            )
        except Halt as halt:  # The reply is paid for, so the turn must still be returned.
            return (Malformed(str(halt)),)
        shown, is_rewrite = conversation.shown, conversation.rewrite
        return tuple(
            replace(action, shown=shown, must_fix_all=is_rewrite, is_guess=conversation.short)
            if isinstance(action, Proposal)
            else action
            for action in actions
        )
