"""The last run in the loop: provisional fixes become final, or one of them is taken back."""

from dataclasses import dataclass, replace

from ..fixers.progress import verdict_signature
from ..fixers.protocol import Attempt
from ..records import Verdict
from ..sessions.steps import patch_on, step_of
from ..verify.last_run import Confirmation
from .attempts import Attempts, with_miss
from .groups import Group
from .state import LoopState
from .stopping import escalated_if_stuck


@dataclass(frozen=True)
class Confirming:
    attempts: Attempts

    def after_the_last_run(
        self, state: LoopState
    ) -> tuple[LoopState, Attempt | None, Group | None]:
        """If a fix is to blame, also returns it as a miss, and its group as it was then."""
        assert state.confirmed
        found = self.attempts.verifier.confirm(
            state.confirmed, [one.state for one in state.pending]
        )
        if found.blamed is None:
            return self._final(state, found), None, None
        position = len(state.kept) - len(state.pending) + found.blamed
        miss = self.attempts.announced(replace(state.kept[position], verdict=found.verdict))
        after = replace(
            state.with_base(found.state),
            kept=state.kept[:position],
            pending=state.pending[: found.blamed],
            confirmed=found.base,
            shelved=(*state.shelved, *state.kept[position + 1 :]),
        )
        return after, miss, state.pending[found.blamed].group

    def _final(self, state: LoopState, found: Confirmation) -> LoopState:
        """What only the last run showed goes to the last fix."""
        first, whole = len(state.kept) - len(state.pending), found.verdict
        verdicts = [_confirmed(attempt.verdict, found) for attempt in state.kept[first:]]
        credited = {nodeid for verdict in verdicts for nodeid in verdict.fixed}
        last = verdicts[-1]
        verdicts[-1] = replace(
            last,
            fixed=(*last.fixed, *(nodeid for nodeid in whole.fixed if nodeid not in credited)),
            findings=(
                *last.findings,
                *(f for f in whole.findings if not _has(verdicts, f.message)),
            ),
        )
        fixes = (replace(a, verdict=v) for a, v in zip(state.kept[first:], verdicts, strict=True))
        self.attempts.announced(replace(state.kept[-1], verdict=whole))
        state = replace(state, kept=(*state.kept[:first], *fixes), pending=(), confirmed=None)
        if found.state.failures.keys() == state.verified.failures.keys():
            is_grouped = state.grouped_on is state.verified
            state = replace(state, grouped_on=found.state if is_grouped else state.grouped_on)
        return state.with_base(found.state)

    def with_shelved_fixes(self, state: LoopState) -> LoopState:
        """Judges each again, without a request, as soon as it fits and its tests fail."""
        for attempt in state.shelved:
            base, fixed = state.verified, set(attempt.verdict.fixed)
            targets = [failure for failure in base.to_repair if failure.nodeid in fixed]
            if targets and attempt.patch and (patch := patch_on(base.tree, step_of(attempt.patch))):
                judgement = self.attempts.verifier.judge(patch, base, targets)
                findings = (*attempt.proposal.doubts, *judgement.verdict.findings)
                state = replace(state, shelved=tuple(a for a in state.shelved if a is not attempt))
                if not judgement.verdict.fault:
                    verdict = replace(judgement.verdict, findings=findings)
                    again = replace(attempt, patch=patch, verdict=verdict)
                    state = state.with_contender(again, judgement.state).with_leader_kept()
        return state

    def with_feedback(self, state: LoopState, miss: Attempt, then: Group | None) -> LoopState:
        """The group of a fix that was taken back goes on from where it was, with that miss."""
        tests = set(then.tests if then else ())
        number = next((n for n, g in enumerate(state.groups) if tests.intersection(g.tests)), None)
        if then is None or number is None or miss.patch is None:
            return state
        group = state.groups[number]
        if then.fixers and then.fixers[0].spends_requests:
            progress = then.progress.after(
                [verdict_signature(miss.verdict)], len(miss.verdict.broken)
            )
            then = replace(then, progress=progress)
        draft = then.draft and then.draft.moved_to(state.verified)
        history = (*(attempt for attempt in then.history if attempt.verdict.fault), miss)
        group = replace(then, failures=group.failures, suspects=None, history=history, draft=draft)
        group = escalated_if_stuck(group, state.budget, self.attempts.emit)
        return with_miss(miss, miss.patch, group, state.with_group(number, group))


def _confirmed(verdict: Verdict, found: Confirmation) -> Verdict:
    fixed = tuple(nodeid for nodeid in verdict.fixed if nodeid not in found.state.failures)
    return replace(
        verdict, fixed=fixed, evidence=(found.verdict.evidence[0], *verdict.evidence[1:])
    )


def _has(verdicts: list[Verdict], message: str) -> bool:
    return any(finding.message == message for verdict in verdicts for finding in verdict.findings)
