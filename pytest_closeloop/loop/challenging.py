"""Has the confirmed fixes challenged, by tests that a model writes without seeing them.

This comes after the last run, so one request serves several fixes, and none is spent on a fix that
is taken back. Nothing here can lose a fix: whatever goes wrong becomes a note.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

from ..context.challenge_brief import brief_on_failures, conftests_above
from ..core.challenge_module import ChallengeModule, choose_path
from ..core.ids import file_of
from ..core.text import some
from ..events import Noted
from ..fixers.model.challenger import ON_FAILURES, Commission, ask_for_tests
from ..fixers.model.fixer import ModelServices
from ..fixers.recall import Recall
from ..llm.hook_model import HookModel
from ..records import Halt
from ..verify.challenge import Challenge, why_none_could_run
from .attempts import Attempts
from .groups import Group
from .mending import Mending
from .regrouping import Regrouping
from .state import LoopState, TrackedChallenge, TrackedFix

ALLOW_FLAG = "--closeloop-allow="
_FIXES_A_REQUEST = 4  # More share a request only if the cap requires it.
_NONE_SAVED = "It comes from an earlier session, which saved no challenge tests for it."


@dataclass(frozen=True)
class ChallengePhase:
    """The ChallengePhase follows the last run. Start reading at `challenge_fixes`."""

    services: ModelServices
    attempts: Attempts
    regrouping: Regrouping

    def claims_last_request(self, state: LoopState, group: Group) -> bool:
        """Say whether the last request should challenge the fixes, since this group has missed."""
        has_missed = group.requests and group.history and group.history[-1].is_miss
        is_last = state.budget.iterations_left == 1 and group.fixers[0].spends_requests
        if not is_last or not has_missed or group.draft:
            return False
        can_run = not why_none_could_run(self.services.settings, ALLOW_FLAG)
        return can_run and any(map(self._is_due, state.kept))

    def challenge_fixes(self, state: LoopState, cap: Halt | None) -> Iterator[LoopState]:
        """Yield the state after each step. `cap` is what ended the repair early, if anything."""
        if self.services.settings.challenge == "off":
            return
        try:
            for state in self._run_saved_tests(state):  # noqa: B020
                yield state
            for batch in self._form_batches(state):
                for state in self._challenge(batch, state, cap):  # noqa: B020
                    yield state
            yield from Mending(self.services, self.attempts, self.regrouping).mend_all(state)
        except Halt as halt:
            self.services.emit(Noted(f"The challenge was cut short. {halt}"))

    def _is_due(self, fix: TrackedFix) -> bool:
        """Say whether the setting `challenge` calls for a request about this fix."""
        attempt, choice = fix.attempt, self.services.settings.challenge
        if choice != "auto":
            return choice == "on" and attempt.author != Recall.key
        # A model that needs the short brief writes poor tests. A hook's may not expect this task.
        authors = self.services.models.named(attempt.author).values()
        return (
            any(not isinstance(a.model, HookModel) for a in authors)
            and not attempt.proposal.is_guess
        )

    def _run_saved_tests(self, state: LoopState) -> Iterator[LoopState]:
        """Run the saved tests of each fix that comes from an earlier session."""
        for fix in (fix for fix in state.kept if fix.attempt.author == Recall.key):
            cured = fix.attempt.verdict.fixed
            if any(not set(cured).isdisjoint(done.tests) for done in state.challenges):
                continue
            if not (saved := self.services.memory.challenge(cured)):
                if self.services.models.names:  # Without a model, nobody expects a challenge.
                    self._note_unchallenged([fix], _NONE_SAVED)
                continue
            module = replace(self._empty_module(saved.beside, state), text=saved.text)
            challenge = replace(
                self.attempts.verifier.admit_challenge(module, state.base),
                objections=saved.objections,
                changed_patch=frozenset(saved.changed_patch),
                fitted=saved.fitted,
            )
            yield (state := self._run(challenge, saved.tests, state))

    def _form_batches(self, state: LoopState) -> list[list[TrackedFix]]:
        """Return the fixes for each request. Their tests must have the same conftest files."""
        alike: dict[tuple[str, ...], list[TrackedFix]] = {}
        due = list(filter(self._is_due, state.kept))
        for fix in due:
            conftests = conftests_above(_test_module_of(fix, state), state.base.roles.test_files)
            alike.setdefault(conftests, []).append(fix)
        spare = max(state.budget.iterations_left - len(alike), 1)  # The fixer keeps one, if it can.
        size = max(_FIXES_A_REQUEST, ceil(len(due) / spare))
        return [row[n : n + size] for row in alike.values() for n in range(0, len(row), size)]

    def _challenge(
        self, batch: Sequence[TrackedFix], state: LoopState, cap: Halt | None
    ) -> Iterator[LoopState]:
        """Ask for tests about some fixes, and run them."""
        services, models = self.services, self.services.models
        obstacles = (
            "" if models.names else "No model is set.",
            "The endpoint has failed." if cap and cap.stop == "endpoint_error" else "",
            "" if state.budget.iterations_left else "No request is left of max_iterations.",
            why_none_could_run(services.settings, ALLOW_FLAG),
        )
        if obstacle := next(filter(None, obstacles), ""):
            self._note_unchallenged(batch, obstacle)
            return
        author = next(iter(models.named(batch[-1].attempt.author)), models.names[0])
        commission, wanted = self._commission(batch, state), services.settings.challenge_model
        delivery = ask_for_tests(commission, wanted or author, services, state.budget)
        yield (state := replace(state, budget=delivery.budget))
        if delivery.module:
            challenge = self.attempts.verifier.admit_challenge(delivery.module, state.base)
            yield self._run(challenge, commission.tests, state)
            return
        self._note_unchallenged(batch, delivery.obstacle)
        if delivery.is_interrupted:
            raise KeyboardInterrupt

    def _commission(self, batch: Sequence[TrackedFix], state: LoopState) -> Commission:
        """Return the task about some fixes. All that it shows is from before the first fix."""
        original, groups = state.kept[0].before, []
        for fix in batch:
            # An earlier fix may have uncovered a failure, which the user's own run then lacks.
            known = {**state.kept[-1].before.failures, **fix.before.failures, **original.failures}
            failures = [known[nodeid] for nodeid in fix.attempt.verdict.fixed if nodeid in known]
            groups += [(failures, sorted(fix.patch.targets))] if failures else []
        calls = original.calls.merged_with(replace(state.base.calls, values={}))
        as_it_was = replace(original, calls=replace(calls, values=original.calls.values))
        evidence = self.regrouping.surroundings.gather_evidence(as_it_was)
        empty = self._empty_module(_test_module_of(batch[0], state), state)
        write_brief = partial(
            brief_on_failures, groups, state.base.remaining, empty.beside, evidence
        )
        tests = tuple(nodeid for fix in batch for nodeid in fix.attempt.verdict.fixed)
        return Commission(ON_FAILURES, write_brief, evidence, empty, tests, len(batch), 1)

    def _empty_module(self, beside: str, state: LoopState) -> ChallengeModule:
        tree = state.base.tree
        for tracked in state.challenges:
            tree = tree.after(tracked.challenge.module.as_patch())
        return ChallengeModule(
            beside, choose_path(beside, tree, state.base.roles.is_test_module), ""
        )

    def _run(self, challenge: Challenge, tests: tuple[str, ...], state: LoopState) -> LoopState:
        ran = self.attempts.verifier.run_challenge(challenge, state.kept[0].before.tree, state.base)
        if not ran.that_end("passed") and not ran.that_end("failed"):
            subjects = [f for f in state.kept if not set(tests).isdisjoint(f.attempt.verdict.fixed)]
            self._note_unchallenged(subjects, "None of the tests counts.")
        return replace(state, challenges=(*state.challenges, TrackedChallenge(tests, ran)))

    def _note_unchallenged(self, fixes: Sequence[TrackedFix], reason: str) -> None:
        names = some([nodeid for fix in fixes for nodeid in fix.attempt.verdict.fixed], 2)
        subject = "fix for {} was" if len(fixes) == 1 else "fixes for {} were"
        self.services.emit(Noted(f"The {subject.format(names)} not challenged. {reason}"))


def _test_module_of(fix: TrackedFix, state: LoopState) -> str:
    """Return the module of a test that a fix cured. For a doctest, any test module serves."""
    cured = [file_of(nodeid) for nodeid in fix.attempt.verdict.fixed]
    files = [*cured, *map(file_of, state.base.results)]
    modules = (
        path for path in files if path.endswith(".py") and state.base.roles.is_test_module(path)
    )
    return next(modules, files[0])
