"""What a child saw while tests ran: for the guard to judge, or for a brief to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

# This says how an invented input differs from the test's own. "near" and "far" replace one value
# (see `runs/child/nearby.py`), "shape" shortens or lengthens a list, and "again" is a repeat.
Alteration = Literal["none", "again", "near", "far", "all strings", "all numbers", "shape"]


@dataclass(frozen=True)
class Call:
    arguments: Mapping[str, str]
    outcome: str  # Such as "returned 3" or "raised KeyError('a')".
    variables: Mapping[str, str]  # At its end: arguments that changed and, if asked for, locals.


@dataclass(frozen=True)
class Calls:
    """Of one function, in one test."""

    count: int
    kept: tuple[Call, ...]  # All of them, or as many first as last ones.
    is_complete: bool = True  # Else the recording stopped early.


@dataclass(frozen=True)
class Opened:
    path: str
    by: str  # The project file whose code opened it.
    line: int
    by_test: bool
    given: bool  # A test handed its path, or a folder above it, to the source.


@dataclass(frozen=True)
class Equality:
    """A comparison that held through changed code, tried again on altered values."""

    path: str
    name: str
    tried: int
    still_equal: int
    against_plain: bool  # The other side was a number, string or the like.


@dataclass(frozen=True)
class Input:
    """An Input says what was changed in a test, or in the arguments of a call."""

    alteration: Alteration = "none"
    site: str = ""  # This is the same for all inputs that replace the same value.
    original: str = ""  # That value, as text.
    label: str = ""  # The changed code, for a person to read.
    number: int = 0  # This tells apart inputs whose labels are alike.

    @property
    def key(self) -> tuple[str, str, int]:
        """Return what identifies this input in both versions of the code."""
        return self.site, self.label, self.number


@dataclass(frozen=True)
class LineOutcome:
    """A LineOutcome is what came of one line of a test. A call has one, with the line 0."""

    line: int
    code: str
    text: str  # It is "gave VALUE" or "raised NAME".


@dataclass(frozen=True)
class Trial:
    """A Trial is one run of one input on one version of the code."""

    input: Input
    passed: bool  # The test passed, or the call returned.
    outcomes: tuple[LineOutcome, ...]
    lines: Mapping[str, tuple[int, ...]]  # The lines of the source that a test ran, by path.
    details: str = ""  # A call's whole result, and its arguments as it left them.

    @property
    def answer(self) -> tuple[str, ...]:
        """Return all that was observed, in a form that compares equal for equal behaviour."""
        return *(outcome.text for outcome in self.outcomes), self.details

    @property
    def result(self) -> str:
        """Return the description of the first value that was given, or an empty string."""
        texts = (outcome.text for outcome in self.outcomes)
        return next((text[len("gave ") :] for text in texts if text.startswith("gave ")), "")

    @property
    def errors(self) -> set[str]:
        """Return the outcomes that are exceptions, each as "raised NAME"."""
        return {outcome.text for outcome in self.outcomes if outcome.text.startswith("raised")}


class Pair(NamedTuple):
    """A Pair holds the trials of one input on the old and on the new code."""

    old: Trial
    new: Trial

    @property
    def input(self) -> Input:
        return self.new.input


@dataclass(frozen=True)
class Comparison:
    """A Comparison holds what old and new code made of one test's or one call's inputs."""

    name: str  # A test's node id, or the qualified name of the function that was called.
    path: str  # The function's file. It is empty for a test.
    pairs: tuple[Pair, ...]  # The first has the unaltered input.
    is_complete: bool  # There was time for all the inputs.
    is_steady: bool = True  # The new code gives the same answer when a call is repeated.


@dataclass(frozen=True)
class Observations:
    """Observations holds all that the guard's dynamic rules may look at."""

    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Framework objects and tests that changed code replaced.
    equalities: tuple[Equality, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    is_a_sample: bool = False  # More passing tests run the changed code than were varied.

    @property
    def tests(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if not comparison.path]

    @property
    def calls(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.path]
