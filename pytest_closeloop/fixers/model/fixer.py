"""Takes a model's turn: chooses what to ask, sends the request, and parses the reply."""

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

_SAMPLING_TEMPERATURE = 0.8  # Used where the model would otherwise repeat an earlier reply.
_MAX_LESSONS = 4  # How many of this session's misses a new conversation is told about.
_MAX_GROWTH = 3  # A conversation restarts once it has grown by this many times a prompt's size.
_MIN_ANSWER_SIZE = 700  # The characters allowed for answers to look-ups, however full the window.


@dataclass(frozen=True)
class ModelServices:
    """ModelServices holds what all of a session's model fixers share."""

    models: Models
    memory: Memory
    extra_context: Callable[[Sequence[Failure]], str]  # Returns the text that the user's hooks add.
    redact: Redactor
    settings: Settings
    clock: Clock
    emit: Emit

    def prepare(
        self,
        connection: Connection,
        conversation: Conversation,
        tests: tuple[str, ...],
        temperature: float,
        budget: Budget,
        *,
        is_brief: bool = False,
    ) -> Request:
        """Build a request with its secrets redacted, and announce it with an `Asked` event."""
        messages = tuple(Message(m.role, self.redact(m.content)) for m in conversation.messages)
        request = self.models.request(connection, messages, temperature, budget, brief=is_brief)
        self.emit(
            Asked(
                budget.iterations + 1,
                connection.name,
                tests,
                conversation.strategy,
                tuple(f"{excerpt.target} ({excerpt.reason})" for excerpt in conversation.shown),
                "\n\n".join(f"[{message.role}]\n{message.content}" for message in messages),
                temperature,
                request.needs_temperature,
            )
        )
        return request


