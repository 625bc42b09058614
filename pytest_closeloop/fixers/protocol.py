"""What every fixer is given, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..core.tree import Tree
from ..patches import Patch
from ..records import Excerpt, Failure, Proposal, Verdict


@dataclass(frozen=True)
class Task:
    """One group of failures, in the best state verified so far."""

    failures: tuple[Failure, ...]
    suspects: tuple[Excerpt, ...]
    tree: Tree

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)


@dataclass(frozen=True)
class Attempt:
    fixer: str
    proposal: Proposal
    patch: Patch | None  # None if the proposal never became one.
    verdict: Verdict
    notes: tuple[str, ...] = ()  # What was not done just as the proposal has it.


class Fixer(Protocol):
    """It only proposes. Whoever it is, its proposals pass the same guard and the same tests."""

    @property
    def name(self) -> str: ...

    def propose(self, task: Task, history: Sequence[Attempt]) -> Proposal | None:
        """None when it has nothing more to offer."""
