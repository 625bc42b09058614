"""A version of the project whose test results are known: the user's, plus the fixes so far."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.observations import Opened
from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Failure, Stop, function_of
from ..runs.protocol import Recording
from ..runs.results import CallMap, Result

_MOST_RECORDED = 30


@dataclass(frozen=True)
class Aside:
    """Why a failure is not repaired."""

    stop: Stop
    reason: str


@dataclass(frozen=True)
class SuiteState:
    tree: Tree
    roles: Roles
    results: Mapping[str, Result]
    failures: Mapping[str, Failure]
    calls: CallMap
    hash_seed: str = "0"  # Under which the failures recur.
    exit_status: int | None = None  # Of pytest, if the whole selection has run on this tree.
    aside: Mapping[str, Aside] = field(default_factory=dict)
    # Failures that are no work of ours: outside the selection, or strict xfails that now pass.
    unselected: frozenset[str] = frozenset()
    is_partial: bool = False  # Only some of the selection has run, as after `--lf`.
    is_provisional: bool = False  # It holds a fix that the whole selection has yet to confirm.
    moved: tuple[str, ...] = ()  # Of a draft: the failures that its last step got further.
    # The rest is learnt while the failures are reproduced.
    needs_earlier: frozenset[str] = frozenset()  # Failures that only follow other tests.
    seed_bound: frozenset[str] = frozenset()  # Failures that need a particular hash seed.
    unstable: frozenset[str] = frozenset()  # Test functions whose cases differ from run to run.
    opened: tuple[Opened, ...] = ()  # By the failing tests, before any patch.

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

    def is_editable(self, path: str) -> bool:
        return path in self.tree and not self.roles.why_frozen(path)

    def seconds(self, tests: tuple[str, ...] | None = None) -> list[float]:
        return [self.results[n].seconds for n in tests or self.results if n in self.results]

    def with_earlier(self, tests: tuple[str, ...], *, every: bool = False) -> tuple[str, ...]:
        """The tests, and all that run before those among them that only fail after others.

        With `every`, all that run before any of them.
        """
        needy = set(tests) if every else self.needs_earlier.intersection(tests)
        if not needy:
            return tests
        order = list(self.results)
        last = max((place for place, nodeid in enumerate(order) if nodeid in needy), default=-1)
        return tuple(dict.fromkeys([*order[: last + 1], *tests]))

    def recording_of(self, failures: Iterable[Failure]) -> Recording:
        """Values are recorded for one failure of each kind, since a brief shows no more."""
        kinds: dict[tuple[str, ...], str] = {}
        for failure in (failure for failure in failures if failure.phase != "collect"):
            kinds.setdefault((function_of(failure.nodeid), *failure.place), failure.nodeid)
        return Recording(tuple(kinds.values())[:_MOST_RECORDED], self.roles.test_files)

    def with_aside(self, aside: Mapping[str, Aside]) -> "SuiteState":
        return replace(self, aside={**self.aside, **aside})

    def with_calls(self, calls: CallMap) -> "SuiteState":
        return replace(self, calls=self.calls.merged_with(calls))
