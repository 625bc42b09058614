"""What a child saw while a candidate ran. The guard judges it."""

from dataclasses import dataclass
from typing import Literal

# How a replayed input differs from the one that a test passed in.
Alteration = Literal["none", "one", "all strings", "all numbers", "shape", "hostile"]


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
class Observations:
    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Framework objects and tests that changed code replaced.
    replayed: tuple[Replayed, ...] = ()
    equalities: tuple[Equality, ...] = ()
