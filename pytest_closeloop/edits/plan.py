"""What is to happen to one Python file, in terms of the statements that it has now."""

import ast
from dataclasses import dataclass, field
from typing import Literal

from .pieces import Piece

# Parts of a function or a class that a reply may leave out without meaning to remove them.
Part = Literal["docstring", "decorators", "bases"]


@dataclass(frozen=True)
class Rewrite:
    piece: Piece
    keeps: frozenset[Part] = frozenset()  # Of the old statement.
    header_only: bool = False  # Of a class, whose members have entries of their own.


@dataclass(frozen=True)
class Insertion:
    pieces: tuple[Piece, ...]
    gaps: tuple[int, ...]  # Blank lines above each piece and, at least, below the last.
    takes_over: bool = False  # The lines above the next statement go above these instead.


@dataclass
class Plan:
    rewritten: dict[ast.stmt, Rewrite] = field(default_factory=dict)
    deleted: set[ast.stmt] = field(default_factory=set)
    before: dict[ast.stmt, Insertion] = field(default_factory=dict)
    after: dict[ast.stmt, Insertion] = field(default_factory=dict)

    @property
    def touched(self) -> set[ast.stmt]:
        return {*self.rewritten, *self.deleted, *self.before, *self.after}
