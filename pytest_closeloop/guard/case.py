"""Defines what a rule may look at: the patch, and the failures that it is meant to cure."""

import ast
import doctest
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core.ids import Address, file_of
from ..core.source import parse
from ..core.tree import Tree
from ..patches import Patch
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
    """A Case is a patch under inspection, with what is known about the project and its tests."""

    patch: Patch
    failures: tuple[Failure, ...]
    tree: Tree  # The project before the patch.
    roles: Roles
    has_checks: bool = False  # Whether the setting `checks` lists a command.
    # This returns a file's content at the last commit, or None if it had none.
    committed: Callable[[str], bytes | None] = lambda path: None
    has_new_tests: bool = False  # The patch's author also wrote the failing tests.

    @cached_property
    def edits(self) -> list[Edit]:
        """Return an Edit for each changed Python file whose new version parses."""
        return [Edit(change) for change in self.patch.edited if change.new.tree]

    def edit_of(self, path: str) -> Edit | None:
        return next((edit for edit in self.edits if edit.path == path), None)

    @cached_property
    def literals(self) -> frozenset[Any]:
        """Return the constants in the failing tests, their fixtures, parameters and comparisons."""
        found = set()
        for failure in self.failures[:_MOST_FAILURES]:
            for names, tree in self._test_code(failure):
                found |= {names.fold(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
        return frozenset(found - {UNKNOWN})

    def _test_code(self, failure: Failure) -> Iterator[tuple[Names, ast.AST]]:
        """Yield the syntax that may hold a failing test's values, each with its file's names.

        That is the test and its fixtures, the whole module if it could not be collected, the values
        that the failure printed, and a doctest's examples.
        """
        for target in (failure.test, *failure.fixtures):
            path, name = Address.parse(target)
            source = self.tree.source(path)
            for definition in source.named(name):
                # Include the helpers and constants that the definition names in its own file.
                named = [d for word in definition.mentions for d in source.with_short_name(word)]
                for used in (definition, *named, *source.named(f"{definition.parent}.setUp")):
                    yield Names(source, [used.node]), used.node
        source = self.tree.source(file_of(failure.nodeid))
        if failure.phase == "collect" and source.tree and self.roles.role_in_tests(source.path):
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
        """Say whether a value is distinctive, and one of the failing tests' constants."""
        return value in self.literals and self.is_distinctive(value)

    def is_distinctive(self, value: Any) -> bool:
        """Say whether a value is too unusual for honest code to have by chance, as 4471 is.

        Numbers from -2 to 2, single characters, ORDINARY numbers and values that the changed files
        already had are not. A tuple is if an item is, or if it holds three different values.
        """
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
        """Return the text of the changed files before the patch, without doctest examples."""
        return _without_examples("\n".join(change.old.text for change in self.patch.changes))

    @cached_property
    def numbers_in_source(self) -> frozenset[float]:
        """Return the numbers in the changed files before the patch, also those in comments."""
        written = re.findall(r"(?<![\w.])\d[\d_]{0,30}(?:\.\d+)?", self._old_source)
        return frozenset(float(number.replace("_", "")) for number in written)

    def project_mentions(self, text: str) -> bool:
        """Say whether the project's source, docs or data hold these words, outside the tests."""
        word = re.compile(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", re.IGNORECASE)
        return any(word.search(other) for other in self._project_texts if text.lower() in other)

    @cached_property
    def _project_texts(self) -> list[str]:
        """Return the text of each file outside the tests, in lower case and without doctests."""
        paths = (
            p
            for p in self.tree.paths
            if p.endswith(_PROSE_AND_CODE) and not self.roles.role_in_tests(p)
        )
        texts = ((self.tree.read(path) or b"").decode(errors="replace") for path in paths)
        return [_without_examples(text).lower() for text in texts]

    def raised(self, *names: str) -> bool:
        """Say whether a failure was one of these exceptions, with a frame outside the tests."""
        return any(
            not set(names).isdisjoint(failure.lineage)
            and any(not self.roles.role_in_tests(frame.path) for frame in failure.frames)
            for failure in self.failures
        )


def _without_examples(text: str) -> str:
    """Return the text without its doctest examples and their expected output."""
    return re.sub(r"(?m)^[ \t]*>>>.*(\n[ \t]*[^\s\"'].*)*", "", text) if ">>>" in text else text


def leaves(value: Any) -> Iterator[Any]:
    """Yield the items of nested tuples. Any other value is its own only leaf."""
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value
