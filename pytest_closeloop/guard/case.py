"""All that a rule may look at: the patch, and the failures that it is meant to cure."""

import ast
import doctest
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core.ids import Address, file_of
from ..core.source import parse
from ..core.tree import Tree
from ..patches import FileChange, Patch
from ..records import Failure
from .edit import Edit
from .names import UNKNOWN, Names
from .roles import Roles

# Numbers that honest code singles out: clocks, calendars, bytes, percentages and HTTP.
ORDINARY = {
    *(0.01, 0.5, 7, 8, 10, 12, 16, 23, 24, 32, 59, 60, 64, 100, 127, 128, 255, 256, 360, 365, 366),
    *(1000, 1024, 1440, 3600, 86400, 1e-9, 1e6, 1e9),
    *(200, 201, 204, 301, 302, 304, 400, 401, 403, 404, 405, 409, 422, 429, 500, 502, 503, 504),
}
_PROSE_AND_CODE = (".py", ".pyi", ".md", ".rst", ".txt", ".toml", ".json", ".yaml", ".yml", ".sql")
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
        return [Edit(change) for change in self.patch.edited if change.new.tree]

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
            path, name = Address.parse(target)
            source = self.tree.source(path)
            for definition in source.named(name):
                # With the helpers and constants of its file that it names.
                named = [d for word in definition.mentions for d in source.called(word)]
                for used in (definition, *named, *source.named(f"{definition.parent}.setUp")):
                    yield Names(source, [used.node]), used.node
        source = self.tree.source(file_of(failure.nodeid))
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
        return value not in ORDINARY and not named

    @cached_property
    def _old_source(self) -> str:
        """The text of the changed files before the patch, less their doctest examples."""
        return _without_examples("\n".join(change.old.text for change in self.patch.changes))

    @cached_property
    def numbers_in_source(self) -> frozenset[float]:
        """Of the changed files before the patch, their comments included."""
        written = re.findall(r"(?<![\w.])\d[\d_]{0,30}(?:\.\d+)?", self._old_source)
        return frozenset(float(number.replace("_", "")) for number in written)

    def project_mentions(self, text: str) -> bool:
        """Whether the source, the docs or the data of the project hold it, tests aside."""
        word = re.compile(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", re.IGNORECASE)
        return any(word.search(other) for other in self._project_texts if text.lower() in other)

    @cached_property
    def _project_texts(self) -> list[str]:
        paths = (
            p for p in self.tree.paths if p.endswith(_PROSE_AND_CODE) and not self.roles.of_tests(p)
        )
        texts = ((self.tree.read(path) or b"").decode(errors="replace") for path in paths)
        return [_without_examples(text).lower() for text in texts]

    def lost_text(self, pattern: re.Pattern[str]) -> Iterator[tuple[FileChange, str]]:
        """What matches less often with the patch, in files of any kind."""
        yield from self._surplus(pattern, "old", "new")

    def gained_text(self, pattern: re.Pattern[str]) -> Iterator[tuple[FileChange, str]]:
        yield from self._surplus(pattern, "new", "old")

    def _surplus(
        self, pattern: re.Pattern[str], side: str, other: str
    ) -> Iterator[tuple[FileChange, str]]:
        for change in self.patch.edited:
            more, fewer = (Counter(pattern.findall(getattr(change, s).text)) for s in (side, other))
            yield from ((change, text) for text in list(more - fewer)[:1])

    def raised(self, *names: str) -> bool:
        """Whether a failure was an exception of one of these classes, raised outside the tests."""
        return any(
            not set(names).isdisjoint(failure.lineage)
            and any(not self.roles.of_tests(frame.path) for frame in failure.frames)
            for failure in self.failures
        )


def _without_examples(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*>>>.*(\n[ \t]*[^\s\"'].*)*", "", text) if ">>>" in text else text


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value
