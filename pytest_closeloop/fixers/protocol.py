"""Defines what a fixer is given, and the actions that it may answer with."""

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
    """A LookUp asks to see code or values."""

    queries: tuple[str, ...]  # Lines such as `READ path::name` and `FIND text`.


@dataclass(frozen=True)
class GiveUp:
    """A GiveUp ends this fixer's work on the group."""

    reason: str


@dataclass(frozen=True)
class Malformed:
    """A Malformed stands for a reply that holds nothing usable."""

    reason: str
    cut_off: bool = False  # Whether the reply was too long, so that the model should send less.
    is_only_prose: bool = False  # Whether the reply holds no attempt at an edit or a command.


@dataclass(frozen=True)
class Undo:
    """An Undo drops the group's draft."""


Action = Undo | Proposal | LookUp | GiveUp | Malformed


@dataclass(frozen=True)
class Attempt:
    """An Attempt is a proposal, or a reply that should have held one, with its verdict."""

    author: str
    proposal: Proposal
    patch: Patch | None  # None if the proposal could not be turned into a patch.
    verdict: Verdict
    notes: tuple[str, ...] = ()  # Where the patch departs from what the proposal asked for.
    is_drafted: bool = False  # Whether it was kept in the draft, though it is no fix yet.
    withheld: tuple[str, ...] = ()  # The kinds of hazard that alone kept the patch from running.

    @property
    def is_miss(self) -> bool:
        """Return whether the attempt was dropped, being neither a fix nor a step of the draft."""
        return bool(self.verdict.fault) and not self.is_drafted


@dataclass(frozen=True)
class Task:
    """A Task is one group of failures, with all that is known about it."""

    failures: tuple[Failure, ...]
    suspects: tuple[Excerpt, ...]
    evidence: Evidence
    history: tuple[Attempt, ...] = ()  # The attempts of all fixers on this group, oldest first.
    progress: Progress = field(default_factory=Progress)  # That of the fixer being asked.
    base: Tree | None = None  # The files with the fixes so far but, unlike `tree`, no draft.
    others: tuple[tuple[Failure, ...], ...] = ()  # The other groups that are still open.
    challenge: str = ""  # If the draft is a fix, this shows the challenge tests that it fails.

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(failure.nodeid for failure in self.failures)

    @property
    def tree(self) -> Tree:
        """Return the files that an edit applies to: the base, plus the draft if there is one."""
        return self.evidence.tree

    @property
    def has_draft(self) -> bool:
        return self.base is not None and self.base.revision != self.tree.revision


@dataclass(frozen=True)
class Turn:
    """A Turn is a fixer's answer to a task, with the state that the next turn starts from."""

    author: str  # The fixer's name as the user sees it.
    actions: tuple[Action, ...]  # Empty if the fixer has nothing more to offer.
    fixer: "Fixer"  # The fixer to ask next time. Fixers return a copy instead of changing.
    budget: Budget  # The budget after this turn.
    has_alternative: bool = False  # Whether its next turn would answer the same question again.
    # The Halt or Ctrl-C that ended the turn. The loop raises it after it has recorded `budget`.
    interruption: BaseException | None = None


class Fixer(Protocol):
    """A Fixer is a source of proposals. Those of all fixers pass the same guard and tests."""

    @property
    def key(self) -> str:
        """Return a name that identifies the fixer across groups, such as a model's name."""

    @property
    def spends_requests(self) -> bool:
        """Return whether a turn asks a model, and so counts against the budget."""

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        """Return the next actions for the task. A cap raises Halt or sets `Turn.interruption`."""
