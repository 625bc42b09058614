"""What the loop announces. The journal, the terminal and users' hooks all listen."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """The base of all events. In the journal, the class name is the field `event`."""


@dataclass(frozen=True)
class Started(Event):
    failures: tuple[str, ...]
    max_iterations: int


@dataclass(frozen=True)
class ModelChosen(Event):
    """Announced before any source is sent."""

    model: str
    endpoint: str
    window: int | None
    priced: bool


@dataclass(frozen=True)
class Working(Event):
    """Progress within a stage. Too frequent for the journal."""

    stage: str
    done: int = 0
    total: int = 0
    detail: str = ""  # Such as the line that a model is writing.


@dataclass(frozen=True)
class Asked(Event):
    iteration: int
    model: str
    tests: tuple[str, ...]
    strategy: str
    context: tuple[str, ...]  # Each definition shown, and why.
    prompt: str
    temperature: float


@dataclass(frozen=True)
class Answered(Event):
    iteration: int
    reply: str
    tokens: int  # These two are the session's totals.
    cost_usd: float | None


@dataclass(frozen=True)
class LookedUp(Event):
    lookups: tuple[str, ...]


@dataclass(frozen=True)
class Proposed(Event):
    fixer: str
    explanation: str
    diff: str
    notes: tuple[str, ...] = ()  # What was kept or left out, unlike in the reply.


@dataclass(frozen=True)
class StageDone(Event):
    stage: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Judged(Event):
    fault: str | None  # The stage at fault, or None for a candidate that verified.
    message: str
    fixed: tuple[str, ...] = ()
    uncovered: int = 0  # Tests that pass, and that a collection error in `fixed` had hidden.
    is_provisional: bool = False  # The last run has yet to confirm it, and may refuse it.


@dataclass(frozen=True)
class Drafted(Event):
    """The draft has taken an edit. With no paths, it was dropped."""

    paths: tuple[str, ...]  # All that it changes.
    further: tuple[
        str, ...
    ] = ()  # The failures that this step got further; none if it did not run.


@dataclass(frozen=True)
class Escalated(Event):
    """`to` is the next model, or None when a person has to take over."""

    tests: tuple[str, ...]
    reason: str
    to: str | None


@dataclass(frozen=True)
class Noted(Event):
    """Something that the user should know; it is repeated in the summary."""

    message: str


@dataclass(frozen=True)
class Stopped(Event):
    stop: str
    outcome: str
    message: str


Emit = Callable[[Event], None]
