"""Defines what a session saves. docs/reviewing.md describes the format.

The field names are the keys of the saved JSON, so renaming one breaks existing sessions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..records import ChallengeTest, Outcome, Stop, Untested
from .hunks import FileEdit

FORMAT = 1
FixState = Literal["offered", "applied", "rejected"]


@dataclass(frozen=True)
class Flag:
    """A Flag marks a place in a patch that the user should review, and names the rule behind it."""

    rule: str
    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Fix:
    """A Fix is one verified patch, with the failing tests that it cured."""

    tests: tuple[str, ...]
    fixer: str
    explanation: str
    evidence: tuple[str, ...]
    flags: tuple[Flag, ...]
    diff: str  # For display only: it is redacted, and has plain line endings.
    state: FixState = "offered"
    reason: str = ""  # Why the user rejected the fix.
    uncovered: int = 0  # Tests that pass, and that a collection error in `tests` had hidden.


@dataclass(frozen=True)
class Unverified:
    """An Unverified holds edits that are saved for the user to read, and are never applied.

    A draft is an unfinished repair. Advice is an edit to tests, from a model that gave up.
    """

    kind: Literal["draft", "advice"]
    tests: tuple[str, ...]
    explanation: str
    diff: str
    finding: str  # What running the tests with these edits showed.


@dataclass(frozen=True)
class BrokeAt:
    """BrokeAt names the first commit at which some tests failed."""

    commit: str
    subject: str
    tests: tuple[str, ...]


@dataclass(frozen=True)
class SavedClue:
    """A SavedClue is one thing that was found out about why some tests failed."""

    tests: tuple[str, ...]
    text: str
    detail: str  # This is a diff, code or a list, or else empty.


@dataclass(frozen=True)
class SessionResult:
    """A SessionResult is the content of `session.json`."""

    format: int
    outcome: Outcome
    stop: Stop
    iterations: int
    fixed: tuple[str, ...]
    remaining: tuple[str, ...]
    patch: str | None  # The path of `fix.patch` from the root; None if nothing was fixed.
    applied: bool
    flags: tuple[Flag, ...]
    id: str = ""
    message: str = ""
    fixes: tuple[Fix, ...] = ()
    notes: tuple[str, ...] = ()
    handover: tuple[str, ...] = ()  # Lines that tell the user about the groups that still fail.
    models: tuple[str, ...] = ()
    tokens: int = 0
    cost_usd: float | None = None
    seconds: float = 0.0
    command: str = "pytest"  # The command that runs the same tests again.
    draft: str | None = None  # The path of `draft.patch`, if there is one.
    advice: str | None = None  # The path of `advice.patch`, if there is one.
    unverified: tuple[Unverified, ...] = ()  # The edits in `draft.patch` and `advice.patch`.
    # For each patch's path, the command that applies it.
    git_apply: Mapping[str, str] = field(default_factory=dict)
    resume: str = ""  # If a cap ended the session, the command that continues the work.
    challenge: tuple[ChallengeTest, ...] = ()
    new_tests: str | None = None  # The path of `tests.patch`, if any challenge test passes.
    new_tests_applied: bool = False
    untested: tuple[Untested, ...] = ()
    not_checked: tuple[str, ...] = ()  # Each sentence names a check that did not run, and why.
    broke_at: tuple[BrokeAt, ...] = ()
    clues: tuple[SavedClue, ...] = ()


@dataclass(frozen=True)
class Step:
    """A Step holds the exact edits that apply one patch, and those that revert it."""

    forward: tuple[FileEdit, ...]
    backward: tuple[FileEdit, ...]
    fingerprint: str  # The same for patches that differ only in comments and layout.


@dataclass(frozen=True)
class Miss:
    """A Miss is a patch that failed, saved so that later sessions can avoid it."""

    tests: tuple[str, ...]
    files: tuple[tuple[str, ...], ...]  # The path and digest of each file that it depends on.
    lesson: str  # The edit and its result, written out for a model.


@dataclass(frozen=True)
class Held:
    """A Held is a patch saved for a later session: a draft, or one that awaits permission."""

    tests: tuple[str, ...]
    explanation: str
    step: Step
    # For a draft, the files that it depends on, as in `Miss`.
    files: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class SavedChallenge:
    """A SavedChallenge is a module of challenge tests, for a session that takes up its fixes."""

    tests: tuple[str, ...]  # The failures that it is about.
    beside: str  # The test module beside which it runs.
    text: str
    objections: Mapping[str, str]  # The fixer's, by the name of the challenge test.
    changed_patch: tuple[str, ...]  # The challenge tests that made the fixer change its patch.
    fitted: Mapping[str, str]  # The guard's doubt for each test that the patch seems fitted to.


@dataclass(frozen=True)
class Ledger:
    """A Ledger is the content of `ledger.json`: what apply, revert and later sessions need."""

    steps: tuple[Step, ...] = ()  # One for each of `SessionResult.fixes`, in the same order.
    misses: tuple[Miss, ...] = ()
    held: tuple[Held, ...] = ()  # Patches that were not run because of a hazard.
    drafts: tuple[Held, ...] = ()
    challenges: tuple[SavedChallenge, ...] = ()
    new_tests: Step | None = None  # The edits of `tests.patch`.


def empty_result(outcome: Outcome, stop: Stop, remaining: tuple[str, ...] = ()) -> SessionResult:
    """Return a minimal result, with no id, no fixes and nothing spent."""
    return SessionResult(FORMAT, outcome, stop, 0, (), remaining, None, False, ())
