"""One attempt: from a proposal to a patch, to its verdict, to the state that follows."""

from dataclasses import dataclass, replace
from functools import partial

from ..core.clock import Clock
from ..core.redact import Redactor
from ..core.tree import Tree
from ..edits.patching import Edited, make_patch
from ..edits.splicing import EditError
from ..events import Drafted, Emit, Judged, Proposed
from ..fixers.model import prompts
from ..fixers.protocol import Attempt, Malformed
from ..guard.hazards import kinds_withheld
from ..patches import Patch
from ..records import Proposal, Verdict
from ..sessions.memory import Memory, file_digests
from ..sessions.result import Miss
from ..verify.cascade import Judgement
from ..verify.headway import only_hides_errors
from ..verify.verifier import Verifier
from .drafts import Advice, Draft
from .groups import Group
from .state import LoopState

_REPLACED = "Your reply did not fit the draft, so it was applied to the code without the draft."


@dataclass(frozen=True)
class Tried:
    attempt: Attempt | None  # None for advice.
    state: LoopState


@dataclass(frozen=True)
class Attempts:
    """Each method takes the state, and the position of the group that is being worked on."""

    verifier: Verifier
    memory: Memory
    redact: Redactor
    clock: Clock
    emit: Emit

    def refuse(self, author: str, reply: Malformed, state: LoopState, number: int) -> Tried:
        """A reply with no edit is a miss, unless it only says that the draft is complete."""
        draft = state.groups[number].draft
        if reply.is_only_prose and draft and not draft.has_run:
            return self._run_draft(draft, state, number)
        attempt = Attempt(author, Proposal(), None, Verdict("reply form", reply.reason))
        return Tried(self.announced(attempt), state)

    def resume(self, state: LoopState, number: int) -> Tried:
        """Runs a draft from another base or session. It stays, unless it may not run."""
        draft = state.groups[number].draft
        assert draft
        draft = replace(draft, is_inherited=False)
        tried = self._run_draft(draft, state.with_draft(number, draft), number)
        if tried.attempt and tried.attempt.verdict.fault == "approval":
            return replace(tried, state=tried.state.with_draft(number, None))
        return tried

    def _run_draft(self, draft: Draft, state: LoopState, number: int) -> Tried:
        patch = draft.tree.since(state.verified.tree)
        self.emit(Proposed(draft.author, "The draft as it stands.", patch.diff))
        step = Attempt(draft.author, Proposal(), patch, Verdict())
        return self._judged(step, draft, state, number)

    def make(
        self, author: str, proposal: Proposal, state: LoopState, number: int, giving_up: str | None
    ) -> Tried:
        """`giving_up` is the reason, if the fixer gave up in the same reply."""
        base = state.verified
        try:
            edited, below = self._edited(proposal, state.groups[number].draft, state)
        except EditError as error:
            attempt = Attempt(author, proposal, None, Verdict("edit", str(error)))
            return Tried(self.announced(attempt), state)
        self.emit(Proposed(author, proposal.explanation, edited.patch.diff, edited.notes))
        draft = _extended(
            below or Draft(base.tree, base.tree, base, author, ()), edited.patch, author, proposal
        )
        whole = draft.tree.since(base.tree)
        step = Attempt(author, proposal, edited.patch, Verdict(), edited.notes)
        frozen = self.verifier.frozen_in(whole, base) if giving_up or proposal.more else []
        if frozen and giving_up:
            tests = state.groups[number].tests
            advice = Advice(tests, giving_up, whole, self.verifier.try_advice(whole, base, tests))
            return Tried(None, replace(state, advice=(*state.advice, advice)))
        if not whole.changes:
            verdict = Verdict("edit", "That only takes the draft back. To drop it, reply UNDO.")
            return Tried(self.announced(replace(step, verdict=verdict)), state)
        if proposal.more and not frozen:
            return self._drafted(replace(step, verdict=Verdict("tests")), draft, state, number)
        return self._judged(step, draft, state, number)

    def _edited(
        self, proposal: Proposal, draft: Draft | None, state: LoopState
    ) -> tuple[Edited, Draft | None]:
        """The edits on top of the draft or, if they only fit there, of the base."""

        def on(tree: Tree) -> Edited:
            is_test = state.verified.roles.is_test_module
            ends = bool(draft and tree is draft.tree and not draft.has_run)
            make = partial(make_patch, proposal, tree, self.redact, is_test, ends_a_draft=ends)
            return self.clock.wait_for(make)

        if draft is None:
            return on(state.verified.tree), None
        try:
            return on(draft.tree), draft
        except EditError as on_the_draft:
            try:
                edited = on(state.verified.tree)
            except EditError:
                raise on_the_draft from None
            return replace(edited, notes=(_REPLACED, *edited.notes)), None

    def _judged(self, step: Attempt, draft: Draft, state: LoopState, number: int) -> Tried:
        """Judges a draft as one patch. `step` holds its latest edits."""
        base, group = state.verified, state.groups[number]
        whole = draft.tree.since(base.tree)
        judgement = _with_own_conditions(
            step.proposal, group, state, self._judge(whole, step, group, state)
        )
        withheld = tuple(kinds_withheld(judgement.verdict.findings))
        attempt = replace(step, verdict=judgement.verdict, withheld=withheld)
        if not attempt.verdict.fault:
            explained = replace(step.proposal, explanation=" ".join(draft.explanations))
            attempt = replace(attempt, proposal=explained, patch=whole)
            self.announced(attempt, is_provisional=judgement.state.is_provisional)
            return Tried(attempt, state.with_contender(attempt, judgement.state))
        if reached := judgement.reached:
            return self._drafted(
                attempt, replace(draft, tree=reached.tree, last_run=reached), state, number
            )
        state = with_miss(self.announced(attempt), whole, group, state)
        return Tried(
            attempt, state if judgement.state is base else state.with_base(judgement.state)
        )

    def _judge(self, whole: Patch, step: Attempt, group: Group, state: LoopState) -> Judgement:
        base = state.verified
        if rejected := self.memory.rejection(whole):
            message = f"The user has already rejected this edit. {rejected.reason}".strip()
            return Judgement(Verdict("approval", message), base)
        if known := state.refused.get(whole.fingerprint):
            return Judgement(known, base)
        so_far = group.draft.last_run if group.draft else base
        to_beat = None if step.proposal.must_fix_all else so_far
        moved = {nodeid for nodeid in so_far.moved if nodeid in base.failures} - set(group.tests)
        targets = (*group.failures, *(base.failures[nodeid] for nodeid in sorted(moved)))
        return self.verifier.judge(whole, base, targets, to_beat)

    def _drafted(self, step: Attempt, draft: Draft, state: LoopState, number: int) -> Tried:
        paths = tuple(change.path for change in draft.tree.since(state.verified.tree).changes)
        self.emit(Drafted(paths, draft.last_run.moved if draft.has_run else ()))
        return Tried(replace(step, is_drafted=True), state.with_draft(number, draft))

    def announced(self, attempt: Attempt, *, is_provisional: bool = False) -> Attempt:
        verdict = attempt.verdict
        seen = [f"{failure.nodeid}: {failure.headline}" for failure in verdict.failures[:3]]
        message = "\n".join([verdict.message, *seen]).strip()
        self.emit(Judged(verdict.fault, message, verdict.fixed, verdict.uncovered, is_provisional))
        return attempt


