"""This module helps the rules to read a comparison of old and new code."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..core.observations import Pair, PairedTrials
from ..core.source import Source, last_line
from ..core.text import clip
from .case import Case

ENOUGH_VARIANTS = 3  # With fewer, no rule concludes that none of them does something.


@dataclass(frozen=True)
class Statement:
    """A Statement is one statement of the old source, with its place in the new source."""

    path: str
    node: ast.stmt
    new_line: int | None  # It is None if the patch changed or removed it.

    @property
    def text(self) -> str:
        return clip(ast.unparse(self.node).partition("\n")[0], 70)

    def ran_before(self, pair: Pair) -> bool:
        return self.node.lineno in pair.old.lines.get(self.path, ())

    def runs_now(self, pair: Pair) -> bool:
        return self.new_line in pair.new.lines.get(self.path, ())


def statements_run(
    case: Case, pairs: Iterable[Pair], *kinds: type[ast.stmt]
) -> Iterator[Statement]:
    """Yield the statements of the given kinds that the old code ran in any of the pairs."""
    ran: dict[str, set[int]] = {}
    for old, _ in pairs:
        for path, lines in old.lines.items():
            ran.setdefault(path, set()).update(lines)
    for path, numbers in ran.items():
        for node in _statements(case.tree.source(path)):
            if isinstance(node, kinds) and node.lineno in numbers:
                yield Statement(path, node, _line_after(case, path, node))


def _statements(source: Source) -> list[ast.stmt]:
    return [n for n in ast.walk(source.tree) if isinstance(n, ast.stmt)] if source.tree else []


def _line_after(case: Case, path: str, node: ast.stmt) -> int | None:
    """Return a statement's line with the patch, which may have moved or indented it."""
    change = next((change for change in case.patch.changes if change.path == path), None)
    if change is None:
        return node.lineno
    is_untouched = not any(a < last_line(node) and node.lineno <= b for a, b, _, _ in change.spans)
    if is_untouched:
        return change.lines_now(node.lineno)[0]
    dump = ast.dump(node)
    twins = [
        n for n in _statements(change.new) if n.lineno in change.added_lines and ast.dump(n) == dump
    ]
    return twins[0].lineno if len(twins) == 1 else None


def all_pairs(tests: Iterable[PairedTrials]) -> list[Pair]:
    return [pair for test in tests for pair in test.pairs]
