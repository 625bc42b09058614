"""Holds a version of the project together with what is known of its tests."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.observations import Opened
from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Failure, Stop, function_of
from ..runs.protocol import Recording
from ..runs.results import CallMap, Result, Run

_MOST_RECORDED = 30


@dataclass(frozen=True)
class Aside:
    """An Aside says why a failure is not repaired, and how a session then stops."""

    stop: Stop
    reason: str  # This is the end of a sentence that begins with the test's id.


@dataclass(frozen=True)
class SuiteState:
    """A SuiteState is a tree, and how each test was last seen to end.

    The tree is the user's files, perhaps with fixes or a draft on top, or the old side of
    someone's change. These invariants hold:

    - `results` is in the order in which pytest runs the tests. A module that could not be
      collected, or that skipped itself, has one result under its own path.
    - `failures` has an entry for exactly those results that are "failed".
    - A result may stem from an earlier tree: after a patch, only the affected tests run again.
      `is_provisional` says that the last run has yet to show that the others still hold.
    - If the state `is_partial`, some tests of the selection have no result at all.
    - A failure in `aside` or `unselected` is given to no fixer, and earns a patch no credit.
    """

    tree: Tree
    roles: Roles
    results: Mapping[str, Result]
    failures: Mapping[str, Failure]
    calls: CallMap
    hash_seed: str = "0"  # The failures recur under this PYTHONHASHSEED.
    exit_status: int | None = None  # This is pytest's, if the whole selection ran on this tree.
    aside: Mapping[str, Aside] = field(default_factory=dict)
    # These failures lie outside the selection, or are strict xfails that a fix made pass.
    unselected: frozenset[str] = frozenset()
    is_partial: bool = False  # The user's run was cut short, as by `--lf` or `-x`.
    is_provisional: bool = False
    moved: tuple[str, ...] = ()  # In a draft's state, its last step got these failures further.
    unimported: tuple[str, ...] = ()  # The last whole run imported none of these patched modules.
    untraced: frozenset[str] = frozenset()  # These failed again since `calls` last saw them.
    # The rest is learnt while the failures are reproduced.
    needs_earlier: frozenset[str] = frozenset()  # These recur only after other tests.
    polluted: frozenset[str] = frozenset()  # Of those, these pass alone.
    seed_bound: frozenset[str] = frozenset()  # These fail only under some hash seeds.
    unstable: frozenset[str] = frozenset()  # These functions' cases differ from run to run.
    opened: tuple[Opened, ...] = ()  # The failing tests opened these files before any patch.

    @property
    def remaining(self) -> list[str]:
        """Return the tests of the selection that fail."""
        return [nodeid for nodeid in self.failures if nodeid not in self.unselected]

    @property
    def to_repair(self) -> list[Failure]:
        """Return the failures that a fixer may work on."""
        return [self.failures[nodeid] for nodeid in self.remaining if nodeid not in self.aside]

    @property
    def unreproduced(self) -> list[str]:
        """Return the failures that were set aside because they do not recur reliably."""
        return [nodeid for nodeid, aside in self.aside.items() if aside.stop == "not_reproduced"]

    @cached_property
    def passing_calls(self) -> Counter[str]:
        """Return how many passing tests ran each definition."""
        passing = filter(self.passes, self.results)
        return Counter(target for test in passing for target in self.calls.by_test.get(test, ()))

    @cached_property
    def failing_in_teardown(self) -> list[str]:
        return [n for n in self.failures if "teardown" in self.results[n].failed_phases]

    def passes(self, nodeid: str) -> bool:
        return nodeid in self.results and self.results[nodeid].status == "passed"

    def seconds(self, tests: tuple[str, ...] | None = None) -> list[float]:
        """Return the known durations of these tests, or of all."""
        asked = self.results if tests is None else tests
        return [self.results[n].seconds for n in asked if n in self.results]

    def with_earlier(self, tests: tuple[str, ...], *, every: bool = False) -> tuple[str, ...]:
        """Return the tests, preceded by those that must run first for their failures to occur.

        With `every`, all tests that run before any of them are added. A test whose teardown fails
        is always added, or pytest would blame a shared fixture's error on whichever test runs last.
        Each test is listed once.
        """
        tests = tuple(dict.fromkeys([*tests, *self.failing_in_teardown])) if tests else ()
        needy = set(tests) if every else self.needs_earlier.intersection(tests)
        if not needy:
            return tests
        order = list(self.results)
        last = max((place for place, nodeid in enumerate(order) if nodeid in needy), default=-1)
        return tuple(dict.fromkeys([*order[: last + 1], *tests]))

    def recording_of(self, failures: Iterable[Failure]) -> Recording:
        """Return a request for the values of one failure of each kind. A brief shows no more."""
        kinds: dict[tuple[str, ...], str] = {}
        for failure in (failure for failure in failures if failure.phase != "collect"):
            kinds.setdefault((function_of(failure.nodeid), *failure.place), failure.nodeid)
        return Recording(tuple(kinds.values())[:_MOST_RECORDED], self.roles.test_files)

    def with_aside(self, aside: Mapping[str, Aside]) -> "SuiteState":
        return replace(self, aside={**self.aside, **aside})

    def with_calls(self, calls: CallMap) -> "SuiteState":
        return replace(self, calls=self.calls.merged_with(calls))

    def after_run(self, tree: Tree, run: Run, scope: Iterable[str]) -> "SuiteState":
        """Return the state on another tree. A test in `scope` that the run lacks is gone."""
        gone = set(scope) - run.results.keys()
        results = {n: r for n, r in self.results.items() if n not in gone} | dict(run.results)
        known = {**self.failures, **run.failures}
        failures = {n: known[n] for n, result in results.items() if result.status == "failed"}
        untraced = self.untraced.union(run.failures)
        return replace(self, tree=tree, results=results, failures=failures, untraced=untraced)
