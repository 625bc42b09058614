"""Makes small edits to a file's text, at the positions that ast gives."""

import ast
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ...core.source import Source, last_line
from ...records import Replacement

Node = ast.expr | ast.stmt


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

    def edited(self, start: int, end: int, new: str) -> str:
        """Return the file's text with `new` in place of the characters from `start` to `end`."""
        return self.source.text[:start] + new + self.source.text[end:]

    def replacement(self, text: str) -> Replacement:
        """Return the edit that turns the whole file into `text`."""
        return Replacement(self.source.path, self.source.text, text)
