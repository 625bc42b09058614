"""Records how the tests end without any patch.

After `--lf`, `-x` or a collection error, the user's run shows that only for some tests. The rest is
filled in from the last run, since a test that passes with the fixes needs no run without them.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..core.ids import file_of
from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Failure, Halt, Invocation
from ..runs.protocol import Job
from ..runs.results import Result, Run
from ..settings import Settings
from .comparison import is_among
from .incurable import why_left_alone
from .paired import PairedRun
from .reruns import WORTH_WORKERS, Reruns
from .state import SuiteState

_STAGE = "comparing with the tests as they were"


def make_first_state(
    run: Run, tree: Tree, invocation: Invocation, settings: Settings
) -> SuiteState:
    """Return the state that the user's own run shows."""
    empty = SuiteState(tree, Roles(tree, invocation, settings), {}, {}, run.calls)
    return _merge_results(empty, run.results, run.failures)


def run_unpatched(stage: str, state: SuiteState, job: Job, reruns: Reruns) -> Run:
    """Run a job on the state's own tree. Raise Halt if even that does not reach its end."""
    run = reruns.run(stage, state.tree, job, state, is_timed=False)
    if run.trouble:
        raise Halt("not_reproduced", f"The tests do not run in the scratch copy. {run.trouble}")
    return run


def run_full_baseline(state: SuiteState, reruns: Reruns) -> SuiteState:
    """Run the whole selection unpatched, and record how each test ends."""
    job = Job(scope="selection", trace=True)
    return merge_whole_run(state, run_unpatched("running the whole selection", state, job, reruns))


def run_suite_baseline(state: SuiteState, reruns: Reruns) -> SuiteState:
    """Add the tests outside the selection. Those that fail are noted, but not to be repaired."""
    run = run_unpatched("running the whole suite", state, Job(trace=True), reruns)
    wider = merge_whole_run(state, run)
    return replace(wider, unselected=frozenset(wider.failures.keys() - state.failures.keys()))


def merge_whole_run(state: SuiteState, whole: Run) -> SuiteState:
    """Return the state with a whole run's results. What failed for the user stays a failure."""
    results = {**whole.results, **{n: state.results[n] for n in state.failures}}
    state = replace(state.with_calls(whole.calls), is_partial=False, results={})
    return _merge_results(state, results, whole.failures)


def complete_baseline(state: SuiteState, patched: Tree, seen: Run, reruns: Reruns) -> SuiteState:
    """Fill in a partial state from `seen`, a whole run of the `patched` tree.

    Only two kinds of test run unpatched: those that do not pass in `seen`, and those that it
    lacks, which the patch may have made disappear. A failing test runs after its module's earlier
    ones, since alone it might fail for want of them, and so hide that the patch broke it.
    """
    if seen.trouble:
        return run_full_baseline(state, reruns)
    unknown = {n: result for n, result in seen.results.items() if n not in state.results}
    doubtful = [nodeid for nodeid, result in unknown.items() if result.status != "passed"]
    doubtful += with_neighbours(seen.failures.keys() & unknown, seen)
    tests = tuple(dict.fromkeys(doubtful))
    is_large = sum(seen.results[nodeid].seconds for nodeid in tests) > WORTH_WORKERS
    run = run_unpatched(_STAGE, state, Job(tests, lists_all=True, parallel=is_large), reruns)
    results, failures = dict(run.results), dict(run.failures)
    known = seen.results.keys() | state.results.keys() | results.keys()
    if gone := tuple(nodeid for nodeid in run.listed if nodeid not in known):
        more = run_unpatched(_STAGE, state, Job(gone), reruns)
        results, failures = results | dict(more.results), failures | dict(more.failures)

    # A test that ended otherwise here may have done so just for running without the others.
    failing = (seen.failures[n] for n in unknown if n in seen.failures and n in results)
    if differing := [failure for failure in failing if not is_among(failure, failures)]:
        alone = PairedRun(
            reruns, _STAGE, Job(tuple(f.nodeid for f in differing)), state, patched, is_timed=False
        )
        if not all(is_among(failure, alone.patched.failures) for failure in differing):
            return run_full_baseline(state, reruns)
    in_order = {nodeid: unknown[nodeid] for nodeid in run.listed if nodeid in unknown}
    complete = _merge_results(replace(state, is_partial=False), in_order | results, failures)
    order = dict.fromkeys(nodeid for nodeid in run.listed if nodeid in complete.results)
    return replace(complete, results={n: complete.results[n] for n in (*order, *complete.results)})


def with_neighbours(tests: Collection[str], run: Run | SuiteState) -> list[str]:
    """Return these tests, each with those of its module that ran before it."""
    found: list[str] = []
    earlier: dict[str, list[str]] = {}
    for nodeid in run.results:
        earlier.setdefault(file_of(nodeid), []).append(nodeid)
        if nodeid in tests:
            found += earlier.pop(file_of(nodeid))
    return found


def _merge_results(
    state: SuiteState, results: Mapping[str, Result], failures: Mapping[str, Failure]
) -> SuiteState:
    """Add results for the tests that the state does not know, and set incurable ones aside."""
    new = {n: f for n, f in failures.items() if n not in state.results and n not in state.failures}
    aside = {n: why for n, failure in new.items() if (why := why_left_alone(failure, state.tree))}
    return replace(
        state.with_aside(aside),
        roles=state.roles.with_tests(results),
        results={**results, **state.results},
        failures={**state.failures, **new},
    )
