"""What a fixer is given, and the actions that it may answer with."""

from dataclasses import dataclass, field
from typing import Protocol

from ..context.evidence import Evidence
from ..core.tree import Tree
from ..llm.budget import Budget
from ..patches import Patch
from ..records import Excerpt, Failure, Proposal, Verdict
from .progress import Progress


@dataclass(frozen=True)
class LookUp:
    queries: tuple[str, ...]  # Such as `READ path::name` and `FIND text`.


@dataclass(frozen=True)
class GiveUp:
    reason: str


@dataclass(frozen=True)
class Malformed:
    """A reply that holds nothing usable."""

    reason: str
    cut_off: bool = False
    is_only_prose: bool = False  # It did not even try to edit.


@dataclass(frozen=True)
class Undo:
    """Drop the draft."""


Action = Undo | Proposal | LookUp | GiveUp | Malformed


@dataclass(frozen=True)
class Attempt:
    """A proposal, or a reply that should have held one, and what came of it."""

    author: str
    proposal: Proposal
    patch: Patch | None  # None if the proposal never became one.
    verdict: Verdict
    notes: tuple[str, ...] = ()  # What was not done just as the proposal has it.
    is_drafted: bool = False  # It is no fix, but was kept in the draft.
    withheld: tuple[str, ...] = ()  # The kinds of hazard that alone kept the patch from running.

    @property
    def is_miss(self) -> bool:
        return bool(self.verdict.fault) and not self.is_drafted


@dataclass(frozen=True)
class Task:
    """One group of failures, and all that is known about it."""

    failures: tuple[Failure, ...]
    suspects: tuple[Excerpt, ...]
    evidence: Evidence
    history: tuple[Attempt, ...] = ()  # By any fixer.
    progress: Progress = field(default_factory=Progress)  # Of the fixer that is asked.
    base: Tree | None = None  # The verified files. `tree` also holds the draft.
    others: tuple[tuple[Failure, ...], ...] = ()  # The other groups that are still open.

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)

    @property
    def tree(self) -> Tree:
        """The files that an edit applies to."""
        return self.evidence.tree

    @property
    def has_draft(self) -> bool:
        return self.base is not None and self.base is not self.tree


@dataclass(frozen=True)
class Turn:
    author: str  # For the user to read.
    actions: tuple[Action, ...]  # None at all if the fixer has nothing more to offer.
    fixer: "Fixer"  # As it is after this turn.
    budget: Budget  # Likewise.
    has_alternative: bool = False  # Its next turn is another answer to the same question.
    interruption: BaseException | None = None  # What ended it, perhaps after something was spent.


class Fixer(Protocol):
    """A source of proposals. All pass the same guard and the same tests, whoever made them."""

    @property
    def key(self) -> str:
        """The same for each group's fixer of this kind. For a model, its name in the settings."""

    @property
    def spends_requests(self) -> bool: ...

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        """Raises Halt if a cap does not allow it."""
