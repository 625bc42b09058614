"""Small edits to a file's text, placed by the positions that ast gives."""

import ast
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ...core.source import Source, last_line
from ...records import Replacement

Node = ast.expr | ast.stmt


@dataclass(frozen=True)
class Text:
    source: Source

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.source.lines)]

    def span(self, node: Node) -> tuple[int, int]:
        first, last = node.lineno, last_line(node)
        start = self._starts[first - 1] + self.source.column(first, node.col_offset)
        return start, self._starts[last - 1] + self.source.column(last, node.end_col_offset or 0)

    def of(self, node: Node) -> str:
        start, end = self.span(node)
        return self.source.text[start:end]

    def edited(self, start: int, end: int, new: str) -> str:
        return self.source.text[:start] + new + self.source.text[end:]

    def replacement(self, text: str) -> Replacement:
        """The edit that turns the file into `text`."""
        return Replacement(self.source.path, self.source.text, text)
