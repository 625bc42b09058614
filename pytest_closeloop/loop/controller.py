"""The loop: choose a group, let its fixer act, judge the result, keep what is strictly better."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from ..context.suspects import rank
from ..events import Drafted, Emit, LookedUp
from ..fixers.progress import verdict_signature
from ..fixers.protocol import Attempt, GiveUp, LookUp, Malformed, Task, Turn, Undo
from ..records import Halt, Proposal
from .attempts import Attempts, Tried
from .confirming import Confirming
from .groups import Group, next_group
from .regrouping import Regrouping
from .state import LoopState
from .stopping import escalated_if_stuck, given_up

Steps = Generator[LoopState, None, LoopState]  # It returns the last state that it yields.


@dataclass(frozen=True)
class Controller:
    regrouping: Regrouping
    attempts: Attempts
    emit: Emit
    last_run_seconds: float = 0.0  # Set aside as soon as there is a fix that needs it.

    def steps(self, state: LoopState) -> Iterator[LoopState]:
        """Each state in turn, until no group is left to work on and every fix is confirmed.

        A cap or an interruption can end this at any moment. The last state is then the result.
        """
        yield (state := self.regrouping.grouped(state))
        cap: Halt | None = None
        while True:
            try:
                for step in () if cap else self._work(state):
                    yield (state := step)
            except Halt as halt:  # The last run needs no request, and has its own time.
                cap = halt
                yield (state := state.with_leader_kept())
            if not state.pending or (cap and cap.stop == "cancelled"):
                break
            state = yield from self._last_run(state)
        if cap and (state.pending or state.verified.remaining):
            raise cap

    def _work(self, state: LoopState) -> Iterator[LoopState]:
        while chosen := next_group(state.groups, state.budget.iterations_left):
            self.attempts.clock.reserve(self.last_run_seconds if state.pending else 0)
            number, group = chosen
            state = yield from self._one_question(state.with_group(number, group), number)
            group = state.groups[number]
            if state.leader:  # It holds the draft.
                state = state.with_draft(number, None)
            yield (state := state.with_leader_kept(group))
            if state.verified is state.grouped_on:
                group = escalated_if_stuck(state.groups[number], state.budget, self.emit)
                yield (state := state.with_group(number, group))
            else:
                state = yield from self._on_a_new_base(
                    state, group if group.keeps_the_turn else None
                )

    def _on_a_new_base(self, state: LoopState, asker: Group | None = None) -> Steps:
        assert state.grouped_on
        before = state.grouped_on
        yield (state := Confirming(self.attempts).with_shelved_fixes(state))
        state = state.with_base(self.attempts.verifier.retrace(state.verified, before))
        yield (state := self.regrouping.grouped(state, asker))
        return state

    def _last_run(self, state: LoopState) -> Steps:
        self.attempts.clock.reserve(0)
        confirming = Confirming(self.attempts)
        state, miss, group = confirming.after_the_last_run(state)
        yield state
        if state.verified is not state.grouped_on:
            state = yield from self._on_a_new_base(state)
        if miss:
            yield (state := confirming.with_feedback(state, miss, group))
        return state

    def _one_question(self, state: LoopState, number: int) -> Steps:
        """A turn of the group's fixer, and one more for each alternative answer that it has."""
        if (draft := state.groups[number].draft) and draft.is_inherited:
            tried = self.attempts.resume(state, number)
            yield (state := self._with_free_fixers_renewed(tried, number))
            return state
        while state.verified is state.grouped_on and state.groups[number].fixers:
            task = self._task(state, number)
            group = replace(state.groups[number], suspects=task.suspects)
            yield (state := state.with_group(number, group))
            turn = group.fixers[0].take_turn(task, state.budget)
            requests = group.requests + turn.budget.iterations - state.budget.iterations
            group = replace(group, fixers=(turn.fixer, *group.fixers[1:]), requests=requests)
            yield (state := replace(state.with_group(number, group), budget=turn.budget))
            if turn.interruption:
                raise turn.interruption
            yield (state := self._after(turn, state, number))
            after = state.groups[number]
            is_same_question = after.draft is group.draft and after.fixers[:1] == (turn.fixer,)
            if not (turn.has_alternative and is_same_question):
                break
        return state

    def _task(self, state: LoopState, number: int) -> Task:
        group, base = state.groups[number], state.verified
        failures, evidence = (
            group.failures_now,
            self.regrouping.surroundings.evidence(base, group.draft),
        )
        suspects = tuple(rank(failures, evidence)) if group.suspects is None else group.suspects
        led = {failure.nodeid for failure in failures}
        others = (
            g for g in state.groups if g.fixers and led.isdisjoint(g.tests) and g is not group
        )
        return Task(
            failures,
            suspects,
            evidence,
            group.history,
            group.progress,
            base.tree,
            tuple(other.failures for other in others),
        )

    def _after(self, turn: Turn, state: LoopState, number: int) -> LoopState:
        """Carries out a turn's actions."""
        before = state.groups[number]
        if not turn.actions:
            return state.with_group(number, before.passed_on("exhausted", ""))
        tried: Tried | None = None
        seen: list[str | None] = []
        giving_up = next((action for action in turn.actions if isinstance(action, GiveUp)), None)
        for action in turn.actions:
            match action:
                case Undo() if draft := state.groups[number].draft:
                    self.emit(Drafted(()))
                    seen.append(f"undo {draft.tree.patch().fingerprint}")
                    state = state.with_draft(number, None)
                case LookUp(queries):
                    self.emit(LookedUp(queries))
                    seen += queries
                case Malformed():
                    tried = self.attempts.refuse(turn.author, action, state, number)
                case Proposal():
                    reason = giving_up.reason if giving_up else None
                    tried = self.attempts.make(turn.author, action, state, number, reason)
            state = tried.state if tried else state
        attempt = tried.attempt if tried else None
        if tried and not turn.fixer.spends_requests:
            state = self._with_free_fixers_renewed(tried, number)
        group = _with_attempt(state.groups[number], attempt, turn, seen)
        was_asked_again = turn.fixer.spends_requests and before.awaits_permission
        if giving_up:
            group = given_up(group, giving_up.reason, self.emit)
        elif was_asked_again and attempt and attempt.is_miss and not turn.has_alternative:
            group = group.ended("no_progress", "")
        return state.with_group(number, group)

    def _with_free_fixers_renewed(self, tried: Tried, number: int) -> LoopState:
        """After a draft step that cost nothing, such fixers start afresh on what now fails."""
        group = tried.state.groups[number]
        if not (group.draft and tried.attempt and tried.attempt.is_drafted):
            return tried.state
        free = (
            f for f in self.regrouping.fixers_for(group.draft.last_run) if not f.spends_requests
        )
        paid = (fixer for fixer in group.fixers if fixer.spends_requests)
        return tried.state.with_group(number, replace(group, fixers=(*free, *paid)))


def _with_attempt(
    group: Group, attempt: Attempt | None, turn: Turn, seen: list[str | None]
) -> Group:
    """The group with a turn in its history and progress. `seen` is what else the turn showed."""
    if attempt:
        group = replace(group, history=(*group.history, attempt))
    if not turn.fixer.spends_requests:
        return group
    is_step = bool(attempt and attempt.is_drafted)
    broken = None
    if attempt and is_step and group.draft:
        seen = [*seen, group.draft.tree.patch().fingerprint]
    elif attempt:
        seen = [*seen, verdict_signature(attempt.verdict)]
        broken = len(attempt.verdict.broken) if attempt.verdict.fault == "tests" else None
    asks = any(isinstance(action, LookUp) for action in turn.actions)
    is_a_fix = attempt and not attempt.verdict.fault  # That counts only if it is taken back.
    progress = group.progress if is_a_fix else group.progress.after(seen, broken)
    return replace(group, progress=progress, keeps_the_turn=asks or is_step)
