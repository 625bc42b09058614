"""This module compares the old and the new code on inputs that no test gave.

The same job runs on the patched tree and then on the base, and their trials are paired here. Its
subjects are tests, of which one value is changed, and calls, whose arguments are changed.
"""

from collections.abc import Collection, Sequence
from itertools import islice, zip_longest

from ..core.ids import file_of
from ..core.observations import Pair, PairedTrials
from ..core.tree import Tree
from ..records import function_of
from ..runs.protocol import Comparing, Job, PackedCall, TrialsMade
from .candidate import Candidate
from .comparison import spread

_STAGE = "guard: comparing old and new code"
# The counts bound the work. As a backstop, the new code gets this much time of a processor or
# asleep, and the old code twice as much, to keep up.
_SECONDS = 5.0
_MOST_REPAIRED, _MOST_PASSING, _MOST_WATCHED = 4, 5, 20
_VARIANTS_OF_REPAIRED, _VARIANTS_OF_PASSING = 40, 8


def compare(
    candidate: Candidate,
    repaired: Sequence[str],
    passing: Sequence[str],
    sampled: Sequence[PackedCall],
) -> tuple[tuple[PairedTrials, ...], list[str]]:
    """Return the comparisons, and the functions and tests that reached outside their process."""
    state, patch = candidate.state, candidate.case.patch
    # A test that the old code could not collect has nothing to be compared with.
    comparable = [nodeid for nodeid in repaired if nodeid in state.failures]
    tests = dict.fromkeys(spread(comparable, _MOST_REPAIRED), _VARIANTS_OF_REPAIRED)
    tests |= dict.fromkeys(spread(passing, _MOST_PASSING), _VARIANTS_OF_PASSING)
    calls = {f"call {n}": call for n, call in enumerate(sampled) if _ran_before(call, candidate)}
    frames = (frame for nodeid in comparable for frame in state.failures[nodeid].frames)
    paths = {*(change.path for change in patch.changes), *(frame.path for frame in frames)}
    traced = tuple(path for path in paths if not state.roles.role_in_tests(path))

    def run(tree: Tree, subjects: Collection[str], seconds: float) -> dict[str, TrialsMade]:
        if not subjects:
            return {}
        its_tests = {subject: tests[subject] for subject in subjects if subject in tests}
        its_calls = {subject: calls[subject] for subject in subjects if subject in calls}
        comparing = Comparing(its_tests, its_calls, state.roles.test_files, traced, seconds)
        # Collecting the tests that made the calls imports the modules that those need.
        collected = tuple(dict.fromkeys([*its_tests, *(call.test for call in its_calls.values())]))
        job = Job(collected, order="tests", comparing=comparing)
        return {one.subject: one for one in candidate.reruns.run(_STAGE, tree, job, state).trials}

    new = run(candidate.tree, [*tests, *calls], _SECONDS)
    # Each test passes in an ordinary run, so one that fails when contained tells nothing.
    usable = [s for s, one in new.items() if one.trials and (s in calls or one.trials[0].passed)]
    old = run(state.tree, usable, 2 * _SECONDS)
    comparisons = (_pair(old[subject], new[subject], calls.get(subject)) for subject in old)
    blocked = [one.subject for one in (*new.values(), *old.values()) if one.was_blocked]
    names = [calls[s].name if s in calls else s for s in sorted(blocked, key=tests.__contains__)]
    return tuple(filter(None, comparisons)), list(dict.fromkeys(names))


def _pair(old: TrialsMade, new: TrialsMade, call: PackedCall | None) -> PairedTrials | None:
    """Pair the trials of one subject by their inputs, unless the old code gives no yardstick."""
    before = {trial.input.key: trial for trial in old.trials}
    pairs = [Pair(before[t.input.key], t) for t in new.trials if t.input.key in before]
    if not pairs:
        return None
    is_complete = old.is_complete and new.is_complete
    altered = tuple(pair for pair in pairs if pair.input.alteration != "again")
    if call is None:
        return PairedTrials(new.subject, "", altered, is_complete)
    repeats = [pair for pair in pairs if pair.input.alteration == "again"][1:]
    if len(repeats) < 2 or repeats[0].old.answer != repeats[1].old.answer:
        return None  # The old answer depends on something other than the input.
    is_steady = repeats[0].new.answer == repeats[1].new.answer
    return PairedTrials(call.name, call.path, altered, is_complete, is_steady, call.test)


def _ran_before(call: PackedCall, candidate: Candidate) -> bool:
    """Say whether the old code has a call's function, in a module that could be imported."""
    state = candidate.state
    errors = (failure for failure in state.failures.values() if failure.phase == "collect")
    places = {(frame.path, frame.function) for error in errors for frame in error.frames}
    exists = bool(state.tree.source(call.path).named(call.name))
    return exists and (call.path, "<module>") not in places


def choose_passing(candidate: Candidate, repaired: Sequence[str]) -> list[str]:
    """Return some passing tests to compare by. Each changed function gets one before any gets two.

    Tests that run little else come first, since they tend to call the function directly.
    """
    state, by_test = candidate.state, candidate.state.calls.by_test
    passing = sorted(_passing_through_change(candidate), key=lambda nodeid: len(by_test[nodeid]))
    passing = spread(passing, len(passing))
    rows = (
        [n for n in passing if target in by_test[n]]
        for target in sorted(candidate.case.patch.targets)
    )
    chosen = [
        nodeid for turn in islice(zip_longest(*rows), _MOST_PASSING) for nodeid in turn if nodeid
    ]
    chosen += _naming_change(repaired, candidate) if state.is_partial else []
    return list(dict.fromkeys(chosen))[:_MOST_WATCHED]


def is_a_sample(candidate: Candidate) -> bool:
    """Say whether more passing test functions run the changed code than are varied."""
    return len(set(map(function_of, _passing_through_change(candidate)))) > _MOST_PASSING


def _passing_through_change(candidate: Candidate) -> list[str]:
    """Return the tests that passed before, and ran code that the patch changes."""
    state, changed = candidate.state, candidate.case.patch.targets
    passing = filter(state.passes, state.results)
    return [n for n in passing if not changed.isdisjoint(state.calls.by_test.get(n, ()))]


def _naming_change(repaired: Sequence[str], candidate: Candidate) -> list[str]:
    """Return the unrun tests in the repaired tests' files that name a changed function.

    After `--lf`, the call map lacks the passing tests, so they have to be found by their text.
    """
    state, changes = candidate.state, candidate.case.patch.changes
    changed = {definition.short_name for change in changes for definition in change.touched}
    return [
        nodeid
        for path in dict.fromkeys(file_of(nodeid) for nodeid in repaired)
        for test in state.tree.source(path).definitions
        if test.short_name.startswith("test") and not changed.isdisjoint(test.mentions)
        if (nodeid := f"{path}::{test.name.replace('.', '::')}") not in state.results
    ]
