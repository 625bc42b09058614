"""What one model is told about one group of failures, turn by turn.

A conversation only grows at its end, so that the endpoint's prompt cache hits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...context import lookups
from ...context.brief import full_brief, is_within, pack
from ...context.evidence import Evidence
from ...context.failures import describe
from ...context.short import Angle, short_brief
from ...context.suspects import rank
from ...core.redact import Redactor
from ...core.text import clip
from ...records import Excerpt, Message
from ..protocol import Attempt, Task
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

    @property
    def turns(self) -> int:
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)


def opening(task: Task, evidence: Evidence, size: int, notes: str, strategy: str) -> Conversation:
    notes = clip(notes, size // 4)
    room = max(size - len(prompts.SYSTEM) - len(notes), size // 3)
    brief = full_brief(task.failures, task.suspects, evidence, room)
    text = f"{brief.text}\n\n{notes}".strip()
    return Conversation(
        (Message("system", prompts.SYSTEM), Message("user", text)), brief.shown, strategy
    )


def with_other_suspects(task: Task, shown: Sequence[Excerpt]) -> Task:
    rest = sorted(task.suspects[_ALWAYS_SHOWN:], key=lambda suspect: is_within(suspect, shown))
    return replace(task, suspects=(*task.suspects[:_ALWAYS_SHOWN], *rest))


def narrowed(task: Task) -> Task:
    return replace(task, failures=task.failures[:1], suspects=task.suspects[:1])


def short(task: Task, evidence: Evidence, size: int, tries: int, extra: str) -> Conversation | None:
    """For a small model. It learns little from a history, so each try is a new question."""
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


def continued(
    conversation: Conversation,
    reply: str,
    attempt: Attempt,
    task: Task,
    evidence: Evidence,
    size: int,
    redact: Redactor,
) -> Conversation:
    """Add the reply and what came of it: answers, or the miss with any code that it points to."""
    verdict, parts, shown = attempt.verdict, [], conversation.shown
    if attempt.proposal.edits or not attempt.proposal.lookups:
        details = ""
        if verdict.failures:
            failures = [
                f for f in verdict.failures if f.nodeid in verdict.broken
            ] or verdict.failures
            known = frozenset(failure.test for failure in task.failures[:1])
            evidence = replace(evidence, calls={**evidence.calls, **verdict.calls})
            details = describe(failures, evidence, size // 5, known)
            if verdict.broken or verdict.calls:  # The failure has changed, so choose again.
                unseen = [s for s in rank(failures[:20], evidence)[:6] if not is_within(s, shown)]
                code, more = pack(unseen, failures, evidence, size // 3)
                details, shown = f"{details}\n\n{code}".strip(), (*shown, *more)
        parts.append(prompts.feedback(attempt, details))
    if attempt.proposal.lookups:
        answers, more = lookups.answer(attempt.proposal.lookups, evidence, size, redact)
        parts, shown = [*parts, answers], (*shown, *more)
    turn = (
        Message("assistant", clip(reply, _LONGEST_ECHO) or "(nothing)"),
        Message("user", "\n\n".join(parts)),
    )
    strategy = (
        f"feedback on: {verdict.fault}" if attempt.proposal.edits or verdict.message else "answers"
    )
    return Conversation((*conversation.messages, *turn), shown, strategy)
