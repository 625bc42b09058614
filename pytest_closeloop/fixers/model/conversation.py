"""What one model is told about one group of failures, turn by turn.

A conversation only grows at its end, so that the endpoint's prompt cache hits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...context.brief import full_brief, next_brief, with_other_groups
from ...context.failures import describe
from ...context.packing import is_within, pack
from ...context.short import Angle, short_brief
from ...context.suspects import rank
from ...core.text import clip
from ...core.tree import Tree
from ...records import Brief, Excerpt, Message, Proposal
from ..protocol import Action, Attempt, LookUp, Malformed, Task, Undo
from . import prompts

_LONGEST_ECHO = 6000  # Characters of a reply that are sent back, unless its edits stand.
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

    def ending_with(self, text: str) -> "Conversation":
        *earlier, last = self.messages
        return replace(self, messages=(*earlier, Message("user", f"{last.content}\n\n{text}")))


@dataclass(frozen=True)
class Exchange:
    """A question and its answer."""

    conversation: Conversation
    tree: Tree  # That it was about.
    author: str
    reply: str
    actions: tuple[Action, ...]

    @property
    def queries(self) -> list[str]:
        return [q for action in self.actions if isinstance(action, LookUp) for q in action.queries]

    def attempt_in(self, task: Task) -> Attempt | None:
        """What came of the reply, if it was more than a look-up."""
        if not any(isinstance(action, Proposal | Malformed) for action in self.actions):
            return None
        return next((a for a in reversed(task.history) if a.author == self.author), None)


def opening(task: Task, size: int, grown_size: int, notes: str, strategy: str) -> Conversation:
    """The leading group takes at most `size` characters, and all together `grown_size`."""
    parts = (prompts.what_stands(task, size // 8), clip(notes, size // 4))
    notes = "\n\n".join(filter(None, parts))
    room = max(size - len(prompts.SYSTEM) - len(notes), size // 3)
    brief = full_brief(task.failures, task.suspects, task.evidence, room)
    brief = with_other_groups(brief, task.others, task.evidence, room + grown_size - size)
    text = f"{brief.text}\n\n{notes}".strip()
    return Conversation(
        (Message("system", prompts.SYSTEM), Message("user", text)), brief.shown, strategy
    )


def with_other_suspects(task: Task, shown: Sequence[Excerpt]) -> Task:
    rest = sorted(task.suspects[_ALWAYS_SHOWN:], key=lambda suspect: is_within(suspect, shown))
    return replace(task, suspects=(*task.suspects[:_ALWAYS_SHOWN], *rest))


def narrowed(task: Task) -> Task:
    return replace(task, failures=task.failures[:1], suspects=task.suspects[:1], others=())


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
    has_missed = task.progress.requests and task.history and task.history[-1].is_miss
    news = prompts.in_one_sentence(task.history[-1]) if has_missed else ""
    brief = short_brief(task.failures, likely[turn], evidence, angle, news)
    text = "\n\n".join(filter(None, [clip(extra, size // 4), brief.text]))
    strategy = f"one suspect, by {angle}"
    return Conversation((Message("user", text),), brief.shown, strategy, True, angle == "examples")


def continued(last: Exchange, task: Task, size: int, answers: Brief) -> Conversation:
    """Adds the reply and what came of it: its result with any code that it points to, answers."""
    shown, strategy, echo = (*last.conversation.shown, *answers.shown), "answers", _LONGEST_ECHO
    parts = [prompts.DROPPED] if Undo() in last.actions else []
    if attempt := last.attempt_in(task):
        details = _details(attempt, task, shown, size)
        cut_off = any(isinstance(action, Malformed) and action.cut_off for action in last.actions)
        parts.append(
            prompts.feedback(attempt, details.text, cut_off=cut_off, has_draft=task.has_draft)
        )
        shown = (*shown, *details.shown)
        strategy = f"feedback on: {attempt.verdict.fault}" if attempt.is_miss else "the next step"
        echo = echo if attempt.is_miss else max(echo, size)
    messages = (
        *last.conversation.messages,
        Message("assistant", clip(last.reply, echo) or "(nothing)"),
        Message("user", "\n\n".join(filter(None, [*parts, answers.text]))),
    )
    return replace(last.conversation, messages=messages, shown=shown, strategy=strategy)


def _details(attempt: Attempt, task: Task, shown: Sequence[Excerpt], size: int) -> Brief:
    """How the tests fail with the edit, and the code that this newly points to."""
    verdict, broken = attempt.verdict, set(attempt.verdict.broken)
    if not attempt.is_miss and not attempt.proposal.more:
        return next_brief(task.failures, task.suspects, task.evidence, shown, size * 2 // 3)
    if not verdict.failures:
        return Brief("", ())
    failures = [f for f in verdict.failures if f.nodeid in broken] or verdict.failures
    evidence = replace(task.evidence, calls={**task.evidence.calls, **verdict.calls})
    details = describe(failures, evidence, size // 5, frozenset({task.failures[0].test}))
    if not verdict.broken and not verdict.calls:  # The same failure points to the same code.
        return Brief(details, ())
    unseen = [s for s in rank(failures[:20], evidence)[:6] if not is_within(s, shown)]
    code, more = pack(unseen, failures, evidence, size // 3)
    return Brief(f"{details}\n\n{code}".strip(), more)
