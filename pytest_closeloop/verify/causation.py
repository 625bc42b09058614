"""Shows that the patch is why tests pass: not luck, the hash seed, or what another run left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..core.text import count
from ..core.tree import Tree
from ..records import Failure, function_of
from ..runs.protocol import Job
from ..runs.results import Run
from .comparison import compare
from .reruns import Reruns
from .state import SuiteState

_STAGE = "comparing with and without the patch"
_MOST_TESTS = 100  # Of more than this, a sample stands for the rest.


@dataclass(frozen=True)
class Causation:
    """What stands against each repaired test. One that is not listed is shown to be cured."""

    still_flaky: tuple[str, ...] = ()  # They fail in some runs with the patch.
    pass_anyway: tuple[str, ...] = ()  # They no longer fail without it.
    were_flaky: tuple[str, ...] = ()  # They fail only at times without it, and never with it.
    failures: Mapping[str, Failure] = field(default_factory=dict)  # Seen with the patch.
    evidence: str = ""


@dataclass(frozen=True)
class _Trial:
    patched: bool
    seed: str
    run: Run
    passed: frozenset[str]


def establish(
    repaired: Sequence[str], state: SuiteState, patched: Tree, reruns: Reruns
) -> Causation:
    """Reruns the repaired tests with and without the patch.

    That is three short runs if all is as expected. Any surprise leads to many more.
    """
    sample, usual_seed = _sample(repaired), state.hash_seed

    def run(tests: tuple[str, ...], plan: list[tuple[bool, str]]) -> list[_Trial]:
        """`plan` says for each run whether it is patched, and gives its hash seed."""
        done: list[_Trial] = []
        for place, (is_patched, seed) in enumerate(plan):
            job = Job(tests, hash_seed=seed)
            upcoming = [seed for _, seed in plan[place + 1 : place + 2]]
            result = reruns.run(
                _STAGE, patched if is_patched else state.tree, job, state, upcoming_seeds=upcoming
            )
            passed = frozenset(compare(state, result, sample).fixed).intersection(sample)
            done.append(_Trial(is_patched, seed, result, passed))
            if is_patched and not passed:
                break
        return done

    tests, new_seed = state.with_earlier(sample), reruns.runner.new_hash_seed
    paired_seed = new_seed()
    done = run(tests, [(True, new_seed()), (True, paired_seed), (False, paired_seed)])
    if not _as_expected(done, sample) or not state.seed_bound.isdisjoint(sample):
        as_before = run(tests, [(True, usual_seed), (False, usual_seed)])
        done += as_before
        in_context = state.with_earlier(sample, every=True)
        if not _as_expected(as_before, sample) and len(in_context) > len(tests):
            tests, done = in_context, []  # The tests before them may decide how they end.
        if _causation(done, sample, usual_seed).still_flaky != sample:
            rounds = reruns.affordable_runs(tests, state)
            plan = [(True, new_seed()) for _ in range(rounds)]
            done += run(tests, plan + [(False, usual_seed)] * (rounds // 2))
    return _causation(done, sample, usual_seed)


def _sample(repaired: Sequence[str]) -> tuple[str, ...]:
    """Up to `_MOST_TESTS` of them, with one case of each test function first."""
    one_each = {function_of(nodeid): nodeid for nodeid in repaired}.values()
    return tuple(dict.fromkeys([*one_each, *repaired]))[:_MOST_TESTS]


def _as_expected(done: Sequence[_Trial], sample: Sequence[str]) -> bool:
    return all(len(trial.passed) == (len(sample) if trial.patched else 0) for trial in done)


def _causation(done: Sequence[_Trial], sample: tuple[str, ...], usual_seed: str) -> Causation:
    patched = [trial for trial in done if trial.patched]
    unpatched = [trial for trial in done if not trial.patched]
    still_flaky, pass_anyway, were_flaky = [], [], []
    for nodeid in sample:
        if any(nodeid not in trial.passed for trial in patched):
            still_flaky.append(nodeid)
        elif all(nodeid in trial.passed for trial in unpatched):
            pass_anyway.append(nodeid)
        elif any(nodeid in trial.passed for trial in unpatched if trial.seed == usual_seed):
            were_flaky.append(nodeid)
    seeds = count(len({usual_seed, *(trial.seed for trial in patched)}), "hash seed")
    return Causation(
        tuple(still_flaky),
        tuple(pass_anyway),
        tuple(were_flaky),
        {nodeid: f for trial in patched for nodeid, f in trial.run.failures.items()},
        f"the repaired tests pass with the patch under {seeds}, and fail again without it",
    )
