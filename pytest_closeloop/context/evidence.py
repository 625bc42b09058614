"""Holds what is known about the project when suspects are ranked or a brief is written."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..core.diagnosis import Clue
from ..core.ids import Address
from ..core.observations import Calls
from ..core.source import Definition, Source
from ..core.tree import Tree
from ..core.work import Work
from ..records import Failure
from .installed import Installed
from .references import Resolver

# Takes targets and a test's id. Runs the test, and returns each target's calls with their locals.
Trace = Callable[[Sequence[str], str], Mapping[str, Calls]]


@dataclass(frozen=True)
class Evidence:
    """Evidence is the project's files, together with what was recorded while its tests ran."""

    tree: Tree
    calls: Mapping[str, tuple[str, ...]]  # The call map: the targets that each test ran.
    passing: Counter[str]  # How many passing tests ran each definition.
    editable: Callable[[str], bool]  # Tells whether a path is a file that a patch may change.
    work: Work = field(default_factory=Work)  # The developer's uncommitted changes.
    installed: Installed = field(default_factory=Installed)
    # The recorded calls, by test and then by target.
    values: Mapping[str, Mapping[str, Calls]] = field(default_factory=dict)
    trace: Trace = lambda targets, test: {}
    find_clues: "Callable[[Sequence[Failure], Evidence], Sequence[Clue]]" = lambda *_: ()

    def clues_about(self, failures: Sequence[Failure]) -> Sequence[Clue]:
        """Return what was found out about why these tests fail."""
        return self.find_clues(failures, self)

    def find(self, target: str) -> tuple[Source, list[Definition]]:
        """Return a target's file and its definitions of that name. A bare path has none."""
        path, name = Address.parse(target)
        source = self.tree.source(path)
        return source, source.named(name)

    def test_of(self, failure: Failure) -> tuple[Source, Definition] | None:
        """Return the file and definition of a failure's test, or None if it cannot be found."""
        source, found = self.find(failure.test)
        return (source, found[-1]) if found else None

    def file_of(self, module: str) -> str:
        """Return the project's file for a dotted module name, or "". The shortest path wins."""
        return min(self.modules.get(module, [""]), key=len)

    def may_be_suspect(self, path: str) -> bool:
        """Say whether a patch may change a file, and it is text. A database's rows stay unsent."""
        return self.editable(path) and b"\0" not in self.tree.source(path).data

    def files_containing(self, word: str, *, editable: bool = True) -> Iterator[Source]:
        """Yield the editable Python files whose text contains `word`.

        With `editable=False`, search the frozen ones instead, such as the tests.
        """
        needle = word.encode(errors="replace")
        for path in self.tree.paths:
            is_wanted = path.endswith(".py") and self.editable(path) == editable
            if is_wanted and needle in (source := self.tree.source(path)).data:
                yield source

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.tree, self.file_of)

    @cached_property
    def recently_changed(self) -> frozenset[str]:
        """Return the targets of the definitions that have changed since the last commit."""
        return frozenset(
            f"{path}::{definition.name}"
            for path, change in self.work.changes.items()
            for definition in change.touched
        )

    @cached_property
    def modules(self) -> Mapping[str, list[str]]:
        """Return the files that each dotted module name could stand for.

        Any folder that is not itself a package may be on `sys.path`. So `src/shop/cart.py` is
        listed under both `src.shop.cart` and `shop.cart`.
        """
        found: dict[str, list[str]] = {}
        for path in self.tree.paths:
            if path.endswith(".py"):
                parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
                for start in range(len(parts)):
                    if f"{'/'.join(parts[:start])}/__init__.py" not in self.tree:
                        found.setdefault(".".join(parts[start:]), []).append(path)
        return found
