"""Holds all that the loop knows. Each step takes one state and returns the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ..fixers.protocol import Attempt
from ..llm.budget import Budget
from ..patches import Patch
from ..records import Verdict
from ..sessions.result import Miss
from ..verify.candidate import History
from ..verify.challenge import Challenge
from ..verify.state import SuiteState
from ..verify.untested import Coverage
from .drafts import Advice, Draft
from .groups import Group

FixStatus = Literal["held", "leading", "provisional", "confirmed", "shelved"]


@dataclass(frozen=True)
class TrackedFix:
    """A TrackedFix is a patch that the loop has not given up on. Its status is one of these:

    held         It has a hazard, and has not run. A later session may, if the user allows that.
    leading      It is the best verified answer so far, while more answers are awaited.
    provisional  It is part of the base, and awaits the last run.
    confirmed    It is part of the base, and the whole selection has run with it.
    shelved      It came after a fix that was taken back, and is judged again once it fits.
    """

    status: FixStatus
    attempt: Attempt
    patch: Patch
    before: SuiteState  # The patch applies to this state.
    after: SuiteState  # This is the state with it, or `before` again if it has not run.
    group: Group | None = None  # If the fix is taken back, its group goes on from here.


@dataclass(frozen=True)
class TrackedChallenge:
    """A TrackedChallenge is a module of challenge tests, with the failures that it is about."""

    tests: tuple[str, ...]
    challenge: Challenge


@dataclass(frozen=True)
class LoopState:
    """A LoopState is a session at one moment. Whatever ends the session, the latest one is saved.

    These invariants hold between any two steps:

    - `base.tree` is the user's files with the patches of `kept` applied in order.
    - In `kept`, the confirmed fixes come before the provisional ones. A confirmed fix is never
      taken back, so a test that has passed in a whole run keeps passing. `mending` may replace one,
      but only by a confirmed fix with which no more tests fail.
    - At most one fix is leading, and only while its question is open.
    - `revision` grows whenever `base` is replaced. While `grouped_at` is behind it, the groups and
      their drafts describe an older base, and no fixer may be asked.
    - `budget` holds every request that was answered, even if the answer was never judged.
    """

    base: SuiteState  # Every new attempt is made on this.
    budget: Budget
    revision: int = 0
    grouped_at: int = -1  # The groups were formed for this revision.
    groups: tuple[Group, ...] = ()
    fixes: tuple[TrackedFix, ...] = ()
    history: History = field(default_factory=History)  # This is passed to each judgement.
    misses: tuple[Miss, ...] = ()  # These are saved for later sessions to avoid.
    advice: tuple[Advice, ...] = ()
    challenges: tuple[TrackedChallenge, ...] = ()  # Their new side is `base`.
    coverage: Coverage = field(default_factory=Coverage)  # It is filled in once `base` is final.
    # These patches were refused on this base. The key is a patch's fingerprint.
    refused: Mapping[str, Verdict] = field(default_factory=dict)

    def fixes_that_are(self, *statuses: FixStatus) -> list[TrackedFix]:
        return [fix for fix in self.fixes if fix.status in statuses]

    @property
    def kept(self) -> list[TrackedFix]:
        """Return the fixes that are part of the base, in the order in which they apply."""
        return self.fixes_that_are("confirmed", "provisional")

    @property
    def needs_regrouping(self) -> bool:
        return self.grouped_at != self.revision

    def with_group(self, number: int, group: Group) -> "LoopState":
        return replace(self, groups=(*self.groups[:number], group, *self.groups[number + 1 :]))

    def with_draft(self, number: int, draft: Draft | None) -> "LoopState":
        """Return the state in which a group has another draft, and so needs other suspects."""
        return self.with_group(number, replace(self.groups[number], draft=draft, suspects=None))

    def with_base(self, base: SuiteState) -> "LoopState":
        """Return the state on another base. A patch that was refused may succeed there."""
        return replace(self, base=base, revision=self.revision + 1, refused={})

    def with_fixes(self, status: FixStatus, *fixes: TrackedFix) -> "LoopState":
        """Return the state in which these fixes stand in place of all that had this status."""
        return replace(self, fixes=(*(f for f in self.fixes if f.status != status), *fixes))

    def with_contender(self, attempt: Attempt, patch: Patch, after: SuiteState) -> "LoopState":
        """Return the state in which a verified patch leads, unless a better one does."""
        contender = TrackedFix("leading", attempt, patch, self.base, after)
        best = max([*self.fixes_that_are("leading"), contender], key=_merit)
        return self.with_fixes("leading", best)

    def with_challenge(self, number: int, challenge: Challenge) -> "LoopState":
        changed = replace(self.challenges[number], challenge=challenge)
        others = self.challenges
        return replace(self, challenges=(*others[:number], changed, *others[number + 1 :]))

    def fix_in_doubt(self, tracked: TrackedChallenge, name: str) -> int:
        """Return the position in `kept` of the fix that a failing challenge test is about.

        That is a fix whose code the test ran, and else the one whose tests ran most of the same.
        """
        ran = tracked.challenge.calls_of(name)

        def closeness(number: int) -> tuple[bool, bool, int]:
            fix = self.kept[number]
            cured, by_test = fix.attempt.verdict.fixed, fix.before.calls.by_test
            shared = ran.intersection(t for nodeid in cured for t in by_test.get(nodeid, ()))
            is_subject = not set(cured).isdisjoint(tracked.tests)
            return not ran.isdisjoint(fix.patch.targets), is_subject, len(shared)

        return max(range(len(self.kept)), key=closeness)

    def keep_leader(self, group: Group | None = None) -> "LoopState":
        """Return the state in which the leading fix, if there is one, is part of the base."""
        for leader in self.fixes_that_are("leading"):
            status: FixStatus = "provisional" if leader.after.is_provisional else "confirmed"
            kept = replace(leader, status=status, group=group)
            return self.with_fixes("leading", kept).with_base(leader.after)
        return self


def _merit(fix: TrackedFix) -> tuple[int, int, int]:
    """Return a key that prefers more tests fixed, then fewer flags, then a smaller patch."""
    verdict = fix.attempt.verdict
    return len(verdict.fixed), -len(verdict.findings), -len(fix.patch.data)
