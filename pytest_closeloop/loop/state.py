"""All that the loop knows. Each step takes one state and returns the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..fixers.protocol import Attempt
from ..llm.budget import Budget
from ..records import Verdict
from ..sessions.result import Miss
from ..verify.state import SuiteState
from .drafts import Advice, Draft
from .groups import Group


@dataclass(frozen=True)
class Pending:
    """A provisional fix."""

    state: SuiteState  # With it.
    group: Group | None  # As it was then, to go on from if the fix is to blame.


@dataclass(frozen=True)
class LoopState:
    verified: SuiteState  # The base of all further attempts.
    budget: Budget
    grouped_on: SuiteState | None = None  # The base that the groups were formed for.
    groups: tuple[Group, ...] = ()
    kept: tuple[Attempt, ...] = ()  # The fixes that led to `verified`.
    pending: tuple[Pending, ...] = ()  # For the last of those, until the last run.
    confirmed: SuiteState | None = None  # The state before the pending ones.
    shelved: tuple[Attempt, ...] = ()  # Fixes that came after one that was taken back.
    # The best verified answer so far, while more answers to the same question are awaited.
    leader: tuple[Attempt, SuiteState] | None = None
    misses: tuple[Miss, ...] = ()  # For later sessions.
    held: tuple[tuple[tuple[str, ...], Attempt], ...] = ()  # Unrun for a hazard, with its tests.
    advice: tuple[Advice, ...] = ()
    refused: Mapping[str, Verdict] = field(default_factory=dict)  # On this base, by fingerprint.

    def with_group(self, number: int, group: Group) -> "LoopState":
        return replace(self, groups=(*self.groups[:number], group, *self.groups[number + 1 :]))

    def with_draft(self, number: int, draft: Draft | None) -> "LoopState":
        """The state in which a group has another draft, and so other suspects."""
        return self.with_group(number, replace(self.groups[number], draft=draft, suspects=None))

    def with_base(self, verified: SuiteState) -> "LoopState":
        """The state on another base. What was worked out for the old one is dropped."""
        return replace(self, verified=verified, refused={})

    def with_contender(self, attempt: Attempt, verified: SuiteState) -> "LoopState":
        """The state with a verified attempt as its leader, if that beats the present one."""
        is_better = self.leader is None or _merit(attempt) > _merit(self.leader[0])
        return replace(self, leader=(attempt, verified)) if is_better else self

    def with_leader_kept(self, group: Group | None = None) -> "LoopState":
        """The state in which the leader, if there is one, has become a fix of that group."""
        if self.leader is None:
            return self
        attempt, verified = self.leader
        state = replace(self.with_base(verified), kept=(*self.kept, attempt), leader=None)
        if not verified.is_provisional:
            return state
        confirmed = self.confirmed if self.pending else self.verified
        return replace(
            state, confirmed=confirmed, pending=(*self.pending, Pending(verified, group))
        )


def _merit(attempt: Attempt) -> tuple[int, int, int]:
    """More tests fixed, then fewer doubts, then a smaller patch."""
    size = len(attempt.patch.data) if attempt.patch else 0
    return len(attempt.verdict.fixed), -len(attempt.verdict.findings), -size
