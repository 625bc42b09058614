"""The loop: choose a group, let its fixer act, judge the result, keep what is strictly better."""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace

from ..context.evidence import Evidence
from ..context.grouping import group_by_cause
from ..context.suspects import rank
from ..events import Emit, LookedUp
from ..fixers.progress import observation
from ..fixers.protocol import Attempt, Fixer, GiveUp, LookUp, Malformed, Task, Turn
from ..patches import FileChange
from ..records import Proposal
from ..verify.state import Verified
from .attempts import Attempts
from .groups import Group, carried_over, next_group, no_progress_yet
from .state import LoopState
from .stopping import escalated_if_stuck


@dataclass(frozen=True)
class Controller:
    fixers_for: Callable[[Verified], tuple[Fixer, ...]]
    attempts: Attempts
    uncommitted: Mapping[str, FileChange]
    emit: Emit

    def steps(self, state: LoopState) -> Iterator[LoopState]:
        """Each state in turn, until no group is left to work on.

        A cap or an interruption can end this at any moment. The last state is then the result.
        """
        yield (state := self._grouped(state))
        while chosen := next_group(state.groups, state.budget.iterations_left):
            number, group = chosen
            state = yield from self._one_question(state.with_group(number, group), number)
            yield (state := state.with_leader_kept())
            if state.evidence is None:  # There is a new base.
                retraced = self.attempts.verifier.retrace(state.verified)
                state = self._grouped(state.with_base(retraced))
            else:
                group = escalated_if_stuck(state.groups[number], state.budget, self.emit)
                state = state.with_group(number, group)
            yield state

    def _grouped(self, state: LoopState) -> LoopState:
        base = state.verified
        evidence = Evidence(
            base.tree, base.calls.by_test, base.passing_calls, base.is_editable, self.uncommitted
        )
        groups = (
            Group(failures, self.fixers_for(base), no_progress_yet(failures))
            for failures in group_by_cause(base.to_repair, evidence)
        )
        return replace(state, evidence=evidence, groups=carried_over(groups, state.groups))

    def _one_question(self, state: LoopState, number: int) -> Generator[LoopState, None, LoopState]:
        """A turn of the group's fixer, and one more for each alternative answer that it has."""
        while state.evidence and (group := state.groups[number]).fixers:
            evidence, suspects = state.evidence, group.suspects
            if suspects is None:
                suspects = tuple(rank(group.failures, evidence))
                yield (
                    state := state.with_group(number, group := replace(group, suspects=suspects))
                )
            task = Task(group.failures, suspects, evidence, group.history, group.progress)
            turn = group.fixers[0].take_turn(task, state.budget)
            requests = group.requests + turn.budget.iterations - state.budget.iterations
            group = replace(group, fixers=(turn.fixer, *group.fixers[1:]), requests=requests)
            yield (state := replace(state.with_group(number, group), budget=turn.budget))
            state, interruption = self._after(turn, task, state, number)
            yield state
            if interruption:
                raise interruption
            if not turn.has_alternative:
                break
        return state

    def _after(
        self, turn: Turn, task: Task, state: LoopState, number: int
    ) -> tuple[LoopState, BaseException | None]:
        """Carries out a turn's actions. Also returns what cut the last run short, if anything."""
        group = state.groups[number]
        if not turn.actions:
            return state.with_group(number, group.passed_on("exhausted", "")), None
        attempt: Attempt | None = None
        interruption: BaseException | None = None
        queries: tuple[str, ...] = ()
        for action in turn.actions:
            match action:
                case GiveUp(reason):
                    ended = group.ended("gave_up", f"The model gave up: {reason}")
                    return state.with_group(number, ended), None
                case LookUp(queries):
                    self.emit(LookedUp(queries))
                case Malformed():
                    attempt = self.attempts.refuse(turn.author, action)
                case Proposal():
                    attempt, state, interruption = self.attempts.make(
                        turn.author, action, task, state
                    )
        if attempt:
            was_asked_again = turn.fixer.spends_requests and group.awaits_permission
            group = replace(group, history=(*group.history, attempt))
            if was_asked_again and attempt.verdict.fault and not turn.has_alternative:
                return state.with_group(number, group.ended("no_progress", "")), interruption
        if turn.fixer.spends_requests:
            verdict = attempt.verdict if attempt else None
            broken = len(verdict.broken) if verdict and verdict.fault == "tests" else None
            seen = [observation(verdict) if verdict else None, *queries]
            group = replace(group, progress=group.progress.after(seen, broken))
        return state.with_group(number, group), interruption
