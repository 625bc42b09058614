"""What one model is told about one group of failures, turn by turn.

A conversation only grows at its end, so that the endpoint's prompt cache hits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...context import lookups
from ...context.brief import full_brief, is_within, pack
from ...context.failures import describe
from ...context.short import Angle, short_brief
from ...context.suspects import rank
from ...core.redact import Redactor
from ...core.text import clip
from ...records import Excerpt, Message
from ..protocol import Action, Attempt, LookUp, Malformed, Task
from . import prompts

_LONGEST_ECHO = 6000  # Characters of the model's own reply that are sent back to it.
_ALWAYS_SHOWN = 2
_SHORT_LIST = 3  # Suspects that a small model is given in turn.
_ANGLES: tuple[Angle, ...] = ("sentence", "examples", "sentence", "test", "sentence", "examples")


@dataclass(frozen=True)
class Conversation:
    messages: tuple[Message, ...]
    shown: tuple[Excerpt, ...]
    strategy: str
    short: bool = False
    rewrite: bool = False  # The model is not shown the body that it replaces.
    restarts: int = 0  # Conversations about this group that were abandoned before it.

    @property
    def turns(self) -> int:
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)


@dataclass(frozen=True)
class Exchange:
    """A question and its answer."""

    conversation: Conversation
    reply: str
    actions: tuple[Action, ...]


def opening(task: Task, size: int, notes: str, strategy: str) -> Conversation:
    notes = clip(notes, size // 4)
    room = max(size - len(prompts.SYSTEM) - len(notes), size // 3)
    brief = full_brief(task.failures, task.suspects, task.evidence, room)
    text = f"{brief.text}\n\n{notes}".strip()
    return Conversation(
        (Message("system", prompts.SYSTEM), Message("user", text)), brief.shown, strategy
    )


def with_other_suspects(task: Task, shown: Sequence[Excerpt]) -> Task:
    rest = sorted(task.suspects[_ALWAYS_SHOWN:], key=lambda suspect: is_within(suspect, shown))
    return replace(task, suspects=(*task.suspects[:_ALWAYS_SHOWN], *rest))


def narrowed(task: Task) -> Task:
    return replace(task, failures=task.failures[:1], suspects=task.suspects[:1])


def short(task: Task, size: int, tries: int, extra: str) -> Conversation | None:
    """A one-message conversation for a small model, or None if no suspect fits its window.

    Such a model learns little from a history, so each try is a new question.
    """
    evidence = task.evidence
    briefs = [short_brief(task.failures, s, evidence) for s in task.suspects[: 2 * _SHORT_LIST]]
    suspects = [brief.shown[0] for brief in briefs if len(brief.text) <= size][:_SHORT_LIST]
    if not suspects:
        return None
    likely = [suspect for suspect in suspects if suspect.score >= 0.6 * suspects[0].score]
    rounds, turn = divmod(tries, len(likely))
    angle = _ANGLES[rounds % len(_ANGLES)]
    brief = short_brief(task.failures, likely[turn], evidence, angle)
    text = f"{clip(extra, size // 4)}\n\n{brief.text}".strip()
    strategy = f"one suspect, by {angle}"
    return Conversation((Message("user", text),), brief.shown, strategy, True, angle == "examples")


def continued(last: Exchange, task: Task, size: int, redact: Redactor) -> Conversation:
    """Add the reply and what came of it: answers, or the miss with any code that it points to."""
    parts, shown, strategy = [], last.conversation.shown, "answers"
    for action in last.actions:
        if isinstance(action, LookUp):
            text, more = lookups.answer(action.queries, task.evidence, size, redact)
        else:
            attempt = task.history[-1]
            details, more = _details(attempt, task, shown, size)
            cut_off = isinstance(action, Malformed) and action.cut_off
            text = prompts.feedback(attempt, details, cut_off=cut_off)
            strategy = f"feedback on: {attempt.verdict.fault}"
        parts.append(text)
        shown = (*shown, *more)
    messages = (
        *last.conversation.messages,
        Message("assistant", clip(last.reply, _LONGEST_ECHO) or "(nothing)"),
        Message("user", "\n\n".join(parts)),
    )
    return replace(last.conversation, messages=messages, shown=shown, strategy=strategy)


def _details(
    attempt: Attempt, task: Task, shown: Sequence[Excerpt], size: int
) -> tuple[str, tuple[Excerpt, ...]]:
    """How the tests failed with the edit, and the code that this newly points to."""
    verdict, broken = attempt.verdict, set(attempt.verdict.broken)
    if not verdict.failures:
        return "", ()
    failures = [f for f in verdict.failures if f.nodeid in broken] or verdict.failures
    evidence = replace(task.evidence, calls={**task.evidence.calls, **verdict.calls})
    details = describe(failures, evidence, size // 5, frozenset({task.failures[0].test}))
    if not verdict.broken and not verdict.calls:  # The same failure points to the same code.
        return details, ()
    unseen = [s for s in rank(failures[:20], evidence)[:6] if not is_within(s, shown)]
    code, more = pack(unseen, failures, evidence, size // 3)
    return f"{details}\n\n{code}".strip(), more
