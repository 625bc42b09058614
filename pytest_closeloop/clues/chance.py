"""Measures how often a flaky test fails, and whether the hash seed decides it."""

from collections.abc import Iterator, Sequence

from ..core.diagnosis import Clue
from ..core.text import some
from ..records import Failure
from ..runs.protocol import Job
from ..verify.reproduce import recurs
from .scene import Scene

_STAGE = "measuring how often the tests fail"
_MOST_TESTS = 20
_REPEATS = 3  # A seed is named only if so many runs under each seed agree.
_QUICK_SECONDS = 5  # Failures that have recurred are doubted only if they are this quick.
_SEED_ADVICE = "Look for code that relies on the order of a set, or on `hash`."


def find_flaky(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield a rate or a hash seed for each failure that does not always recur."""
    state, seeds = scene.state, scene.reruns.runner.servers.hash_seeds
    if bound := tuple(f.nodeid for f in failures if f.nodeid in state.seed_bound):
        yield _blame_seed(bound, state.hash_seed)
    unsteady = {*state.unreproduced, *state.polluted}
    doubted = [failure for failure in failures if failure.nodeid in unsteady]
    steady = {failure.nodeid for failure in state.to_repair} - unsteady
    steady -= state.seed_bound | state.needs_earlier
    others = [f for f in failures if f.nodeid in steady and f.phase != "collect"][:_MOST_TESTS]
    if scene.doubts_all and others and sum(state.seconds(_ids(others))) < _QUICK_SECONDS:
        scene.reruns.expect_other_seeds()
        recurring = [_list_recurring(others, seed, scene) for seed in seeds[1:]]
        doubted += [f for f in others if not all(f.nodeid in found for found in recurring)]
    if not (doubted := doubted[:_MOST_TESTS]):
        return
    repeats = min(_REPEATS, (scene.reruns.affordable_runs(_ids(doubted), state) + 1) // len(seeds))
    runs = [(seed, _list_recurring(doubted, seed, scene)) for seed in seeds for _ in range(repeats)]
    for name in _ids(doubted):
        failing = [seed for seed, recurring in runs if name in recurring]
        passing = [seed for seed, recurring in runs if name not in recurring]
        if failing and passing and repeats == _REPEATS and set(failing).isdisjoint(passing):
            yield _blame_seed((name,), failing[0])
        elif failing:
            rate = f"failed {len(failing) + 1} of {len(runs) + 1} runs"  # The user's run counts.
            yield Clue((name,), f"{name} is flaky: {rate}, yours included.")
        elif name in state.polluted:
            yield Clue((name,), f"{name} passes alone, and fails among the other tests.")
        else:
            rate = f"failed 1 of {len(runs) + 1} runs, and that was yours"
            yield Clue((name,), f"{name} is flaky, or needs something that the copy lacks: {rate}.")


def _ids(failures: Sequence[Failure]) -> tuple[str, ...]:
    return tuple(failure.nodeid for failure in failures)


def _list_recurring(failures: Sequence[Failure], seed: str, scene: Scene) -> set[str]:
    """Run these tests once, and return those that fail as they did for the user."""
    job, state = Job(_ids(failures), hash_seed=seed), scene.state
    run = scene.reruns.run(_STAGE, state.tree, job, state, retries=False)
    return {failure.nodeid for failure in failures if recurs(failure, run)}


def _blame_seed(tests: tuple[str, ...], seed: str) -> Clue:
    text = (
        f"The hash seed decides whether {some(tests, 3)} fails. It does with PYTHONHASHSEED={seed}."
    )
    return Clue(tests, text, advice=_SEED_ADVICE)
