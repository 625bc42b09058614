"""Defines the events that the loop announces to the journal, the terminal and users' hooks."""

from collections.abc import Callable
from dataclasses import dataclass

from .records import ChallengeTest


@dataclass(frozen=True)
class Event:
    """Event is the base of all events. The journal saves the class name in the field `event`."""


@dataclass(frozen=True)
class Started(Event):
    """The session has begun, with these failing tests."""

    failures: tuple[str, ...]
    max_iterations: int


@dataclass(frozen=True)
class ModelChosen(Event):
    """A model was chosen. This is announced before any source is sent to it."""

    model: str
    endpoint: str
    window: int | None  # The context window in tokens, if it is known.
    priced: bool  # Whether the model's price is known.


@dataclass(frozen=True)
class Working(Event):
    """A stage has made progress. These events are too frequent to be saved in the journal."""

    stage: str
    done: int = 0
    total: int = 0
    detail: str = ""  # Extra text to show, such as the line that a model is writing.


@dataclass(frozen=True)
class Asked(Event):
    """A request is being sent to a model."""

    iteration: int
    model: str
    tests: tuple[str, ...]
    strategy: str
    context: tuple[str, ...]  # Each definition that the model is shown, and why.
    prompt: str
    temperature: float
    is_temperature_sent: bool = True  # If it is not, the server uses its own.


@dataclass(frozen=True)
class Answered(Event):
    """A model has replied. `tokens` and `cost_usd` are the session's totals so far."""

    iteration: int
    reply: str
    tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class LookedUp(Event):
    """A reply asked for code or values, in place of an edit."""

    lookups: tuple[str, ...]


@dataclass(frozen=True)
class Proposed(Event):
    """A fixer's edits have become a patch."""

    fixer: str
    explanation: str
    diff: str
    notes: tuple[str, ...] = ()  # Each note says how the patch differs from the reply.


@dataclass(frozen=True)
class StageDone(Event):
    """A stage of verification has run."""

    stage: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Judged(Event):
    """An attempt has its verdict."""

    fault: str | None  # The stage at fault, or None for a candidate that verified.
    message: str
    fixed: tuple[str, ...] = ()
    uncovered: int = 0  # Tests that pass, and that a collection error in `fixed` had hidden.
    is_provisional: bool = False  # The last run has yet to confirm the fix, and may refuse it.


@dataclass(frozen=True)
class Challenged(Event):
    """Challenge tests have run on the old code and on a patch."""

    tests: tuple[ChallengeTest, ...]


@dataclass(frozen=True)
class Drafted(Event):
    """An edit has joined the draft or, if `paths` is empty, the draft was dropped."""

    paths: tuple[str, ...]  # All the files that the draft changes.
    # The tests that now fail later than they did. It is empty if the edit was not run.
    further: tuple[str, ...] = ()


@dataclass(frozen=True)
class Escalated(Event):
    """A model is stuck. `to` is the next model, or None when a person has to take over."""

    tests: tuple[str, ...]
    reason: str
    to: str | None


@dataclass(frozen=True)
class Noted(Event):
    """There is something that the user should know. The summary repeats it."""

    message: str


@dataclass(frozen=True)
class Stopped(Event):
    """The session has ended. `stop` is a `records.Stop`, and `outcome` a `records.Outcome`."""

    stop: str
    outcome: str
    message: str


Emit = Callable[[Event], None]
