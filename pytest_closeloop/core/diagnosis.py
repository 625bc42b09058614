"""What `--closeloop-explain` found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lead:
    """A definition that may hold the fault."""

    target: str
    place: str  # path:line
    reason: str
    calls: tuple[str, ...]  # In the cause's first test.


@dataclass(frozen=True)
class Cause:
    tests: tuple[str, ...]
    error: str
    facts: tuple[str, ...]  # Where it was raised, and what else is known of it.
    leads: tuple[Lead, ...]


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()
