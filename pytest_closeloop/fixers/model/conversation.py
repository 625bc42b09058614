"""Builds what one model is told about one group of failures, turn by turn.

A conversation only grows at its end, so that the endpoint's prompt cache hits. All sizes are in
characters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...context.brief import append_other_groups, write_first_brief, write_follow_up
from ...context.failures import describe
from ...context.packing import is_within, pack
from ...context.short import short_brief
from ...context.suspects import rank
from ...core.text import clip
from ...records import Brief, Excerpt, Message, Proposal
from ..protocol import Action, Attempt, LookUp, Malformed, Task, Undo
from . import prompts

_LONGEST_ECHO = 6000  # A reply is cut to this size in the history; one whose edits stay gets more.
_SUSPECTS_ALWAYS_SHOWN = 2  # The top suspects keep their place in every fresh start.
_SHORT_BRIEF_SUSPECTS = 3  # How many suspects a small model is asked about, one at a time.
_SHORT_BRIEF_SHARE = 0.8  # Each of them needs this share of the best score.


@dataclass(frozen=True)
class Conversation:
    """A Conversation is the messages of one request, with how they were chosen."""

    messages: tuple[Message, ...]
    shown: tuple[Excerpt, ...]  # The code that the model has seen in these messages.
    strategy: str  # Why this question is asked, in a few words for the log.
    short: bool = False  # Whether it uses the short brief.
    restarts: int = 0  # How many conversations about this group were abandoned before it.

    @property
    def turns(self) -> int:
        """Return how many of the model's replies the messages hold."""
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)

    def ending_with(self, text: str) -> "Conversation":
        """Return the conversation with `text` added to its last message."""
        *earlier, last = self.messages
        return replace(self, messages=(*earlier, Message("user", f"{last.content}\n\n{text}")))


@dataclass(frozen=True)
class Exchange:
    """An Exchange is a question to the model, with its reply."""

    conversation: Conversation
    revision: int  # This is the revision of the tree that the question was about.
    author: str
    reply: str
    actions: tuple[Action, ...]

    @property
    def queries(self) -> list[str]:
        """Return the look-ups that the reply asked for."""
        return [q for action in self.actions if isinstance(action, LookUp) for q in action.queries]

    def attempt_in(self, task: Task) -> Attempt | None:
        """Return the attempt that the reply led to, or None if it did not try to edit."""
        if not any(isinstance(action, Proposal | Malformed) for action in self.actions):
            return None
        return next((a for a in reversed(task.history) if a.author == self.author), None)


def start_full(task: Task, size: int, grown_size: int, notes: str, strategy: str) -> Conversation:
    """Start a conversation with the system prompt, the full brief and `notes`.

    The task's own group gets about `size` characters. With the other open groups, the prompt may
    reach `grown_size`.
    """
    parts = (prompts.describe_kept_edits(task, size // 8), clip(notes, size // 4))
    notes = "\n\n".join(filter(None, parts))
    room = max(size - len(prompts.SYSTEM) - len(notes), size // 3)
    brief = write_first_brief(task.failures, task.suspects, task.evidence, room)
    brief = append_other_groups(brief, task.others, task.evidence, room + grown_size - size)
    text = f"{brief.text}\n\n{notes}".strip()
    return Conversation(
        (Message("system", prompts.SYSTEM), Message("user", text)), brief.shown, strategy
    )


def with_other_suspects(task: Task, shown: Sequence[Excerpt]) -> Task:
    """Return the task with the suspects not yet `shown` moved up, right behind the top ones."""
    rest = sorted(
        task.suspects[_SUSPECTS_ALWAYS_SHOWN:], key=lambda suspect: is_within(suspect, shown)
    )
    return replace(task, suspects=(*task.suspects[:_SUSPECTS_ALWAYS_SHOWN], *rest))


def with_one_suspect(task: Task) -> Task:
    """Return the task reduced to its first failure and its top suspect."""
    return replace(task, failures=task.failures[:1], suspects=task.suspects[:1], others=())


def start_short(task: Task, size: int, tries: int, extra: str) -> Conversation | None:
    """Start a one-message conversation for a small model; None if no suspect fits in `size`.

    Such a model does best if it is simply asked again, so it hears nothing of its misses. `tries`
    counts the earlier questions, which take turns among the suspects that score near the best.
    `extra` is the text from the user's hooks.
    """
    evidence = task.evidence
    best = task.suspects[: 2 * _SHORT_BRIEF_SUSPECTS]
    fitting = [s for s in best if len(short_brief(task.failures, s, evidence).text) <= size]
    suspects = fitting[:_SHORT_BRIEF_SUSPECTS]
    if not suspects:
        return None
    likely = [s for s in suspects if s.score >= _SHORT_BRIEF_SHARE * suspects[0].score]
    brief = short_brief(task.failures, likely[tries % len(likely)], evidence)
    text = "\n\n".join(filter(None, [clip(extra, size // 4), brief.text]))
    return Conversation((Message("user", text),), brief.shown, "one suspect", short=True)


def extend(last: Exchange, task: Task, size: int, answers: Brief) -> Conversation:
    """Return the last conversation, plus the model's reply and our response to it.

    The response holds the result of the reply's edits, any code that this result points to, and the
    `answers` to its look-ups.
    """
    shown, strategy, echo = (*last.conversation.shown, *answers.shown), "answers", _LONGEST_ECHO
    parts = [prompts.DROPPED] if Undo() in last.actions else []
    if attempt := last.attempt_in(task):
        details = _feedback_details(attempt, task, shown, size)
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


def _feedback_details(attempt: Attempt, task: Task, shown: Sequence[Excerpt], size: int) -> Brief:
    """Describe how the tests fail after an attempt, with any suspects not yet `shown`.

    For a miss, tests that it broke take precedence. For edits that were kept and run, this is the
    brief for the next step.
    """
    verdict, broken = attempt.verdict, set(attempt.verdict.broken)
    if not attempt.is_miss and not attempt.proposal.more:
        return write_follow_up(task.failures, task.suspects, task.evidence, shown, size * 2 // 3)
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
