"""What a child saw while tests ran: for the guard to judge, or for a brief to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# How a replayed input differs from the one that a test passed in.
Alteration = Literal["none", "one", "all strings", "all numbers", "shape", "hostile"]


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
class Trial:
    """One input, and what old and new code made of it."""

    alteration: Alteration
    leaf: int  # Which value was altered, for "one".
    old: str  # A description; that of an exception starts with "!".
    new: str
    old_raise: str = ""  # The place of the `raise` statement that the old code reached.
    old_result: str = ""  # These two leave out what became of the arguments.
    new_result: str = ""
    call: str = ""  # As a person would write it.


@dataclass(frozen=True)
class Replayed:
    """A call that a repaired test made. The first trial is the call itself."""

    path: str
    name: str
    leaves: tuple[str, ...]  # The numbers and strings in its arguments, as `repr` gives them.
    trials: tuple[Trial, ...]
    repeats: bool = True  # The new code answers the same when asked again.


@dataclass(frozen=True)
class Equality:
    """A comparison that held through changed code, tried again on altered values."""

    path: str
    name: str
    tried: int
    still_equal: int
    against_plain: bool  # The other side was a number, string or the like.


@dataclass(frozen=True)
class LineOutcome:
    """What came of one line of a test."""

    line: int
    code: str
    text: str  # "gave VALUE" or "raised NAME".


@dataclass(frozen=True)
class VariantRun:
    """One run of a test with one of its values changed."""

    site: str  # Which value. Empty for the test as it is written.
    original: str
    label: str  # The changed code.
    passed: bool
    outcomes: tuple[LineOutcome, ...]
    lines: Mapping[str, tuple[int, ...]]  # Of the source that ran, by path.


@dataclass(frozen=True)
class VariedTest:
    nodeid: str
    pairs: tuple[tuple[VariantRun, VariantRun], ...]  # On old and new code. First, as written.
    is_complete: bool  # There was time for all its variants.


@dataclass(frozen=True)
class Observations:
    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Framework objects and tests that changed code replaced.
    replayed: tuple[Replayed, ...] = ()
    equalities: tuple[Equality, ...] = ()
    varied: tuple[VariedTest, ...] = ()
    is_a_sample: bool = False  # More passing tests run the changed code than were varied.