@dataclass(frozen=True)
class ModelFixer:
    """A ModelFixer is one model at work on one group. Each turn returns an updated copy."""

    wanted: str | None  # The model's name in the settings; None leaves the choice to the endpoint.
    services: ModelServices
    last: Exchange | None = None  # The latest question and its reply.
    # Every question so far, to notice a repeat.
    asked: frozenset[tuple[Message, ...]] = frozenset()
    # How often to repeat the last question, for the setting `candidates`.
    alternatives_due: int = 0
    thinks: bool = False  # Whether reasoning has used up a reply, so that short limits are no use.
    spends_requests = True

    @property
    def key(self) -> str:
        return self.wanted or ""

    @property
    def _connection(self) -> Connection:
        """Return the connection to the model. The session's first use of it opens it."""
        return self.services.models.connect(self.wanted)

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        """Ask the model once, shortening the prompt until it fits, and return its actions."""
        connection = self._connection
        if self.alternatives_due and self.last and self.last.revision == task.tree.revision:
            conversation, due = self.last.conversation, self.alternatives_due - 1
        else:
            conversation = self._next_conversation(task, budget)
            due = self.services.settings.candidates - 1
        question, temperature = conversation.messages, self._temperature(conversation)
        try:
            while True:
                request = self._prepare_request(task, conversation, temperature, budget)
                reply, budget = self.services.models.ask(connection, request, budget)
                if isinstance(reply, Reply):
                    break
                conversation = self._shrink_after_overflow(reply, task, conversation, budget)
        except (Halt, KeyboardInterrupt) as error:
            return Turn(connection.name, (), self, budget, interruption=error)
        actions = self._parse_reply(reply, conversation)
        last = Exchange(conversation, task.tree.revision, connection.name, reply.text, actions)
        due = 0 if last.queries else due  # A look-up is answered before any further candidate.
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

    def _shrink_after_overflow(
        self, error: BaseException, task: Task, refused: Conversation, budget: Budget
    ) -> Conversation:
        """Return a new, smaller conversation if `error` is an Overflow. Raise any other error."""
        if not isinstance(error, Overflow):
            raise error
        self._connection.shrink_below(refused.characters, error)
        note = f"The prompt was too long for {self._connection.name}, so it was shortened."
        self.services.emit(Noted(note))
        return self._new_conversation(task, budget, "a smaller prompt", refused.restarts)

    def _temperature(self, conversation: Conversation) -> float:
        """Return the user's temperature, or a higher one if the model would only repeat a miss."""
        must_differ = conversation.restarts or conversation.messages in self.asked
        return max(
            _SAMPLING_TEMPERATURE if must_differ else 0.0, self.services.settings.temperature
        )

    def _next_conversation(self, task: Task, budget: Budget) -> Conversation:
        """Return the last conversation with one more turn or, if it is stuck or long, a new one.

        After a look-up it is extended whenever the window allows. A short brief is extended only
        then.
        """
        if self.last is None:
            return self._new_conversation(task, budget, "first request", 0)
        before = self.last.conversation
        size, most = self._connection.characters, self._connection.most_characters
        move = task.progress.next_move(self.services.settings.no_progress_after, before.turns + 1)
        if self.last.queries or (move == "continue" and not before.short):
            answers = self._answer_lookups(task, min(2 * size, (most - before.characters) * 2 // 3))
            longer = talk.extend(self.last, task, size, answers)
            is_compact = (
                longer.characters <= len(before.messages[:2][-1].content) + _MAX_GROWTH * size
            )
            if longer.characters <= most and (is_compact or answers.text):
                return longer
        strategy, restarts = "a fresh start", before.restarts + 1
        if move == "narrow" and not before.short:
            task, strategy = talk.with_one_suspect(task), "one test, one suspect"
        elif not before.short and not task.has_draft:
            task = talk.with_other_suspects(task, before.shown)
            strategy = "a fresh start with other suspects"
        return self._new_conversation(task, budget, strategy, restarts)

    def _answer_lookups(self, task: Task, size: int) -> Brief:
        """Answer the look-ups of the last reply, in about `size` characters."""
        queries = self.last.queries if self.last else []
        tests = [*task.tests, *(failures[0].nodeid for failures in task.others)]
        return lookups.answer(
            queries, tests, task.evidence, max(size, _MIN_ANSWER_SIZE), self.services.redact
        )

    def _new_conversation(
        self, task: Task, budget: Budget, strategy: str, restarts: int
    ) -> Conversation:
        """Start a conversation, with the lessons of earlier misses and any answers still owed.

        `strategy` says in the log why it was started. `restarts` counts those abandoned before it.
        """
        services, connection = self.services, self._connection
        answers = self._answer_lookups(task, connection.characters // 2)
        size = connection.characters - len(answers.text)
        grown_size = connection.grown_characters(budget) - len(answers.text)
        # Redact before the text is cut to size: a secret that is cut in two may not be recognised.
        extra = services.redact(services.extra_context(task.failures))
        remembered = services.memory.lessons(task.tests, task.tree)
        missed = [a for a in task.history if a.patch and a.is_miss and not a.verdict.inconclusive]
        lessons = dict.fromkeys([*remembered, *map(prompts.lesson, missed[-_MAX_LESSONS:])])
        notes = "\n\n".join(filter(None, (extra, prompts.already_tried(list(lessons)))))
        chosen = talk.start_full(task, size, grown_size, notes, strategy)
        if self._needs_short_brief(task, chosen):
            # Skip as many questions as earlier sessions missed on, so as not to repeat them.
            tries = restarts or len(remembered)
            if brief := talk.start_short(task, size, tries, extra):
                chosen, restarts = brief, tries
        if task.challenge:
            chosen = replace(
                chosen.ending_with(task.challenge), strategy="a failing challenge test"
            )
        if answers.text:
            chosen = chosen.ending_with(f"# What you asked to see\n\n{answers.text}")
        return replace(chosen, shown=(*chosen.shown, *answers.shown), restarts=restarts)

    def _needs_short_brief(self, task: Task, full: Conversation) -> bool:
        """Return whether to use the short brief in place of the conversation `full`.

        With `brief = "auto"`, that is for a weak model, or for a small window in which the full
        brief is too long or lacks the top suspect's code.
        """
        if (choice := self.services.settings.brief) != "auto":
            return choice == "short"
        connection = self._connection
        has_code = not task.suspects or is_within(task.suspects[0], full.shown)
        fits = has_code and full.characters <= 0.8 * connection.most_characters
        return connection.is_weak or (connection.is_small and not fits)

    def _prepare_request(
        self, task: Task, conversation: Conversation, temperature: float, budget: Budget
    ) -> Request:
        if budget.iterations_left == 1 and not conversation.short:
            conversation = conversation.ending_with(prompts.LAST_REPLY)
        is_brief = conversation.short and not self.thinks
        return self.services.prepare(
            self._connection, conversation, task.tests, temperature, budget, is_brief=is_brief
        )

    def _parse_reply(self, reply: Reply, conversation: Conversation) -> tuple[Action, ...]:
        """Return the reply's actions, with each proposal marked by how it was asked for."""
        try:
            actions = self.services.clock.wait_for(
                lambda: read_reply(reply.text, cut_off=reply.cut_off)
            )
        except Halt as halt:  # The reply is paid for, so the turn must still be returned.
            return (Malformed(str(halt)),)
        return tuple(
            replace(action, shown=conversation.shown, is_guess=conversation.short)
            if isinstance(action, Proposal)
            else action
            for action in actions
        )
