"""What is known about the project when a brief is written."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..core.observations import Calls
from ..core.source import Definition, Source
from ..core.tree import Tree
from ..core.work import Work
from ..records import Failure
from .installed import Installed

# Runs a test, and returns the calls of some functions with their local variables.
Trace = Callable[[Sequence[str], str], Mapping[str, Calls]]


@dataclass(frozen=True)
class Evidence:
    tree: Tree
    calls: Mapping[str, tuple[str, ...]]  # What each test ran.
    passing: Counter[str]  # How many passing tests ran each definition.
    editable: Callable[[str], bool]
    work: Work = field(default_factory=Work)
    installed: Installed = field(default_factory=Installed)
    values: Mapping[str, Mapping[str, Calls]] = field(default_factory=dict)  # By test, by target.
    trace: Trace = lambda targets, test: {}

    def find(self, target: str) -> tuple[Source, list[Definition]]:
        path, _, name = target.partition("::")
        source = self.tree.source(path)
        return source, source.named(name)

    def test_of(self, failure: Failure) -> tuple[Source, Definition] | None:
        source, found = self.find(failure.test)
        return (source, found[-1]) if found else None

    def file_of(self, module: str) -> str:
        return min(self.modules.get(module, [""]), key=len)

    def files_containing(self, word: str, *, editable: bool = True) -> Iterator[Source]:
        """The Python files, of the source or else of the tests, in which a word occurs."""
        needle = word.encode(errors="replace")
        for path in self.tree.paths:
            is_wanted = path.endswith(".py") and self.editable(path) == editable
            if is_wanted and needle in (source := self.tree.source(path)).data:
                yield source

    @cached_property
    def recently_changed(self) -> frozenset[str]:
        return frozenset(
            f"{path}::{definition.name}"
            for path, change in self.work.changes.items()
            for definition in change.touched
        )

    @cached_property
    def modules(self) -> Mapping[str, list[str]]:
        """The files that each dotted name could stand for, whichever folder is on the path."""
        found: dict[str, list[str]] = {}
        for path in self.tree.paths:
            if path.endswith(".py"):
                parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
                for start in range(len(parts)):
                    if f"{'/'.join(parts[:start])}/__init__.py" not in self.tree:
                        found.setdefault(".".join(parts[start:]), []).append(path)
        return found
