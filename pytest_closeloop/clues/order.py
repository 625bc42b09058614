"""Finds the earlier test after which a test fails, though it passes alone."""

from collections.abc import Iterator, Sequence

from ..core.diagnosis import Clue
from ..core.ids import Address
from ..core.text import clip, some
from ..records import Failure
from ..runs.protocol import Job
from ..verify.reproduce import recurs
from .scene import Scene

_STAGE = "looking for the test that makes another fail"
_MOST_SEARCHES = 3
_ADVICE = (
    "If the source keeps state from one call to the next that it should not, fix that. If the "
    "earlier test leaves something behind, GIVE UP and add the edit that you would make to it."
)


def find_polluters(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield a clue for each of the first few failures that recur only among the other tests."""
    state, has_time_for = scene.state, scene.start_search()
    order = [nodeid for nodeid in state.results if state.results[nodeid].status != "skipped"]

    def fails_after(earlier: Sequence[str], failure: Failure) -> bool:
        job = Job((*earlier, failure.nodeid), order="tests")
        return recurs(failure, scene.reruns.run(_STAGE, state.tree, job, state, retries=False))

    dependent = state.needs_earlier - state.polluted
    if names := tuple(failure.nodeid for failure in failures if failure.nodeid in dependent):
        text = f"{some(names, 3)} depends on earlier tests. Alone, it fails in another way."
        yield Clue(names, text)
    victims = [failure for failure in failures if failure.nodeid in state.polluted]
    for failure in victims[:_MOST_SEARCHES] if scene.settings.bisect_seconds else ():
        name, left = failure.nodeid, order[: order.index(failure.nodeid)]
        while len(left) > 1:
            first, second = left[: len(left) // 2], left[len(left) // 2 :]
            if not has_time_for(first):
                break
            left = first if fails_after(first, failure) else second
        # Each result is seen twice, or a flaky test would lead to some other test at random.
        if len(left) == 1 and all(fails_after(left, failure) for _ in range(2)):
            if not fails_after((), failure):
                text = f"{name} passes alone, and fails after {left[0]} has run."
                yield Clue((name,), text, _code_of(left[0], scene), advice=_ADVICE)
        elif len(left) > 1:
            text = (
                f"{name} passes alone, and fails after other tests. The search for one ran out of "
                f"time (bisect_seconds), with {len(left):,} left, from {left[0]} to {left[-1]}."
            )
            yield Clue((name,), text, advice=_ADVICE)


def _code_of(nodeid: str, scene: Scene) -> str:
    test = Address.parse(nodeid)
    source = scene.state.tree.source(test.path)
    return clip("".join(map(source.code, source.named(test.qualified_name)[-1:])), 1500)
