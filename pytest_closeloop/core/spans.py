"""Makes small edits to a file's text, at the positions that ast gives."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ..records import Replacement
from .source import Source, last_line

Node = ast.expr | ast.stmt


@dataclass(frozen=True)
class Mutation:
    """A Mutation replaces a file's characters from `start` to `end` by `new`."""

    start: int
    end: int
    new: str
    cost: float = 0  # The search tries the cheapest first.


@dataclass(frozen=True)
class Text:
    """A Text addresses a source file by character offsets, where ast gives lines and bytes."""

    source: Source

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.source.lines)]

    def span(self, node: Node) -> tuple[int, int]:
        """Return the offsets at which a node starts and ends."""
        first, last = node.lineno, last_line(node)
        start = self._line_starts[first - 1] + self.source.column(first, node.col_offset)
        return start, self._line_starts[last - 1] + self.source.column(
            last, node.end_col_offset or 0
        )

    def code(self, node: Node) -> str:
        """Return a node's code as it is written in the file."""
        start, end = self.span(node)
        return self.source.text[start:end]

    def edited(self, changes: Iterable[Mutation]) -> str:
        """Return the file's text with the changes made."""
        text = self.source.text
        for change in sorted(changes, key=lambda change: -change.start):
            text = text[: change.start] + change.new + text[change.end :]
        return text

    def replacement(self, changes: Iterable[Mutation]) -> Replacement:
        """Return the edit that makes the changes, by replacing the whole file."""
        return Replacement(self.source.path, self.source.text, self.edited(changes))
