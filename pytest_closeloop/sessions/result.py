"""What a session saves. docs/reviewing.md describes the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..records import Outcome, Stop
from .hunks import FileEdit

FORMAT = 1
FixState = Literal["offered", "applied", "rejected"]


@dataclass(frozen=True)
class Flag:
    rule: str
    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Fix:
    """One verified step: a group of failures, and what cured them."""

    tests: tuple[str, ...]
    fixer: str
    explanation: str
    evidence: tuple[str, ...]
    flags: tuple[Flag, ...]
    diff: str  # For reading: redacted, and with plain line endings.
    state: FixState = "offered"
    reason: str = ""  # Of a rejection.
    uncovered: int = 0  # Tests that pass, and that a collection error in `tests` had hidden.


@dataclass(frozen=True)
class Unverified:
    """Edits that are saved for the user and never applied."""

    kind: Literal["draft", "advice"]
    tests: tuple[str, ...]
    explanation: str
    diff: str
    finding: str  # What running it showed.


@dataclass(frozen=True)
class SessionResult:
    """The content of `session.json`."""

    format: int
    outcome: Outcome
    stop: Stop
    iterations: int
    fixed: tuple[str, ...]
    remaining: tuple[str, ...]
    patch: str | None
    applied: bool
    flags: tuple[Flag, ...]
    id: str = ""
    message: str = ""
    fixes: tuple[Fix, ...] = ()
    notes: tuple[str, ...] = ()
    handover: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    tokens: int = 0
    cost_usd: float | None = None
    seconds: float = 0.0
    command: str = "pytest"  # Runs the same tests again.
    draft: str | None = None
    advice: str | None = None
    unverified: tuple[Unverified, ...] = ()  # What those two hold.
    git_apply: Mapping[str, str] = field(default_factory=dict)  # A command, by patch's path.
    resume: str = ""  # At a cap, the command that goes on from there.


@dataclass(frozen=True)
class Step:
    """The exact edits of one fix, both ways."""

    forward: tuple[FileEdit, ...]
    backward: tuple[FileEdit, ...]
    fingerprint: str


@dataclass(frozen=True)
class Miss:
    """A patch that failed, for later sessions to avoid."""

    tests: tuple[str, ...]
    files: tuple[tuple[str, ...], ...]  # The path and digest of each file that it rested on.
    lesson: str


@dataclass(frozen=True)
class Held:
    """A patch that is no fix yet, for a later session: a draft, or one unrun for a hazard."""

    tests: tuple[str, ...]
    explanation: str
    step: Step
    files: tuple[tuple[str, ...], ...] = ()  # Of a draft; as in `Miss`.


@dataclass(frozen=True)
class Ledger:
    """The content of `ledger.json`. Its steps match the result's fixes."""

    steps: tuple[Step, ...] = ()
    misses: tuple[Miss, ...] = ()
    held: tuple[Held, ...] = ()
    drafts: tuple[Held, ...] = ()


def without_session(outcome: Outcome, stop: Stop, remaining: tuple[str, ...] = ()) -> SessionResult:
    return SessionResult(FORMAT, outcome, stop, 0, (), remaining, None, False, ())