def _extended(draft: Draft, patch: Patch, author: str, proposal: Proposal) -> Draft:
    explanations = tuple(dict.fromkeys(filter(None, (*draft.explanations, proposal.explanation))))
    return Draft(draft.base, draft.tree.after(patch), draft.last_run, author, explanations)


def with_miss(attempt: Attempt, whole: Patch, group: Group, state: LoopState) -> LoopState:
    verdict, attempt = attempt.verdict, replace(attempt, patch=whole)
    # A check may object to layout alone, which the fingerprint ignores. And what does not get
    # further than a draft may still get further than the base.
    if verdict.fault == "guard" or verdict.broken or (verdict.failures and not group.draft):
        state = replace(state, refused={**state.refused, whole.fingerprint: verdict})
    if attempt.withheld:
        return replace(state, held=(*state.held, (group.tests, attempt)))
    if verdict.inconclusive or verdict.fault == "approval" or group.draft:
        return state
    files = file_digests(group.tests, whole, state.verified.tree)
    miss = Miss(group.tests[:50], files, prompts.lesson(attempt))
    return replace(state, misses=(*state.misses, miss))


def _with_own_conditions(
    proposal: Proposal, group: Group, state: LoopState, judgement: Judgement
) -> Judgement:
    """A proposal may bring flags of its own, or ask to be dropped unless it does enough."""
    verdict, failures = judgement.verdict, judgement.state.failures
    reached = judgement.reached
    so_far = group.draft.last_run if group.draft else state.verified
    if reached and proposal.is_guess and only_hides_errors(so_far, reached):
        wrong = tuple(reached.failures[nodeid] for nodeid in reached.moved)
        miss = Verdict("tests", "With the edit, the result is wrong.", failures=wrong)
        return Judgement(miss, judgement.state)
    if verdict.fault:
        return judgement
    left = tuple(failures[f.nodeid] for f in group.failures_now if f.nodeid in failures)
    if proposal.must_fix_all and left:
        miss = Verdict("tests", "With the edit, some tests still fail.", failures=left)
        return Judgement(miss, state.verified)
    findings = (*proposal.doubts, *verdict.findings)
    return replace(judgement, verdict=replace(verdict, findings=findings))
