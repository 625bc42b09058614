"""One attempt: from a proposal to a patch, to its verdict, to the state that follows."""

from dataclasses import dataclass, replace

from ..core.clock import Clock
from ..core.redact import Redactor
from ..edits.patching import make_patch
from ..edits.splicing import EditError
from ..events import Emit, Judged, Proposed
from ..fixers.model import prompts
from ..fixers.protocol import Attempt, Malformed, Task
from ..patches import Patch
from ..records import Proposal, Verdict
from ..sessions.memory import Memory, basis
from ..sessions.result import Miss
from ..verify.cascade import Judgement
from ..verify.state import Verified
from ..verify.verifier import Verifier
from .state import LoopState


@dataclass(frozen=True)
class Attempts:
    verifier: Verifier
    memory: Memory
    redact: Redactor
    clock: Clock
    emit: Emit

    def refuse(self, author: str, reply: Malformed) -> Attempt:
        return self._announced(
            Attempt(author, Proposal(), None, Verdict("reply form", reply.reason))
        )

    def make(
        self, author: str, proposal: Proposal, task: Task, state: LoopState
    ) -> tuple[Attempt, LoopState, BaseException | None]:
        """Judges a proposal. Also returns the next state, and what cut the last run short."""
        base = state.verified
        try:
            edited = self.clock.wait_for(
                lambda: make_patch(proposal, task.tree, self.redact, base.roles.is_test_module)
            )
        except EditError as error:
            attempt = Attempt(author, proposal, None, Verdict("edit", str(error)))
            return self._announced(attempt), state, None
        patch = edited.patch
        self.emit(Proposed(author, proposal.explanation, patch.diff, edited.notes))
        judgement = _with_own_conditions(proposal, task, base, self._judge(patch, task, state))
        attempt = self._announced(Attempt(author, proposal, patch, judgement.verdict, edited.notes))
        if not attempt.verdict.fault:
            return attempt, state.with_contender(attempt, judgement.state), judgement.interruption
        state = self._with_miss(attempt, patch, task, state)
        return attempt, state if judgement.state is base else state.with_base(judgement.state), None

    def _judge(self, patch: Patch, task: Task, state: LoopState) -> Judgement:
        if rejected := self.memory.rejection(patch):
            message = f"The user has already rejected this edit. {rejected.reason}".strip()
            return Judgement(Verdict("approval", message), state.verified)
        if known := state.refused.get(patch.fingerprint):
            return Judgement(known, state.verified)
        return self.verifier.judge(patch, state.verified, task.failures)

    def _with_miss(self, attempt: Attempt, patch: Patch, task: Task, state: LoopState) -> LoopState:
        verdict = attempt.verdict
        # A check may object to layout alone, which the fingerprint ignores.
        if verdict.fault == "guard" or verdict.failures:
            state = replace(state, refused={**state.refused, patch.fingerprint: verdict})
        if attempt.withheld:
            return replace(state, held=(*state.held, (task.tests, attempt)))
        if verdict.inconclusive or verdict.fault == "approval":
            return state
        miss = Miss(task.tests[:50], basis(task.tests, patch, task.tree), prompts.lesson(attempt))
        return replace(state, misses=(*state.misses, miss))

    def _announced(self, attempt: Attempt) -> Attempt:
        verdict = attempt.verdict
        seen = [f"{failure.nodeid}: {failure.headline}" for failure in verdict.failures[:3]]
        self.emit(Judged(verdict.fault, "\n".join([verdict.message, *seen]).strip(), verdict.fixed))
        return attempt


def _with_own_conditions(
    proposal: Proposal, task: Task, base: Verified, judgement: Judgement
) -> Judgement:
    """A proposal may bring flags of its own, or ask to be dropped unless it cures its group."""
    verdict, failures = judgement.verdict, judgement.state.failures
    if verdict.fault:
        return judgement
    left = tuple(failures[nodeid] for nodeid in task.tests if nodeid in failures)
    if proposal.must_fix_all and left and not judgement.interruption:
        miss = Verdict("tests", "With the edit, some tests still fail.", failures=left)
        return Judgement(miss, base)
    findings = (*proposal.doubts, *verdict.findings)
    return replace(judgement, verdict=replace(verdict, findings=findings))
