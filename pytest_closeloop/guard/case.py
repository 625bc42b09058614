"""All that a rule may look at: the patch, and the failures that it is meant to cure."""

import ast
import doctest
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core.source import parse
from ..core.tree import Tree
from ..patches import Patch
from ..records import Failure
from .edit import Edit
from .names import UNKNOWN, Names
from .roles import Roles

# Numbers that honest code singles out: clocks, calendars, bytes and percentages.
_ORDINARY = {7, 10, 12, 23, 24, 59, 60, 100, 127, 128, 255, 256, 360, 365, 366, 1000, 1024}
_MOST_FAILURES = 30


@dataclass(frozen=True)
class Case:
    patch: Patch
    failures: tuple[Failure, ...]
    tree: Tree  # Before the patch.
    roles: Roles
    has_checks: bool = False
    committed: Callable[[str], bytes | None] = lambda path: None  # A file at the last commit.

    @cached_property
    def edits(self) -> list[Edit]:
        return [Edit(change) for change in self.patch.changes if change.new.tree]

    @cached_property
    def literals(self) -> frozenset[Any]:
        """The constants in the failing tests, their fixtures, parameters and comparisons."""
        found = set()
        for failure in self.failures[:_MOST_FAILURES]:
            for names, tree in self._test_code(failure):
                found |= {names.fold(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
        return frozenset(found - {UNKNOWN})

    def _test_code(self, failure: Failure) -> Iterator[tuple[Names, ast.AST]]:
        for target in (failure.test, *failure.fixtures):
            path, _, name = target.partition("::")
            source = self.tree.source(path)
            for definition in source.named(name):
                yield Names(source, [definition.node]), definition.node
        source = self.tree.source(failure.nodeid.partition("::")[0])
        if failure.phase == "collect" and source.tree and self.roles.of_tests(source.path):
            yield Names(source, ()), source.tree
        texts = [*failure.parameters.values(), *failure.compared]
        texts += [value for frame in failure.frames[:1] for value in frame.values.values()]
        if not failure.test and ">>>" in source.text:
            with suppress(ValueError):
                examples = doctest.DocTestParser().get_examples(
                    re.sub("\"{3}|'{3}", "", source.text)
                )
                texts += [text for example in examples for text in (example.source, example.want)]
        names = Names(self.tree.source(""), ())
        yield from ((names, tree) for tree in map(parse, texts) if tree)

    def is_from_tests(self, value: Any) -> bool:
        """A value of the failing tests that stands out, and that the old source does not name."""
        return value in self.literals and self.is_distinctive(value)

    def is_distinctive(self, value: Any) -> bool:
        if isinstance(value, tuple):
            flat = list(leaves(value))
            return len(set(flat)) > 2 or any(map(self.is_distinctive, flat))
        if isinstance(value, bool) or not isinstance(value, int | float | str | bytes):
            return False
        if len(value) < 2 if isinstance(value, str | bytes) else abs(value) <= 2:
            return False
        written = re.escape(str(value if isinstance(value, str | bytes) else abs(value)))
        named = re.search(rf"(?<![\w.]){written}(?!\w|\.\d)", self._old_source)
        return value not in _ORDINARY and not named

    @cached_property
    def _old_source(self) -> str:
        """The text of the changed files before the patch, less their doctest examples."""
        text = "\n".join(change.old.text for change in self.patch.changes)
        return re.sub(r"(?m)^[ \t]*>>>.*(\n[ \t]*[^\s\"'].*)*", "", text)

    def raised(self, *names: str) -> bool:
        """Whether a failure was an exception of one of these classes, raised outside the tests."""
        return any(
            not set(names).isdisjoint(failure.lineage)
            and any(not self.roles.of_tests(frame.path) for frame in failure.frames)
            for failure in self.failures
        )


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value
