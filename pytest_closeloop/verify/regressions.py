"""Tells harm that a patch did from tests that fail in the copy anyway, or by chance."""

from dataclasses import dataclass, replace

from ..core.tree import Tree
from ..records import Run
from ..runs.protocol import Job
from .comparison import Comparison, compare
from .reruns import Reruns
from .state import State

_STAGE = "checking those tests without the patch"
_NEVER_EXITS = "With the edit, pytest never exits: a thread or a process outlives the tests."
_ENOUGH_HARM = 25  # Broken tests, after which a narrow run stops.
_COULD_BE_CHANCE = 2  # More failures than this at once are no accident.


@dataclass(frozen=True)
class Judged:
    run: Run
    comparison: Comparison
    scope: tuple[str, ...]
    is_whole: bool  # It was pytest's own selection, in its own order.
    unjudged: tuple[str, ...] = ()  # They pass for the user, but not in the copy.


class Referee:
    def __init__(self, reruns: Reruns) -> None:
        self._reruns = reruns
        self._sound: set[str] = set()  # Seen to pass in the copy, unpatched.
        self._may_cut_short = True
        self._never_exits = False  # Even unpatched.

    def run(self, stage: str, state: State, tree: Tree, tests: tuple[str, ...] | None) -> Judged:
        judged = self._cleared(stage, state, tree, tests)
        if judged.run.notes.get("cut_short") and not judged.comparison.harmed:
            self._may_cut_short = False  # What stopped it was not the patch's doing.
            judged = self._cleared(stage, state, tree, tests)
        run = judged.run
        if run.exit_status is None and judged.comparison.fixed and not run.trouble:
            if not self._never_exits:
                unpatched = self._once(_STAGE, state, state.tree, tests).run
                self._never_exits = unpatched.exit_status is None
            if not self._never_exits:
                stack = "".join(f"\n  {path}:{line}" for path, line in run.stuck_at[:8])
                return replace(judged, run=replace(run, trouble=_NEVER_EXITS + stack))
        return judged

    def _cleared(
        self, stage: str, state: State, tree: Tree, tests: tuple[str, ...] | None
    ) -> Judged:
        judged = self._once(stage, state, tree, tests)
        harmed = [nodeid for nodeid in judged.comparison.harmed if nodeid in state.results]
        if judged.run.trouble or not harmed or not judged.comparison.fixed:
            return judged
        innocent = dict.fromkeys(self._fail_anyway(harmed, state, tests))
        if tests is None and 0 < len(harmed) - len(innocent) <= _COULD_BE_CHANCE:
            suspects = tuple(nodeid for nodeid in harmed if nodeid not in innocent)
            if not self._once("trying those tests again", state, tree, suspects).comparison.harmed:
                judged = self._once(stage, state, tree, tests)
        found = judged.comparison
        cleared = replace(
            found,
            broken=[nodeid for nodeid in found.broken if nodeid not in innocent],
            lost=[nodeid for nodeid in found.lost if nodeid not in innocent],
        )
        return replace(judged, comparison=cleared, unjudged=tuple(innocent))

    def _once(self, stage: str, state: State, tree: Tree, tests: tuple[str, ...] | None) -> Judged:
        in_own_order = tests is None or not state.needs_earlier.isdisjoint(tests)
        job = Job(tests, order="pytest" if in_own_order else "files")
        if tests and tree is not state.tree and self._may_cut_short:
            job = replace(job, most_failures=len(state.failures) + _ENOUGH_HARM)
        scope = tuple(state.results) if tests is None else tests

        def must_exit(run: Run) -> bool:
            matters = tree is state.tree or bool(compare(state, run, scope).fixed)
            return matters and not self._never_exits

        run = self._reruns.run(stage, tree, job, state, must_exit=must_exit)
        if run.notes.get("cut_short"):
            scope = tuple(nodeid for nodeid in scope if nodeid in run.results)
        return Judged(run, compare(state, run, scope), scope, tests is None)

    def _fail_anyway(
        self, harmed: list[str], state: State, tests: tuple[str, ...] | None
    ) -> list[str]:
        if any(n in self._sound or n in state.failures for n in harmed):
            return []  # One real regression is enough to refuse the patch.
        alone = self._once(_STAGE, state, state.tree, tuple(harmed)).comparison.harmed
        self._sound |= set(harmed) - set(alone)
        if len(alone) < len(harmed):
            return alone
        # They may need other tests to run first, so repeat the very same run.
        together = self._once(_STAGE, state, state.tree, tests)
        again = set() if together.run.trouble else set(together.comparison.harmed)
        return [nodeid for nodeid in harmed if nodeid in again]
