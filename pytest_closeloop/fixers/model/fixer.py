"""A model as a fixer: chooses what to ask, asks, and reads the reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ...context.evidence import Evidence
from ...core.redact import Redactor
from ...events import Asked, Emit, Noted
from ...llm.endpoint import Overflow
from ...llm.models import Connection, Models
from ...records import Halt, Message, Proposal
from ...settings import Settings
from ..progress import Progress, observation
from ..protocol import Attempt, Task
from . import conversation as talk
from . import prompts
from .conversation import Conversation
from .replies import read_reply

_SAMPLING = 0.8
_SMALLEST = 1500  # Characters. A prompt that overflows at this size cannot shrink further.
_LESSONS = 4


@dataclass(frozen=True)
class Sources:
    """Where a brief's content comes from."""

    evidence: Callable[[], Evidence]
    remembered: Callable[[Task], list[str]]
    extra: Callable[[Task], str]  # From the user's hooks.
    redact: Redactor


@dataclass
class Asker:
    wanted: str | None  # None leaves the choice to the endpoint.
    models: Models
    sources: Sources
    settings: Settings
    emit: Emit
    progress: Progress = field(default_factory=Progress)
    _conversation: Conversation | None = None
    _asked: set[tuple[Message, ...]] = field(default_factory=set)
    _reply: str = ""
    _repeats: int = 0  # More proposals are due for the same question.
    _restarts: int = 0
    _thinks: bool = False  # It spent a short reply's tokens on reasoning.

    @property
    def name(self) -> str:
        return self.models.connect(self.wanted).name

    @property
    def candidates(self) -> int:
        """How many proposals to ask for. With no request left, the first ends the session."""
        return max(1, min(self.settings.candidates, self.models.budget.iterations_left))

    def learn_from(self, attempt: Attempt) -> None:
        verdict = attempt.verdict
        broken = len(verdict.broken) if verdict.fault == "tests" else None
        observed = [observation(verdict), *attempt.proposal.lookups]
        self.progress = self.progress.after(observed, broken)

    def propose(self, task: Task, history: Sequence[Attempt]) -> Proposal:
        connection = self.models.connect(self.wanted)
        if self._repeats and self._conversation:
            self._repeats -= 1
        else:
            self._conversation = self._next(connection, task, history)
            self._repeats = self.settings.candidates - 1
        temperature = self._temperature(self._conversation)
        self._asked.add(self._conversation.messages)
        while True:
            try:
                return self._ask(connection, task, self._conversation, temperature)
            except Overflow as overflow:
                self._shrink(connection, self._conversation, overflow)
                self._conversation = self._fresh(connection, task, history, "a smaller prompt")

    def _temperature(self, conversation: Conversation) -> float:
        """Raised where the answer would otherwise be the one that has already missed."""
        # A short brief's second question usually takes another angle, which is change enough.
        has_restarted = self._restarts > (1 if conversation.short else 0)
        must_differ = has_restarted or conversation.messages in self._asked
        return max(_SAMPLING if must_differ else 0.0, self.settings.temperature)

    def _next(self, connection: Connection, task: Task, history: Sequence[Attempt]) -> Conversation:
        before = self._conversation
        if before is None:
            return self._fresh(connection, task, history, "first request")
        move = self.progress.next_move(self.settings.no_progress_after, before.turns + 1)
        last = history[-1]
        if (move == "continue" or last.proposal.lookups) and not before.short:
            evidence, size = self.sources.evidence(), connection.characters
            longer = talk.continued(
                before, self._reply, last, task, evidence, size, self.sources.redact
            )
            if longer.characters <= connection.most_characters:
                return longer
        self._restarts += 1
        if move == "narrow" and not before.short:
            return self._fresh(connection, talk.narrowed(task), history, "one test, one suspect")
        task = task if before.short else talk.with_other_suspects(task, before.shown)
        return self._fresh(connection, task, history, "a fresh start with other suspects")

    def _fresh(
        self, connection: Connection, task: Task, history: Sequence[Attempt], strategy: str
    ) -> Conversation:
        evidence, size = self.sources.evidence(), connection.characters
        extra = self.sources.redact(self.sources.extra(task))  # Before it is cut to size.
        remembered = self.sources.remembered(task)
        if connection.is_small:
            self._restarts = self._restarts or len(remembered)  # Else it would repeat itself.
            if brief := talk.short(task, evidence, size, self._restarts, extra):
                return brief
        tried = [
            prompts.lesson(attempt)
            for attempt in history
            if attempt.patch and not attempt.verdict.inconclusive
        ]
        lessons = list(dict.fromkeys([*remembered, *tried[-_LESSONS:]]))
        notes = "\n\n".join(filter(None, (extra, prompts.already_tried(lessons))))
        return talk.opening(task, evidence, size, notes, strategy)

    def _shrink(self, connection: Connection, sent: Conversation, overflow: Overflow) -> None:
        size = min(connection.characters, sent.characters)
        if size <= _SMALLEST:
            raise Halt(
                "endpoint_error",
                f"Even the smallest prompt is too long for {connection.name}: {overflow}",
            )
        connection.characters = size // 2
        # The reply counts against the window too, so its limit has to come down as well.
        connection.window = min(connection.window or 10**9, max(size // 2, 2 * _SMALLEST))
        self.emit(Noted(f"The prompt was too long for {connection.name}, so it was shortened."))

    def _ask(
        self, connection: Connection, task: Task, conversation: Conversation, temperature: float
    ) -> Proposal:
        messages = tuple(
            Message(m.role, self.sources.redact(m.content)) for m in conversation.messages
        )
        is_brief = conversation.short and not self._thinks
        request = self.models.request(connection, messages, temperature, brief=is_brief)
        self.emit(
            Asked(
                self.models.budget.iterations + 1,
                connection.name,
                task.tests,
                conversation.strategy,
                tuple(f"{excerpt.target} ({excerpt.reason})" for excerpt in conversation.shown),
                "\n\n".join(f"[{message.role}]\n{message.content}" for message in messages),
                temperature,
            )
        )
        reply = self.models.ask(connection, request)
        self._reply = reply.text
        self._thinks |= reply.cut_off and (not reply.text.strip() or "<think" in reply.text)
        proposal = self.models.clock.wait_for(lambda: read_reply(reply.text, cut_off=reply.cut_off))
        return replace(proposal, shown=conversation.shown, must_fix_all=conversation.rewrite)
