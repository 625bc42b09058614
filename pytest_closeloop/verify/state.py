"""The best state verified so far: its files, and how each test ends in it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.tree import Tree
from ..records import CallMap, Failure, Result, Stop


@dataclass(frozen=True)
class Aside:
    """Why a failure is not repaired."""

    stop: Stop
    reason: str


@dataclass(frozen=True)
class State:
    tree: Tree
    results: Mapping[str, Result]
    failures: Mapping[str, Failure]
    calls: CallMap
    aside: Mapping[str, Aside] = field(default_factory=dict)
    # Failures that are no work of ours: outside the selection, or strict xfails that now pass.
    unselected: frozenset[str] = frozenset()
    needs_earlier: frozenset[str] = frozenset()  # Failures that only follow other tests.
    unstable: frozenset[str] = frozenset()  # Test functions whose cases differ from run to run.
    seed_bound: frozenset[str] = frozenset()  # Failures that need a particular hash seed.
    exit_status: int | None = None  # Of pytest, if the whole selection has run on this tree.

    @property
    def remaining(self) -> list[str]:
        return [nodeid for nodeid in self.failures if nodeid not in self.unselected]

    @property
    def to_repair(self) -> list[Failure]:
        return [self.failures[nodeid] for nodeid in self.remaining if nodeid not in self.aside]

    @cached_property
    def passing_calls(self) -> Counter[str]:
        """How many passing tests ran each definition."""
        counts: Counter[str] = Counter()
        for nodeid, result in self.results.items():
            if result.status == "passed":
                counts.update(self.calls.by_test.get(nodeid, ()))
        return counts

    def seconds(self, tests: tuple[str, ...] | None = None) -> list[float]:
        return [self.results[n].seconds for n in tests or self.results if n in self.results]

    def with_calls(self, calls: CallMap) -> "State":
        merged = CallMap(
            {**self.calls.by_test, **calls.by_test},
            self.calls.at_import | calls.at_import,
            self.calls.opaque | calls.opaque,
        )
        return replace(self, calls=merged)
