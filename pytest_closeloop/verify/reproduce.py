"""Checks, before anything is spent on a failure, that it happens in the scratch copy too."""

import re
from dataclasses import replace

from ..core.ids import file_of, is_whole_file
from ..core.platforms import is_installed
from ..core.text import some
from ..records import Failure, Halt, function_of
from ..runs.protocol import Job, Loaded, Watching
from ..runs.results import Run
from . import baseline
from .comparison import is_among
from .reruns import Reruns
from .state import Aside, SuiteState
from .strays import refuse_strays

_STAGE = "reproducing the failures"
_REPEATS = 3


def reproduce_failures(state: SuiteState, reruns: Reruns) -> SuiteState:
    """Find what each failure needs in order to recur, and set aside those that do not.

    The failing tests first run alone, which also shows their values and the files that they read.
    One that recurs with other values is tried after the earlier tests of its module. One that does
    not recur is tried under other hash seeds, and then among all the tests.
    """
    tests = tuple(failure.nodeid for failure in state.to_repair)
    if not tests:
        return state
    recording = state.recording_of(state.to_repair)
    watching = Watching(state.roles.test_files)
    job = Job(tests, watching=watching, recording=recording, checks_reach=True)
    alone = reruns.run(_STAGE, state.tree, job, state, is_timed=False)
    refuse_strays(alone.loaded, [state.tree], is_under_tox="TOX_ENV_NAME" in reruns.runner.env)
    _refuse_outside_source(alone.loaded, state, bool(reruns.runner.scratch.uncopied))
    opened = alone.watched.opened
    changing = (
        n for n in tests if n not in alone.results or alone.results[n].case != state.results[n].case
    )
    state = replace(
        state.with_calls(alone.calls),
        roles=state.roles.with_data(one.path for one in opened if one.by_test),
        opened=(*state.opened, *opened),
        unstable=state.unstable.union(map(function_of, changing)),
    )
    state = _find_needed_neighbours(alone, state, reruns)
    doubtful = [failure for failure in state.to_repair if not recurs(failure, alone)]
    if doubtful:
        state = _find_failing_hash_seed(doubtful, state, reruns)
    doubtful = [failure for failure in doubtful if failure.nodeid not in state.seed_bound]
    if not doubtful:
        return state
    whole = baseline.run_unpatched(f"{_STAGE} among the other tests", state, Job(), reruns)
    ordered = frozenset(f.nodeid for f in doubtful if recurs(f, whole))
    if state.is_partial and not state.is_provisional:
        state = baseline.merge_whole_run(state, whole)
    if ordered:  # With xdist, the user's run gave no order.
        known = state.results
        in_order = {n: known[n] for n in (*whole.results, *known) if n in known}
        # The calls that such a test made alone are not those of its failure.
        values = {n: calls for n, calls in state.calls.values.items() if n not in ordered}
        state = replace(
            state,
            results=in_order,
            calls=replace(state.calls, values=values),
            needs_earlier=state.needs_earlier | ordered,
            polluted=state.polluted | ordered.intersection(alone.tests_that("passed")),
        )
    aside = Aside("not_reproduced", _explain_no_recurrence(reruns))
    return state.with_aside({f.nodeid: aside for f in doubtful if f.nodeid not in ordered})


def _find_needed_neighbours(alone: Run, state: SuiteState, reruns: Reruns) -> SuiteState:
    """Note the failures that have the user's values only after the earlier tests of their module.

    Such a test may check a cart that an earlier one has filled. No fix would make it pass alone.
    """
    recurring = (f for f in state.to_repair if f.nodeid in alone.failures and recurs(f, alone))
    differing = {f.nodeid: f for f in recurring if not is_among(f, alone.failures)}
    tests = tuple(baseline.with_neighbours(differing, state))
    if state.failures.keys() >= set(tests):
        return state  # Those have just run together.
    job = Job(tests, recording=state.recording_of(differing.values()))
    run = reruns.run(f"{_STAGE} among the other tests", state.tree, job, state, is_timed=False)
    needy = {nodeid for nodeid, failure in differing.items() if is_among(failure, run.failures)}
    return replace(state.with_calls(run.calls), needs_earlier=state.needs_earlier | needy)


def _find_failing_hash_seed(
    doubtful: list[Failure], state: SuiteState, reruns: Reruns
) -> SuiteState:
    """Return the state with a seed under which doubtful failures recur too, if there is one."""
    tests = tuple(failure.nodeid for failure in state.to_repair)
    doubted = frozenset(failure.nodeid for failure in doubtful)

    def recurring(seed: str) -> set[str]:
        stage, job = f"{_STAGE} with other hash seeds", Job(tests, hash_seed=seed)
        run = reruns.run(stage, state.tree, job, state, is_timed=False)
        return {failure.nodeid for failure in state.to_repair if recurs(failure, run)}

    new_seed = reruns.runner.servers.new_hash_seed
    seeds = {new_seed() for _ in range(reruns.affordable_runs(tests, state))}
    for seed in seeds - {state.hash_seed}:
        found = recurring(seed)
        if found & doubted and found >= set(tests) - doubted:
            for _ in range(_REPEATS):  # A failure that does not repeat was chance.
                found &= recurring(seed)
            bound = (doubted & found) - recurring(state.hash_seed)
            return replace(state, hash_seed=seed, seed_bound=bound) if bound else state
    return state


def recurs(failure: Failure, run: Run) -> bool:
    """Say whether a test fails in this run in the same way, and at the same place."""
    if failure.nodeid in run.results:
        again = [run.failures[failure.nodeid]] if failure.nodeid in run.failures else []
    else:
        again = run.failures_by_function.get(function_of(failure.nodeid), [])
    return any(f.place == failure.place for f in again)


def _explain_no_recurrence(reruns: Reruns) -> str:
    reason = "did not fail in the same way in the scratch copy: it is flaky"
    inventory = reruns.runner.scratch.inventory
    if left_out := [path for path in inventory.left_out if not path.endswith((".git", ".git/"))]:
        reason += f", or needs something that the copy left out ({some(left_out, 8)})"
        return f"{reason}. List that in the setting include"
    return f"{reason}, or needs something outside pytest's root. List that in the setting include"


def _refuse_outside_source(loaded: Loaded, state: SuiteState, is_too_large: bool) -> None:
    """Raise Halt if all the code under test lies outside the copy."""
    ran = {t for f in state.to_repair for t in state.calls.by_test.get(f.nodeid, ())}
    paths = {file_of(target) for target in ran | state.calls.at_import if not is_whole_file(target)}
    paths = {path for path in paths if path in state.tree}
    if any(f.phase == "collect" for f in state.to_repair) or not all(
        map(state.roles.role_in_tests, paths)
    ):
        return
    tests = "\n".join(state.tree.source(path).text for path in paths)
    advice = (
        "Raise max_copy_mb, or list what the tests do not need in exclude."
        if is_too_large
        else "Keep both in one git repository, or move the root up with --rootdir."
    )
    for name, file in loaded.foreign.items():
        if not is_installed(file) and re.search(rf"(from|import) {name}\b(?!_)", tests):
            raise Halt(
                "not_reproduced",
                f"The code under test, {file}, lies outside pytest's root and was not copied, "
                f"so no verdict is possible. {advice}",
            )
