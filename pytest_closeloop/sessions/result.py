"""What a session saves. docs/reviewing.md describes the format."""

from dataclasses import dataclass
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
    """A patch that was not run because of a hazard, for a later session that allows it."""

    tests: tuple[str, ...]
    explanation: str
    step: Step


@dataclass(frozen=True)
class Ledger:
    """The content of `ledger.json`. Its steps match the result's fixes."""

    steps: tuple[Step, ...] = ()
    misses: tuple[Miss, ...] = ()
    held: tuple[Held, ...] = ()


def without_session(outcome: Outcome, stop: Stop, remaining: tuple[str, ...] = ()) -> SessionResult:
    return SessionResult(FORMAT, outcome, stop, 0, (), remaining, None, False, ())
