"""Before any request: do the failures happen in the scratch copy too?"""

import re
from dataclasses import replace

from ..core.observations import Opened
from ..core.serialization import revive
from ..core.text import some
from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Failure, Halt, Run, function_of
from ..runs.capture.modules import installed_twin
from ..runs.protocol import Job
from .comparison import advanced
from .incurable import why_left_alone
from .reruns import Reruns
from .state import Aside, State

_STAGE = "reproducing the failures"
_REPEATS = 3


def baseline(first: Run, is_whole: bool, tree: Tree, reruns: Reruns, *, suite: bool) -> State:
    """How every test ends before any edit. After `-x` or `--lf`, that takes a run."""
    selection = everything = first
    if not is_whole:
        selection = everything = _whole("running the whole selection", tree, reruns, trace=True)
    if suite:
        reruns.widen_to_suite()
        everything = _whole("running the whole suite", tree, reruns, trace=True)
    # What failed for the user stays a failure, even if it has passed in the copy.
    failures = {**everything.failures, **selection.failures, **first.failures}
    results = {**everything.results, **{n: first.results[n] for n in first.failures}}
    results |= {n: selection.results[n] for n in selection.failures}
    unselected = failures.keys() - selection.failures.keys() - first.failures.keys()
    aside = {n: why for n, failure in failures.items() if (why := why_left_alone(failure, tree))}
    return State(tree, results, failures, everything.calls, aside, frozenset(unselected))


def _whole(stage: str, tree: Tree, reruns: Reruns, *, trace: bool = False) -> Run:
    run = reruns.run(stage, tree, Job(trace=trace), None)
    if run.trouble:
        raise Halt("not_reproduced", f"The tests do not run in the scratch copy. {run.trouble}")
    return run


def reproduce(state: State, reruns: Reruns, roles: Roles) -> tuple[State, tuple[Opened, ...]]:
    """Sets aside what does not fail in the same way. Also returns the files that were opened."""
    tests = tuple(failure.nodeid for failure in state.to_repair)
    if not tests:
        return state, ()
    job = Job(tests, watch=True, test_files=test_files(state.tree, roles))
    alone = reruns.run(_STAGE, state.tree, job, None)
    _refuse_strays(alone, state.tree)
    _refuse_outside_source(alone, state, roles)
    opened = revive(tuple[Opened, ...], alone.notes.get("opened", ()))
    unstable = {
        function_of(n)
        for n in tests
        if n not in alone.results or alone.results[n].case != state.results[n].case
    }
    state = replace(state, unstable=frozenset(unstable))
    doubtful = [failure for failure in state.to_repair if not _recurs(failure, alone)]
    if doubtful and (bound := _find_hash_seed(doubtful, state, reruns)):
        state = replace(state, seed_bound=bound)
        doubtful = [failure for failure in doubtful if failure.nodeid not in bound]
    if not doubtful:
        return state, opened
    whole = _whole(f"{_STAGE} among the other tests", state.tree, reruns)
    ordered = frozenset(f.nodeid for f in doubtful if _recurs(f, whole))
    reason = _why_not(reruns)
    aside = {f.nodeid: Aside("not_reproduced", reason) for f in doubtful if f.nodeid not in ordered}
    if ordered:  # With xdist, the user's run gave no order.
        in_order = advanced(replace(state, results={}), state.tree, whole, ()).results
        state = replace(state, results={**in_order, **state.results})
    return replace(state, aside={**state.aside, **aside}, needs_earlier=ordered), opened


def _find_hash_seed(doubtful: list[Failure], state: State, reruns: Reruns) -> frozenset[str]:
    """Gives the session a hash seed under which more failures recur, and returns those."""
    runner, tests = reruns.runner, tuple(failure.nodeid for failure in state.to_repair)
    doubted = frozenset(failure.nodeid for failure in doubtful)

    def recurring(seed: str) -> set[str]:
        run = reruns.run(
            f"{_STAGE} with other hash seeds", state.tree, Job(tests, hash_seed=seed), None
        )
        return {failure.nodeid for failure in state.to_repair if _recurs(failure, run)}

    seeds = {runner.new_hash_seed() for _ in range(reruns.affordable_runs(tests, state))}
    for seed in seeds - {runner.hash_seed}:
        found = recurring(seed)
        if found & doubted and found >= set(tests) - doubted:
            for _ in range(_REPEATS):  # Else it is chance, not the seed.
                found &= recurring(seed)
            if bound := (doubted & found) - recurring(runner.hash_seed):
                runner.hash_seed = seed
            return bound
    return frozenset()


def test_files(tree: Tree, roles: Roles) -> tuple[str, ...]:
    return tuple(path for path in tree.paths if path.endswith(".py") and roles.of_tests(path))


def _recurs(failure: Failure, run: Run) -> bool:
    if failure.nodeid in run.results:
        again = [run.failures[failure.nodeid]] if failure.nodeid in run.failures else []
    else:
        again = run.failures_by_function.get(function_of(failure.nodeid), [])
    is_recursion = failure.exception == "RecursionError"  # It strikes at any line.
    return any(
        f.place == failure.place or (is_recursion and f.exception == failure.exception)
        for f in again
    )


def _why_not(reruns: Reruns) -> str:
    reason = "did not fail in the same way in the scratch copy: it is flaky"
    if left_out := reruns.runner.scratch.inventory.left_out:
        reason += f", or needs something that the copy left out ({some(left_out, 8)})"
        return f"{reason}. List that in the setting include"
    return f"{reason}, or needs something outside the project's root"


def _refuse_strays(run: Run, tree: Tree) -> None:
    if strays := [*run.notes.get("strays", ()), *run.notes.get("executed_strays", ())]:
        raise Halt(
            "not_reproduced",
            f"The tests load {strays[0]} by its full path, so they would not run a patched copy "
            "and no verdict is possible. Import it, or find it from __file__.",
        )
    if twin := installed_twin(run.notes.get("foreign", {}), tree):
        raise Halt(
            "not_reproduced",
            f"The tests import {twin[1]}, not the project's {twin[0]}, so they would not run a "
            "patch and no verdict is possible. Install the project with `pip install -e .`.",
        )


def _refuse_outside_source(run: Run, state: State, roles: Roles) -> None:
    """The failing tests use no source inside the root, but do use some beside it."""
    ran = {t for f in state.to_repair for t in state.calls.by_test.get(f.nodeid, ())}
    paths = {target.partition("::")[0] for target in ran | state.calls.at_import if "::" in target}
    if any(f.phase == "collect" for f in state.to_repair) or not all(map(roles.of_tests, paths)):
        return
    tests = "\n".join(state.tree.source(path).text for path in paths)
    for name, file in run.notes.get("foreign", {}).items():
        if "-packages" not in file and re.search(rf"(from|import) {name}\b(?!_)", tests):
            raise Halt(
                "not_reproduced",
                f"The code under test, {file}, lies outside pytest's root, so it cannot be copied "
                "and no verdict is possible. Move the root up, with --rootdir.",
            )
