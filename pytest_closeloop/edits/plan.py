"""Defines the plan: what is to happen to one Python file, in terms of its present statements."""

import ast
from dataclasses import dataclass, field
from typing import Literal

from .pieces import Piece

# Parts of a function or a class that a reply may leave out without meaning to remove them.
Part = Literal["docstring", "decorators", "bases"]


@dataclass(frozen=True)
class Rewrite:
    """A Rewrite replaces an old statement with a piece of the reply."""

    piece: Piece
    keeps: frozenset[Part] = frozenset()  # The parts of the old statement that stay.
    # Keep a class's body: its members have their own entries in the plan.
    header_only: bool = False


@dataclass(frozen=True)
class Insertion:
    """An Insertion is a run of new statements that go in at one place."""

    pieces: tuple[Piece, ...]
    # The number of blank lines above each piece, and then the least number below the last.
    gaps: tuple[int, ...]
    # If true, the blank lines and detached comments above the next statement go above these
    # instead.
    takes_over: bool = False


@dataclass
class Plan:
    """A Plan lists the edits to one file, each under the old statement that it concerns."""

    rewritten: dict[ast.stmt, Rewrite] = field(default_factory=dict)
    deleted: set[ast.stmt] = field(default_factory=set)
    before: dict[ast.stmt, Insertion] = field(default_factory=dict)
    after: dict[ast.stmt, Insertion] = field(default_factory=dict)

    @property
    def touched(self) -> set[ast.stmt]:
        """Return the old statements that are rewritten, deleted or next to an insertion."""
        return {*self.rewritten, *self.deleted, *self.before, *self.after}
