"""Defines the result of `--closeloop-explain`."""

from dataclasses import dataclass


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


@dataclass(frozen=True)
class Diagnosis:
    """A Diagnosis holds the likely causes of a run's failures, and notes for the user."""

    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
