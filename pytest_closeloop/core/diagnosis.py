"""Defines what is found out about why tests fail, and the result of `--closeloop-explain`."""

from dataclasses import dataclass

from ..patches import Patch
from ..records import Excerpt


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    patch: Patch


@dataclass(frozen=True)
class Clue:
    """A Clue is one thing that was found out about some failures. Every finder yields these."""

    tests: tuple[str, ...]
    text: str  # This is a sentence. It is empty if the clue only adds suspects.
    detail: str = ""  # This is a diff, code or a list, to be shown as it is.
    # Each one's score is the share of the best suspect's score that it gains.
    suspects: tuple[Excerpt, ...] = ()
    advice: str = ""  # Only a model is told this.
    commit: Commit | None = None  # The tests first failed at this commit.


@dataclass(frozen=True)
class Lead:
    """A Lead is a definition that may hold the fault."""

    target: str
    place: str  # Where the definition is, as `path:line`.
    reason: str
    calls: tuple[str, ...]  # The calls to it that the cause's first test made.


@dataclass(frozen=True)
class Cause:
    """A Cause describes a group of failing tests that probably have one fault."""

    tests: tuple[str, ...]
    error: str
    facts: tuple[str, ...]  # Where the error was raised, and what else is known about it.
    leads: tuple[Lead, ...]
    clues: tuple[Clue, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    """A Diagnosis holds the likely causes of a run's failures, and notes for the user."""

    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
