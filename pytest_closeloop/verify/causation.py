"""Shows that the patch is why tests pass, and not luck, the hash seed or an earlier run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core.text import count, some
from ..core.tree import Tree
from ..events import Noted, StageDone
from ..records import Failure, Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from .candidate import FLAKY, Candidate, Refused
from .comparison import spread
from .paired import PairedRun
from .reruns import Reruns
from .state import Aside, SuiteState

_STAGE = "comparing with and without the patch"
_MOST_TESTS = 100  # Of more repaired tests than this, a sample stands for the rest.
_PASSES_ANYWAY = (
    "now passes without the patch too: it is flaky, or a run left something outside the copy"
)


@dataclass(frozen=True)
class Causation:
    """A Causation lists what stands against each repaired test. An unlisted one is cured."""

    still_flaky: tuple[str, ...] = ()  # These fail in some runs with the patch.
    pass_anyway: tuple[str, ...] = ()  # These no longer fail without it.
    were_flaky: tuple[str, ...] = ()  # These fail only at times without it, and never with it.
    failures: Mapping[str, Failure] = field(default_factory=dict)  # These were seen with it.
    evidence: str = ""


@dataclass(frozen=True)
class _Trial:
    is_patched: bool
    seed: str
    run: Run
    passed: frozenset[str]


def credit_cures(candidate: Candidate, passing: Sequence[str]) -> None:
    """Add to `candidate.proven` those of the newly passing tests that the patch is shown to cure.

    Raise Refused if that leaves it with none.
    """
    if not (new := [nodeid for nodeid in passing if nodeid not in candidate.proven]):
        return
    found = establish_cause(new, candidate.state, candidate.tree, candidate.reruns)
    doubted = [*found.still_flaky, *found.pass_anyway, *found.were_flaky]
    candidate.emit(StageDone("with and without the patch", not doubted, some(doubted, 3)))
    flaky = f"{some(found.still_flaky, 3)} is flaky: with the edit it passes only in some runs."
    anyway = f"{some(found.pass_anyway, 3)} {_PASSES_ANYWAY}."
    if found.still_flaky:
        candidate.emit(Noted(flaky))
        candidate.unproven.update(found.still_flaky)
    if found.were_flaky:
        names = some(found.were_flaky, 3)
        candidate.flag(FLAKY, f"{names} is flaky without the patch, so this may be luck.")
    if len(found.pass_anyway) == len(passing) and not candidate.history.has_dropped_candidate:
        # No other patch has run, so this one may itself have filled a cache or a table.
        candidate.flag(FLAKY, anyway)
    elif found.pass_anyway:
        candidate.unproven.update(found.pass_anyway)
        aside = dict.fromkeys(found.pass_anyway, Aside("not_reproduced", _PASSES_ANYWAY))
        candidate.state = candidate.state.with_aside(aside)
    if len(doubted) < len(new) and not candidate.proven:
        candidate.evidence.append(found.evidence)
    candidate.proven.update(nodeid for nodeid in new if nodeid not in candidate.unproven)
    if not candidate.proven and found.still_flaky:
        raise Refused(Verdict("tests", flaky, failures=tuple(found.failures.values())))
    if not candidate.proven:
        raise Refused(Verdict("tests", anyway, inconclusive=True))


def establish_cause(
    repaired: Sequence[str], state: SuiteState, patched: Tree, reruns: Reruns
) -> Causation:
    """Rerun the repaired tests with and without the patch, under several hash seeds.

    If all is as expected, that takes three short runs: two with the patch under other seeds, and
    one without it. After a surprise, a pair is run under the seed with which the failures were
    reproduced. If that surprises too, the earlier tests join in, and many more runs follow.
    """
    sample = tuple(spread(repaired, _MOST_TESTS))
    usual_seed, servers = state.hash_seed, reruns.runner.servers
    _, second_seed, third_seed = servers.hash_seeds

    def run(tests: tuple[str, ...], plan: list[tuple[bool, str]]) -> list[_Trial]:
        """Make the planned runs. The plan says of each whether it is patched, and its seed."""
        done: list[_Trial] = []
        for is_patched, seed in plan:
            pair = PairedRun(reruns, _STAGE, Job(tests, hash_seed=seed), state, patched)
            side = pair.patched if is_patched else pair.unpatched
            passed = frozenset(pair.compare(side).fixed).intersection(sample)
            done.append(_Trial(is_patched, seed, side, passed))
            if is_patched and not passed:
                break
        return done

    tests = state.with_earlier(sample)
    done = run(tests, [(True, second_seed), (True, third_seed), (False, third_seed)])
    if not _are_as_expected(done, sample) or not state.seed_bound.isdisjoint(sample):
        as_before = run(tests, [(True, usual_seed), (False, usual_seed)])
        done += as_before
        in_context = state.with_earlier(sample, every=True)
        if not _are_as_expected(as_before, sample) and len(in_context) > len(tests):
            tests, done = in_context, []  # The tests before them may decide how they end.
        if _summarise(done, sample, usual_seed).still_flaky != sample:
            rounds = reruns.affordable_runs(tests, state)
            plan = [(True, servers.new_hash_seed()) for _ in range(rounds)]
            done += run(tests, plan + [(False, usual_seed)] * (rounds // 2))
    found = _summarise(done, sample, usual_seed)
    if len(found.still_flaky) + len(found.pass_anyway) < len(sample):
        return found
    rest = tuple(nodeid for nodeid in repaired if nodeid not in sample)  # It shares their fate.
    if found.still_flaky:
        return replace(found, still_flaky=found.still_flaky + rest)
    return replace(found, pass_anyway=found.pass_anyway + rest)


def _are_as_expected(done: Sequence[_Trial], sample: Sequence[str]) -> bool:
    """Say whether every test passed in each patched run, and none in an unpatched one."""
    return all(len(trial.passed) == (len(sample) if trial.is_patched else 0) for trial in done)


def _summarise(done: Sequence[_Trial], sample: tuple[str, ...], usual_seed: str) -> Causation:
    patched = [trial for trial in done if trial.is_patched]
    unpatched = [trial for trial in done if not trial.is_patched]
    still_flaky, pass_anyway, were_flaky = [], [], []
    for nodeid in sample:
        if any(nodeid not in trial.passed for trial in patched):
            still_flaky.append(nodeid)
        elif all(nodeid in trial.passed for trial in unpatched):
            pass_anyway.append(nodeid)
        elif any(nodeid in trial.passed for trial in unpatched if trial.seed == usual_seed):
            were_flaky.append(nodeid)  # Under another seed, a pass may just be the seed's doing.
    seeds = count(len({usual_seed, *(trial.seed for trial in patched)}), "hash seed")
    return Causation(
        tuple(still_flaky),
        tuple(pass_anyway),
        tuple(were_flaky),
        {nodeid: f for trial in patched for nodeid, f in trial.run.failures.items()},
        f"the repaired tests pass with the patch under {seeds}, and fail again without it",
    )
