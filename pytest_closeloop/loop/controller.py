"""Runs the loop: choose a group, ask its fixer, judge the answer, and record what is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..fixers.protocol import Turn
from ..records import Halt
from .attempts import Attempts, announce
from .challenging import ChallengePhase
from .groups import Group, choose_group
from .last_run import confirm_fixes, resume_group, take_back
from .regrouping import Regrouping
from .state import LoopState
from .stopping import escalate_if_stuck
from .turns import carry_out, resume_draft, write_task


@dataclass
class Controller:
    """The Controller holds the latest state while the loop runs. Its helpers only return states.

    A cap or Ctrl-C can raise at any moment, so `state` is brought up to date after each small step.
    It is then the session's result.
    """

    state: LoopState
    regrouping: Regrouping
    attempts: Attempts
    last_run_seconds: float = 0.0  # These are set aside once a fix needs the last run.
    on_change: Callable[[LoopState], None] = lambda state: None
    challenging: ChallengePhase | None = None

    def __post_init__(self) -> None:
        self._grouped_on = self.state.base  # The call map was last updated for this base.

    def run(self) -> None:
        """Work until no group is left and no fix is provisional. Raise Halt at a cap.

        Any other Halt, such as a failing endpoint, counts as a cap here. The last run needs no
        request and has its own time, so it is made even then, unless no patch may run at all (the
        stop "cancelled"). If it takes a fix back before any cap, the work goes on. The fixes that
        it confirms are then challenged, with what is left of the budget.
        """
        self._update(self.regrouping.regroup(self.state))
        cap: Halt | None = None
        while True:
            try:
                while not cap and self.work_on_next_group():
                    pass
            except Halt as halt:
                cap = halt
                self._update(self.state.keep_leader())
            if not self.state.fixes_that_are("provisional") or (cap and cap.stop == "cancelled"):
                break
            self.make_last_run()
        if self.state.kept and not (cap and cap.stop == "cancelled"):
            self._examine_fixes(cap)
        if cap and (self.state.fixes_that_are("provisional") or self.state.base.remaining):
            raise cap

    def _examine_fixes(self, cap: Halt | None) -> None:
        """Challenge the confirmed fixes, and then look for lines of theirs that no test pins."""
        self.attempts.clock.reserve(0)
        for state in self.challenging.challenge_fixes(self.state, cap) if self.challenging else ():
            self._update(state)
        coverage = self.attempts.verifier.find_untested(self.state.base)
        self._update(replace(self.state, coverage=coverage))

    def work_on_next_group(self) -> bool:
        """Choose a group, ask its fixer, judge and record. Return False if no group is left."""
        number = self._choose()
        if number is None:
            return False
        draft = self.state.groups[number].draft
        if draft and draft.is_inherited:  # Its edits stand in for an answer.
            self._update(resume_draft(self.state, number, self.attempts, self.regrouping))
        else:
            wants_more = True
            while wants_more:  # With the setting `candidates`, a question has several answers.
                turn = self._ask(number)
                wants_more = self._judge(turn, number)
        self._record(number)
        return True

    def _choose(self) -> int | None:
        """Return the position of the group whose turn it is, or None if all are done."""
        chosen = choose_group(self.state.groups, self.state.budget.iterations_left)
        if chosen is None:
            return None
        if self.challenging and self.challenging.claims_last_request(self.state, chosen[1]):
            raise self.state.budget.out_of_requests()
        needs_last_run = self.state.fixes_that_are("provisional")
        self.attempts.clock.reserve(self.last_run_seconds if needs_last_run else 0)
        self._update(self.state.with_group(*chosen))
        return chosen[0]

    def _ask(self, number: int) -> Turn:
        """Let a group's fixer take one turn, and book what that cost."""
        task, budget = write_task(self.state, number, self.regrouping), self.state.budget
        group = replace(self.state.groups[number], suspects=task.suspects)
        self._update(self.state.with_group(number, group))  # The hand-over names the suspects.
        turn = group.fixers[0].take_turn(task, budget)
        requests = group.requests + turn.budget.iterations - budget.iterations
        group = replace(group, fixers=(turn.fixer, *group.fixers[1:]), requests=requests)
        self._update(replace(self.state.with_group(number, group), budget=turn.budget))
        if turn.interruption:
            raise turn.interruption
        return turn

    def _judge(self, turn: Turn, number: int) -> bool:
        """Carry out a turn, and say whether another answer to the same question is due."""
        asked_about = self.state.groups[number].draft_revision
        self._update(carry_out(turn, self.state, number, self.attempts, self.regrouping))
        group = self.state.groups[number]
        is_unchanged = group.draft_revision == asked_about and not self.state.needs_regrouping
        return turn.has_alternative and is_unchanged and group.fixers[:1] == (turn.fixer,)

    def _record(self, number: int) -> None:
        """Keep the best verified answer, or else see whether the group's fixer is stuck."""
        group = self.state.groups[number]
        if self.state.fixes_that_are("leading"):  # The fix includes the group's draft.
            self._update(self.state.with_draft(number, None).keep_leader(group))
        if self.state.needs_regrouping:
            self._move_to_new_base(asker=group if group.keeps_the_turn else None)
        else:
            group = escalate_if_stuck(group, self.state.budget, self.attempts.emit)
            self._update(self.state.with_group(number, group))

    def make_last_run(self) -> None:
        """Run the whole selection for the provisional fixes, and confirm them or take one back."""
        self.attempts.clock.reserve(0)
        state, fixes = self.state, self.state.fixes_that_are("provisional")
        steps = [fix.after for fix in fixes]
        found = self.attempts.verifier.confirm(fixes[0].before, steps, state.history)
        announce(found.verdict, self.attempts.emit)
        state = replace(state, history=found.history)
        if found.blamed is not None:
            self._update(take_back(state, found, found.blamed))
            self._move_to_new_base()  # The blamed fix's tests fail again, and get a group.
            blamed = fixes[found.blamed]
            self._update(resume_group(self.state, blamed, found.verdict, self.attempts.emit))
            return
        self._update(confirm_fixes(state, found))
        if self.state.needs_regrouping:  # After `--lf`, the last run can show more failures.
            self._move_to_new_base()
        self._grouped_on = self.state.base

    def _move_to_new_base(self, asker: Group | None = None) -> None:
        """Retry the shelved fixes, and form groups of the failures that are left.

        `asker` is an old group whose fixer still awaits the answer to a look-up.
        """
        self._update(self.attempts.retry_shelved(self.state))
        base = self.attempts.verifier.retrace(self.state.base, self._grouped_on)
        self._grouped_on = base
        self._update(self.regrouping.regroup(self.state.with_base(base), asker))

    def _update(self, state: LoopState) -> None:
        self.state = state
        self.on_change(state)
