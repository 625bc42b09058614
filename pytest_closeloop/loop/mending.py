"""Puts failing challenge tests to the fixer, which may mend its patch or say why they are wrong.

A mend is tried on a state of its own, in which the fix is a draft again and the later fixes are
shelved. That state replaces the real one only if it fails fewer challenge tests and has passed its
own last run. So a mistaken test can cost requests, but never a fix.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from ..context.failures import describe, fenced
from ..core.text import clip, some
from ..core.tree import Tree
from ..fixers.model import prompts
from ..fixers.model.fixer import ModelFixer, ModelServices
from ..fixers.model.replies import without_thinking
from ..fixers.progress import Progress
from ..fixers.protocol import GiveUp, Malformed, Turn
from ..fixers.recall import Recall
from ..records import Verdict
from ..verify.challenge import find_fitting
from .attempts import Attempts, announce
from .drafts import Draft
from .groups import Group
from .last_run import confirm_fixes
from .regrouping import Regrouping
from .state import LoopState
from .turns import carry_out, write_task

Test = tuple[int, str]  # This is a position in `LoopState.challenges`, and a test's name there.
_FAILURES_SIZE = 2500  # This many characters describe how one test fails.


class _NoBetter(Exception):
    """A mend passes the user's tests, and is still dropped. The fixer reads the message."""


@dataclass(frozen=True)
class Mending:
    """Mending answers the failing challenge tests. Start reading at `mend_all`."""

    services: ModelServices
    attempts: Attempts
    regrouping: Regrouping

    def mend_all(self, state: LoopState) -> Iterator[LoopState]:
        """Give each fix that fails a challenge test back to its fixer. Yield each new state."""
        position = 0
        while position < len(state.kept):
            tests = [
                (number, name)
                for number, name in _failing(state)
                if state.fix_in_doubt(state.challenges[number], name) == position
                if state.challenges[number].challenge.is_open(name)
            ]
            revision = state.revision
            # A fix from an earlier session has had this chance, and must cost no request.
            if tests and state.kept[position].attempt.author != Recall.key:
                state = yield from self._mend(position, tests, state)
            position += state.revision == revision  # A better patch may get better still.

    def _mend(
        self, position: int, tests: list[Test], state: LoopState
    ) -> Generator[LoopState, None, LoopState]:
        """Ask the fixer until it mends the fix, objects or is stuck. Return the last state."""
        trial, challenge = self._reopen(position, state), self._describe(tests, state)
        for _ in range(self.services.settings.no_progress_after):
            if not state.budget.iterations_left:
                break
            task = replace(write_task(trial, 0, self.regrouping), challenge=challenge)
            turn = trial.groups[0].fixers[0].take_turn(task, state.budget)
            objection = _objection_in(turn)
            state = _with_objection(replace(state, budget=turn.budget), tests, objection)
            yield state
            if turn.interruption:
                raise turn.interruption
            trial = self._carry_out(turn, trial, objection)
            try:
                if trial.fixes_that_are("leading"):
                    yield (state := self._adopt(trial, position, tests, state))
                    break
            except _NoBetter as reason:
                trial = self._drop_mend(trial, Verdict("challenge", str(reason)))
            if objection:
                break
        return state

    def _reopen(self, position: int, state: LoopState) -> LoopState:
        """Return the state before a fix, with one group whose draft is that fix."""
        fix, models = state.kept[position], self.services.models
        before, author = fix.before, fix.attempt.author
        # The recorded values are those of the old code, and would mislead beside the draft's.
        seen = replace(before, tree=fix.after.tree, calls=replace(before.calls, values={}))
        draft = Draft(before.tree, seen.tree, seen, author, (fix.attempt.proposal.explanation,))
        fixer = ModelFixer(next(iter(models.named(author)), models.names[0]), self.services)
        failures = tuple(f for f in before.to_repair if f.nodeid in fix.attempt.verdict.fixed)
        group = Group(failures or tuple(before.to_repair), (fixer,), Progress(), draft=draft)
        shelved = (replace(later, status="shelved") for later in state.kept[position + 1 :])
        fixes = (*state.kept[:position], *shelved)
        return replace(state.with_base(before), fixes=fixes, groups=(group,))

    def _describe(self, tests: list[Test], state: LoopState) -> str:
        """Return the failing tests' code and their failures, for the fixer."""
        evidence, modules, failures = (
            self.regrouping.surroundings.gather_evidence(state.base),
            [],
            [],
        )
        for number in dict.fromkeys(number for number, _ in tests):
            challenge = state.challenges[number].challenge
            names = [name for place, name in tests if place == number]
            modules.append(fenced(challenge.module.with_only(names).text.rstrip()))
            shown = replace(evidence, tree=evidence.tree.after(challenge.module.as_patch()))
            for name in names:
                if failure := challenge.failure_of(name, challenge.new):
                    failures.append(
                        describe([failure], shown, _FAILURES_SIZE, frozenset([failure.test]))
                    )
                if challenge.tests[name].before == "passed":
                    failures[-1] += "\nIt passes without the draft."
        return prompts.describe_challenge("\n\n".join(modules), "\n\n".join(failures))

    def _carry_out(self, turn: Turn, trial: LoopState, objection: str) -> LoopState:
        """Judge the edits of a turn. Beside an objection to one test, they may mend another."""
        group = trial.groups[0]
        trial = trial.with_group(0, replace(group, fixers=(turn.fixer,)))
        actions = [a for a in turn.actions if not (objection and isinstance(a, GiveUp | Malformed))]
        if not actions:
            return trial
        turn = replace(turn, actions=tuple(actions))
        trial = carry_out(turn, trial, 0, self.attempts, self.regrouping)
        return trial.with_group(0, replace(trial.groups[0], fixers=(turn.fixer,)))

    def _adopt(
        self, trial: LoopState, position: int, tests: list[Test], state: LoopState
    ) -> LoopState:
        """Return the state with the trial's leading fix for the old one, or raise _NoBetter."""
        verifier, original = self.attempts.verifier, state.kept[0].before.tree
        fitted = self._find_fitted(trial, state.kept[position].after.tree, tests, state)
        mended = self.attempts.retry_shelved(trial.keep_leader())
        mended = replace(mended, challenges=state.challenges)
        for number, tracked in enumerate(state.challenges):
            own = {name: doubt for (place, name), doubt in fitted.items() if place == number}
            doubted = replace(tracked.challenge, fitted={**tracked.challenge.fitted, **own})
            ran = verifier.run_challenge(doubted, original, mended.base)
            cured = set(tracked.challenge.that_end("failed")).intersection(ran.that_end("passed"))
            mended = mended.with_challenge(
                number, replace(ran, changed_patch=ran.changed_patch | cured)
            )
        if len(left := _not_passing(mended, state)) >= len(_failing(state)):
            raise _NoBetter(f"With the edit, no fewer of the further tests fail: {some(left)}.")
        mended = self._confirm(mended)
        _refuse_lost_cures(mended, state)
        fixes = (*state.fixes_that_are("held"), *mended.kept)
        state = replace(state, fixes=fixes, challenges=mended.challenges, history=mended.history)
        return state.with_base(mended.base.with_aside(state.base.aside))

    def _find_fitted(
        self, trial: LoopState, old: Tree, tests: list[Test], state: LoopState
    ) -> dict[Test, str]:
        """Return the tests that a mend of `old` seems fitted to. A rejection raises _NoBetter."""
        step, fitted = trial.fixes_that_are("leading")[0].after.tree.since(old), {}
        for number, name in tests:
            challenge = state.challenges[number].challenge
            for found in find_fitting(
                challenge, name, step, state.base, old, self.services.settings
            ):
                if found.reject:
                    raise _NoBetter(f"The edit was refused. {found.message}")
                fitted[number, name] = found.message
        return fitted

    def _confirm(self, mended: LoopState) -> LoopState:
        """Make the last run for a mend, and raise _NoBetter if it breaks a test."""
        if not (fixes := mended.fixes_that_are("provisional")):
            return mended
        steps = [fix.after for fix in fixes]
        found = self.attempts.verifier.confirm(fixes[0].before, steps, mended.history)
        if found.blamed is not None:
            raise _NoBetter(f"{found.verdict.message} {some(found.verdict.broken, 3)}".strip())
        announce(found.verdict, self.attempts.emit)
        return confirm_fixes(replace(mended, history=found.history), found)

    def _drop_mend(self, trial: LoopState, verdict: Verdict) -> LoopState:
        """Return the trial without its leading fix, which the fixer then hears of as a miss."""
        announce(verdict, self.attempts.emit)
        group = trial.groups[0]
        history = (*group.history[:-1], replace(group.history[-1], verdict=verdict))
        return trial.with_fixes("leading").with_group(0, replace(group, history=history))


