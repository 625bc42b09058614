"""These records hold what a child saw, for the guard to judge or for a brief to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

# This says how an invented input differs from the test's own. "near" and "far" replace one value
# (see `runs/child/nearby.py`), "shape" shortens or lengthens a list, and "again" is a repeat. "odd"
# gives a degenerate value, or an equal one of another type.
Alteration = Literal["none", "again", "near", "far", "odd", "all strings", "all numbers", "shape"]


@dataclass(frozen=True)
class Call:
    """A Call holds one call's arguments and outcome, as text."""

    arguments: Mapping[str, str]
    outcome: str  # Examples are "returned 3" and "raised KeyError('a')".
    variables: Mapping[str, str]  # These are its changed arguments and, if asked for, locals.


@dataclass(frozen=True)
class Calls:
    """Calls holds the recorded calls of one function in one test."""

    count: int
    kept: tuple[Call, ...]  # These are all the calls, or as many first as last ones.
    is_complete: bool = True  # It is False if the recording stopped early.


@dataclass(frozen=True)
class Opened:
    """Opened says that project code opened a file of the project."""

    path: str
    by: str  # The code of this project file opened it.
    line: int
    by_test: bool
    given: bool  # A test handed its path, or a folder above it, to the source.
    nodeid: str = ""  # This test was running. It is empty during collection.


@dataclass(frozen=True)
class Equality:
    """Equality says how a changed `__eq__` that held fared with one side altered."""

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
    original: str = ""  # This is the value that was replaced, as text.
    label: str = ""  # This is the changed code, for a person to read.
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
    lines: Mapping[str, tuple[int, ...]]  # A test ran these lines of the source, by path.
    details: str = ""  # This is a call's whole result, and its arguments as it left them.
    completed: tuple[int, ...] = ()  # A test reached these lines of its own, and failed none.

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
class PairedTrials:
    """PairedTrials holds what old and new code made of one test's or one call's inputs."""

    name: str  # This is a test's node id, or the qualified name of the called function.
    path: str  # This is the function's file. It is empty for a test.
    pairs: tuple[Pair, ...]  # The first has the unaltered input.
    is_complete: bool  # There was time for all the inputs.
    is_steady: bool = True  # The new code gives the same answer when a call is repeated.
    test: str = ""  # This test made the call.


@dataclass(frozen=True)
class Observations:
    """Observations holds all that the guard's dynamic rules may look at."""

    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Changed code replaced these framework objects and tests.
    equalities: tuple[Equality, ...] = ()
    comparisons: tuple[PairedTrials, ...] = ()
    is_a_sample: bool = False  # More passing tests run the changed code than were varied.

    @property
    def tests(self) -> list[PairedTrials]:
        return [comparison for comparison in self.comparisons if not comparison.path]

    @property
    def calls(self) -> list[PairedTrials]:
        return [comparison for comparison in self.comparisons if comparison.path]
