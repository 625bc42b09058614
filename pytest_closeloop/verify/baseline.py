"""How the tests end without any edit.

After `--lf`, `-x` or a collection error, that is known only of some. The rest is filled in from a
whole run with the edits, since a test that passes there needs no run without them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Failure, Halt, Invocation
from ..runs.protocol import Job
from ..runs.results import Result, Run
from ..settings import Settings
from .incurable import why_left_alone
from .reruns import WORTH_WORKERS, Reruns
from .state import SuiteState

_STAGE = "comparing with the tests as they were"


def state_of(run: Run, tree: Tree, invocation: Invocation, settings: Settings) -> SuiteState:
    roles = Roles(tree, invocation, settings)
    return _with_more(SuiteState(tree, roles, {}, {}, run.calls), run.results, run.failures)


def whole_run(stage: str, state: SuiteState, job: Job, reruns: Reruns) -> Run:
    run = reruns.run(stage, state.tree, job, state, is_timed=False)
    if run.trouble:
        raise Halt("not_reproduced", f"The tests do not run in the scratch copy. {run.trouble}")
    return run


def in_full(state: SuiteState, reruns: Reruns) -> SuiteState:
    """By a run of the whole selection."""
    job = Job(scope="selection", trace=True)
    return with_run(state, whole_run("running the whole selection", state, job, reruns))


def with_the_whole_suite(state: SuiteState, reruns: Reruns) -> SuiteState:
    """Failures outside the selection are no work of ours."""
    wider = with_run(state, whole_run("running the whole suite", state, Job(trace=True), reruns))
    return replace(wider, unselected=frozenset(wider.failures.keys() - state.failures.keys()))


def with_run(state: SuiteState, whole: Run) -> SuiteState:
    """In that run's order. What failed for the user stays a failure, even if it passed there."""
    results = {**whole.results, **{n: state.results[n] for n in state.failures}}
    state = replace(state.with_calls(whole.calls), is_partial=False)
    return _with_more(replace(state, results={}), results, whole.failures)


def completed(
    state: SuiteState, patched: Tree, seen: Run, reruns: Reruns, also: Iterable[str] = ()
) -> SuiteState:
    """From `seen`, a whole run on the `patched` tree. The tests in `also` are run in any case."""
    if seen.trouble:
        return in_full(state, reruns)
    unknown = {n: result for n, result in seen.results.items() if n not in state.results}
    doubtful = {n: None for n, result in unknown.items() if result.status != "passed"}
    tests = tuple(doubtful | dict.fromkeys(also))
    is_large = sum(seen.results[n].seconds for n in tests if n in seen.results) > WORTH_WORKERS
    run = whole_run(_STAGE, state, Job(tests, lists_all=True, parallel=is_large), reruns)
    results, failures = dict(run.results), dict(run.failures)
    known = seen.results.keys() | state.results.keys() | results.keys()
    if gone := tuple(nodeid for nodeid in run.listed if nodeid not in known):
        more = whole_run(_STAGE, state, Job(gone), reruns)
        results, failures = results | dict(more.results), failures | dict(more.failures)
    failing = {n: seen.failures[n] for n in doubtful if n in seen.failures and n in results}
    if _depends_on_others(failing, failures, state, patched, reruns):
        return in_full(state, reruns)
    in_order = {nodeid: unknown[nodeid] for nodeid in run.listed if nodeid in unknown}
    complete = _with_more(replace(state, is_partial=False), in_order | results, failures)
    order = dict.fromkeys(nodeid for nodeid in run.listed if nodeid in complete.results)
    return replace(complete, results={n: complete.results[n] for n in (*order, *complete.results)})


def _depends_on_others(
    failing: Mapping[str, Failure],
    unpatched: Mapping[str, Failure],
    state: SuiteState,
    patched: Tree,
    reruns: Reruns,
) -> bool:
    """Whether a test that ends differently without the patch does so just for running alone."""
    differ = [
        n for n, now in failing.items() if n not in unpatched or unpatched[n].place != now.place
    ]
    if not differ:
        return False
    alone = reruns.run(_STAGE, patched, Job(tuple(differ)), state, is_timed=False).failures
    return any(n not in alone or alone[n].place != failing[n].place for n in differ)


def _with_more(
    state: SuiteState, results: Mapping[str, Result], failures: Mapping[str, Failure]
) -> SuiteState:
    """What the state already knows of a test stays."""
    new = {n: f for n, f in failures.items() if n not in state.results and n not in state.failures}
    aside = {n: why for n, failure in new.items() if (why := why_left_alone(failure, state.tree))}
    return replace(
        state.with_aside(aside),
        roles=state.roles.with_tests(results),
        results={**results, **state.results},
        failures={**state.failures, **new},
    )