def _failing(state: LoopState) -> list[Test]:
    numbered = enumerate(tracked.challenge for tracked in state.challenges)
    return [(number, name) for number, one in numbered for name in one.that_end("failed")]


def _not_passing(mended: LoopState, state: LoopState) -> list[str]:
    """Return the tests that fail with a mend, or that counted before it and no longer do."""
    return [
        name
        for was, now in zip(state.challenges, mended.challenges, strict=True)
        for name, test in now.challenge.tests.items()
        if test.after == "failed" or test.after == "not run" != was.challenge.tests[name].after
    ]


def _refuse_lost_cures(mended: LoopState, state: LoopState) -> None:
    if lost := [nodeid for nodeid in mended.base.remaining if nodeid not in state.base.remaining]:
        raise _NoBetter(f"With the edit, {some(lost, 3)} is no longer cured.")


def _objection_in(turn: Turn) -> str:
    """Return the fixer's reason for changing nothing. It may give that as plain prose."""
    for action in turn.actions:
        if isinstance(action, GiveUp):
            return action.reason
        if isinstance(action, Malformed) and action.is_only_prose:
            assert isinstance(turn.fixer, ModelFixer) and turn.fixer.last
            return clip(" ".join(without_thinking(turn.fixer.last.reply).split()), 600)
    return ""


def _with_objection(state: LoopState, tests: list[Test], objection: str) -> LoopState:
    for number, name in tests if objection else ():
        challenge = state.challenges[number].challenge
        objections = {**challenge.objections, name: objection}
        state = state.with_challenge(number, replace(challenge, objections=objections))
    return state
