"""Runs variants of the tests on the new code and on the old, for the guard to compare."""

from collections.abc import Sequence

from ..core.ids import file_of
from ..core.observations import VariedTest
from ..core.tree import Tree
from ..records import function_of
from ..runs.protocol import Job, Varied, Varying
from .candidate import Candidate
from .reruns import Reruns

_STAGE = "guard: running variants of the tests"
_SECONDS = 4.0  # For the new code. The old gets twice as long, to keep up.
_REPAIRED, _PASSING = 4, 5  # Tests,
_OF_REPAIRED, _OF_PASSING = 40, 8  # and the variants of each.


def compare(
    candidate: Candidate, repaired: Sequence[str], reruns: Reruns
) -> tuple[tuple[VariedTest, ...], list[str]]:
    """Also returns the tests that cannot be varied, because they reach outside their process."""
    state, patch = candidate.state, candidate.case.patch
    passing = _passing_through(candidate)
    passing += _like_the_repaired(repaired, candidate) if state.is_partial else []
    # A test that the old code could not collect has nothing to be compared with.
    comparable = [nodeid for nodeid in repaired if nodeid in state.failures]
    most = dict.fromkeys(_spread(comparable, _REPAIRED), _OF_REPAIRED)
    most |= dict.fromkeys(_spread(passing, _PASSING), _OF_PASSING)
    frames = (frame for nodeid in comparable for frame in state.failures[nodeid].frames)
    paths = {*(change.path for change in patch.changes), *(frame.path for frame in frames)}
    traced = tuple(path for path in paths if not state.roles.of_tests(path))

    def run(tree: Tree, most: dict[str, int], seconds: float) -> dict[str, Varied]:
        if not most:
            return {}
        varying = Varying(most, state.roles.test_files, traced, seconds)
        job = Job(tuple(most), order="tests", varying=varying)
        return {one.nodeid: one for one in reruns.run(_STAGE, tree, job, state).varied}

    new = run(candidate.tree, most, _SECONDS)
    # As written, each passes in an ordinary run. One that does not here tells nothing.
    usable = {
        nodeid: most[nodeid] for nodeid, one in new.items() if one.runs and one.runs[0].passed
    }
    old = run(state.tree, usable, 2 * _SECONDS)
    blocked = [nodeid for nodeid, one in new.items() if one.was_blocked]
    return tuple(_paired(old[nodeid], new[nodeid]) for nodeid in old if old[nodeid].runs), blocked


def is_a_sample(candidate: Candidate) -> bool:
    return len(set(map(function_of, _passing_through(candidate)))) > _PASSING


def _passing_through(candidate: Candidate) -> list[str]:
    """The tests that passed, and ran code that the patch changes."""
    state, changes = candidate.state, candidate.case.patch.changes
    changed = {f"{change.path}::{d.name}" for change in changes for d in change.touched}
    return [
        nodeid
        for nodeid, result in state.results.items()
        if result.status == "passed" and not changed.isdisjoint(state.calls.by_test.get(nodeid, ()))
    ]


def _like_the_repaired(repaired: Sequence[str], candidate: Candidate) -> list[str]:
    """Tests in the same files that name a changed function. After `--lf`, no call map has them."""
    state, changes = candidate.state, candidate.case.patch.changes
    changed = {definition.short_name for change in changes for definition in change.touched}
    return [
        nodeid
        for path in dict.fromkeys(file_of(nodeid) for nodeid in repaired)
        for test in state.tree.source(path).definitions
        if test.short_name.startswith("test") and not changed.isdisjoint(test.mentions)
        if (nodeid := f"{path}::{test.name.replace('.', '::')}") not in state.results
    ]


def _spread(nodeids: Sequence[str], most: int) -> list[str]:
    """Different test functions before more cases of one."""
    one_each = {function_of(nodeid): nodeid for nodeid in reversed(nodeids)}.values()
    return list(dict.fromkeys([*reversed(one_each), *nodeids]))[:most]


def _paired(old: Varied, new: Varied) -> VariedTest:
    before = {(run.site, run.label): run for run in old.runs}
    pairs = tuple(
        (before[key], run) for run in new.runs if (key := (run.site, run.label)) in before
    )
    return VariedTest(new.nodeid, pairs, old.is_complete and new.is_complete)
