"""Compares a run with the state before it. Only a real pass counts as one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.ids import is_whole_file
from ..records import Failure, collectors_of, function_of
from ..runs.results import Run
from .state import SuiteState

_REALLY_RAN = ("passed", "failed")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")  # An object has another one in each run.


@dataclass
class Comparison:
    """A Comparison lists the tests that end otherwise in a run than in the state before it."""

    fixed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # These fail now, and did not before.
    lost: list[str] = field(default_factory=list)  # These are now skipped, xfailed or gone.
    renamed: list[str] = field(default_factory=list)  # These are fixed, with other parameters.
    xpassed: list[str] = field(default_factory=list)  # These fail only for passing a strict xfail.

    @property
    def harmed(self) -> list[str]:
        return self.broken + self.lost

    def clear(self, innocent: Iterable[str]) -> None:
        """Stop counting these tests as harmed."""
        cleared = set(innocent)
        self.broken = [nodeid for nodeid in self.broken if nodeid not in cleared]
        self.lost = [nodeid for nodeid in self.lost if nodeid not in cleared]


def compare(state: SuiteState, run: Run, scope: Iterable[str]) -> Comparison:
    """Compare a run with a state. `scope` holds the ids that the run was asked for.

    An id in scope is one of three kinds: a test that ran again, a file that could not be collected
    before, or a test that is gone, perhaps because its parameters changed.
    """
    found = Comparison()
    gone: dict[str, list[str]] = {}
    # This maps each file that failed or skipped at collection to how its tests have now ended.
    failed = (nodeid for nodeid, failure in state.failures.items() if failure.phase == "collect")
    skipped = (n for n, r in state.results.items() if r.status == "skipped" and is_whole_file(n))
    collectors: dict[str, list[str]] = {nodeid: [] for nodeid in (*failed, *skipped)}
    if collectors:
        for nodeid, result in run.results.items():
            for collector in collectors.keys() & collectors_of(nodeid):
                collectors[collector].append(result.status)
    for nodeid in scope:
        if nodeid in run.results:
            _compare_one(nodeid, state, run, found)
        elif nodeid in collectors:
            inside = collectors[nodeid]
            if not inside and nodeid not in run.collected:
                found.lost.append(nodeid)
            elif nodeid in state.failures and _is_won(set(inside)):
                found.fixed.append(nodeid)
        else:
            gone.setdefault(function_of(nodeid), []).append(nodeid)
    before, after = _by_function(state.results, gone), _by_function(run.results, gone)
    for function, nodeids in gone.items():
        _compare_cases(nodeids, before[function], after.get(function, []), state, run, found)
    for nodeid in (n for n in run.failures if n not in state.results):
        was_hidden = not collectors.keys().isdisjoint(collectors_of(nodeid))
        if not was_hidden and function_of(nodeid) not in gone:
            found.broken.append(nodeid)
    # Tests that a new collection error hides need no mention of their own.
    blocked = {n for n in found.broken if run.failures[n].phase == "collect"}
    found.lost = [n for n in found.lost if blocked.isdisjoint(collectors_of(n))]
    return found


def _is_won(statuses: set[str]) -> bool:
    """Say whether collecting a file is a gain. It is none if its tests only fail or skip."""
    return "passed" in statuses or ("failed" not in statuses and statuses != {"skipped"})


def _compare_one(nodeid: str, state: SuiteState, run: Run, found: Comparison) -> None:
    was, now = state.results[nodeid], run.results[nodeid]
    if (
        now.status == "failed"
        and was.status == "xfailed"
        and _is_unexpected_pass(run.failures[nodeid])
    ):
        found.xpassed.append(nodeid)
    elif was.status == "skipped" or (now.status == "skipped" and is_whole_file(nodeid)):
        return  # It did not run without the patch either.
    elif now.status == "failed" and (was.status != "failed" or now.is_worse_than(was)):
        found.broken.append(nodeid)
    elif now.status not in _REALLY_RAN and was.status in _REALLY_RAN:
        found.lost.append(nodeid)
    elif now.status == "passed" and was.status == "failed":
        found.fixed.append(nodeid)
        if was.case != now.case and function_of(nodeid) not in state.unstable:
            found.renamed.append(nodeid)


def _is_unexpected_pass(failure: Failure) -> bool:
    """Say whether a test failed only for passing, in pytest's words or in unittest's."""
    return failure.message.startswith(("[XPASS(strict)]", "Unexpected success"))


def _by_function(nodeids: Iterable[str], functions: dict[str, list[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for nodeid in nodeids if functions else ():
        found.setdefault(function_of(nodeid), []).append(nodeid)
    return found


def _compare_cases(
    gone: list[str],
    before: list[str],
    after: list[str],
    state: SuiteState,
    run: Run,
    found: Comparison,
) -> None:
    """Add to `found` what became of one function's cases whose ids are `gone`.

    A case may change its id, as long as the function keeps as many distinct cases that really
    ran. `before` and `after` are all of its ids on each side.
    """
    had = {state.results[n].case for n in before if state.results[n].status in _REALLY_RAN}
    has = {run.results[n].case for n in after if run.results[n].status in _REALLY_RAN}
    failed = [nodeid for nodeid in gone if nodeid in state.failures]
    failing = [n for n in after if n in run.failures and n not in state.results]
    if len(has) < len(had):
        found.lost += [n for n in gone if state.results[n].status in _REALLY_RAN]
    elif len(failing) > len(failed):
        found.broken += failing
    elif not failing:
        found.fixed += failed
        found.renamed += [n for n in failed if function_of(n) not in state.unstable]


def is_among(failure: Failure, failures: Mapping[str, Failure]) -> bool:
    """Say whether the test fails at the same place, with the same values, among these failures."""
    if (other := failures.get(failure.nodeid)) is None or other.place != failure.place:
        return False
    return _ADDRESS.sub("", str(other.compared)) == _ADDRESS.sub("", str(failure.compared))


def spread(nodeids: Sequence[str], most: int) -> list[str]:
    """Choose up to `most` tests, taking different functions before more cases of one."""
    return list(dict.fromkeys([*first_cases(nodeids), *nodeids]))[:most]


def first_cases(nodeids: Iterable[str]) -> list[str]:
    """Return the first case of each test function."""
    firsts: dict[str, str] = {}
    for nodeid in nodeids:
        firsts.setdefault(function_of(nodeid), nodeid)
    return list(firsts.values())
