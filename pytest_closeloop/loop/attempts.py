"""From a proposal to a patch, and from the patch to its verdict."""

from dataclasses import dataclass, field, replace

from ..core.clock import Clock
from ..core.redact import Redactor
from ..edits.patching import make_patch
from ..edits.splicing import EditError
from ..events import Emit, Judged, LookedUp, Proposed
from ..fixers.protocol import Attempt, Task
from ..patches import Patch
from ..records import Proposal, Verdict
from ..sessions.memory import Memory
from ..verify.cascade import Cascade, Outcome
from ..verify.state import State


@dataclass
class Assessor:
    cascade: Cascade
    memory: Memory
    redact: Redactor
    emit: Emit
    clock: Clock
    _misses: dict[str, Outcome] = field(default_factory=dict)  # By the patch's fingerprint.

    def assess(
        self, fixer: str, proposal: Proposal, task: Task, state: State
    ) -> tuple[Attempt, Outcome]:
        patch = None
        notes: tuple[str, ...] = ()
        try:
            if proposal.edits:
                is_test_module = self.cascade.roles.is_test_module
                edited = self.clock.wait_for(
                    lambda: make_patch(proposal, state.tree, self.redact, is_test_module)
                )
                patch, notes = edited.patch, edited.notes
                self.emit(Proposed(fixer, proposal.explanation, patch.diff, notes))
                outcome = _on_its_terms(proposal, task, state, self._judge(patch, task, state))
            else:
                outcome = Outcome(Verdict("reply form", proposal.defect), state)
        except EditError as error:
            outcome = Outcome(Verdict("edit", str(error)), state)
        self._announce(proposal, outcome.verdict)
        return Attempt(fixer, proposal, patch, outcome.verdict, notes), outcome

    def _judge(self, patch: Patch, task: Task, state: State) -> Outcome:
        if rejected := self.memory.rejection(patch):
            message = f"The user has already rejected this edit. {rejected.reason}".strip()
            return Outcome(Verdict("approval", message), state)
        known = self._misses.get(patch.fingerprint)
        if known and known.state is state:
            return known
        outcome = self.cascade.judge(patch, task.failures, state)
        # A check may object to layout alone, and a run that hung showed nothing for certain.
        if outcome.verdict.fault == "guard" or outcome.verdict.failures:
            self._misses[patch.fingerprint] = outcome
        return outcome

    def _announce(self, proposal: Proposal, verdict: Verdict) -> None:
        if proposal.lookups:
            self.emit(LookedUp(proposal.lookups))
        if verdict.message or not verdict.fault:
            seen = [f"{failure.nodeid}: {failure.headline}" for failure in verdict.failures[:3]]
            account = "\n".join([verdict.message, *seen]).strip()
            self.emit(Judged(verdict.fault, account, verdict.fixed))


def _on_its_terms(proposal: Proposal, task: Task, state: State, outcome: Outcome) -> Outcome:
    """A fixer may have doubts of its own about a candidate that has verified."""
    verdict, failures = outcome.verdict, outcome.state.failures
    if verdict.fault:
        return outcome
    left = tuple(failures[nodeid] for nodeid in task.tests if nodeid in failures)
    if proposal.must_fix_all and left and not outcome.interruption:
        miss = Verdict("tests", "With the edit, some tests still fail.", failures=left)
        return Outcome(miss, state)
    findings = (*proposal.doubts, *verdict.findings)
    return replace(outcome, verdict=replace(verdict, findings=findings))
