"""Turns a fixer's proposal into a patch, has it judged, and returns the state that follows."""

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
from ..guard.hazards import kinds_to_allow
from ..patches import Patch
from ..records import Proposal, Verdict
from ..sessions.memory import Memory, file_digests
from ..sessions.result import Miss
from ..sessions.steps import patch_on, step_of
from ..verify.candidate import Judgement
from ..verify.dependencies import changes_dependencies
from ..verify.headway import only_hides_errors
from ..verify.verifier import Verifier
from .drafts import Advice, Draft
from .groups import Group
from .state import LoopState, TrackedFix

_REPLACED = "Your reply did not fit the draft, so it was applied to the code without the draft."


@dataclass(frozen=True)
class Attempts:
    """Attempts judges patches for the loop. In each method, `number` is the group's position.

    A proposal extends its group's draft, or an empty one, and all of that is judged as one patch on
    the base. It ends in one of three ways: as the leading fix, as the new draft, or as a miss.
    """

    verifier: Verifier
    memory: Memory
    redact: Redactor
    clock: Clock
    emit: Emit

    def refuse_reply(
        self, author: str, reply: Malformed, state: LoopState, number: int
    ) -> tuple[Attempt, LoopState]:
        """Count a reply with no edit as a miss, unless it only says that the draft is complete."""
        draft = state.groups[number].draft
        if reply.is_only_prose and draft and not draft.has_run:
            return self.run_draft(draft, state, number)
        attempt = Attempt(author, Proposal(), None, Verdict("reply form", reply.reason))
        return self._miss(attempt), state

    def run_draft(self, draft: Draft, state: LoopState, number: int) -> tuple[Attempt, LoopState]:
        """Judge a draft as it stands, with no new edit."""
        patch = draft.tree.since(state.base.tree)
        self.emit(Proposed(draft.author, "The draft is run as it stands.", patch.diff))
        step = Attempt(draft.author, Proposal(), patch, Verdict())
        return self._judge_draft(step, draft, state, number)

    def try_proposal(
        self, author: str, proposal: Proposal, state: LoopState, number: int, giving_up: str | None
    ) -> tuple[Attempt | None, LoopState]:
        """Apply a proposal's edits, and judge them unless more are to follow.

        `giving_up` is the reason, if the fixer gave up in the same reply. An edit of frozen files
        or of the dependencies is then advice for the user, and no attempt is returned.
        """
        base, group = state.base, state.groups[number]
        try:
            edited, below = self._make_patch(proposal, group.draft, state)
        except EditError as error:
            return self._miss(Attempt(author, proposal, None, Verdict("edit", str(error)))), state
        self.emit(Proposed(author, proposal.explanation, edited.patch.diff, edited.notes))
        below = below or Draft(base.tree, base.tree, base, author, ())
        draft = below.extend(edited.patch, author, proposal.explanation)
        whole = draft.tree.since(base.tree)
        step = Attempt(author, proposal, edited.patch, Verdict(), edited.notes)
        frozen = self.verifier.find_frozen(whole, base) if giving_up or proposal.more else []
        if giving_up and (frozen or any(map(changes_dependencies, whole.changes))):
            effect = self.verifier.try_advice(whole, base, group.tests)
            advice = Advice(group.tests, giving_up, whole, effect)
            return None, replace(state, advice=(*state.advice, advice))
        if not whole.changes:
            verdict = Verdict("edit", "That only takes the draft back. To drop it, reply UNDO.")
            return self._miss(replace(step, verdict=verdict)), state
        if proposal.more and not frozen:  # Nothing runs yet. The fault only says: no fix so far.
            return self._keep_draft(replace(step, verdict=Verdict("tests")), draft, state, number)
        return self._judge_draft(step, draft, state, number)

    def retry_shelved(self, state: LoopState) -> LoopState:
        """Judge each shelved fix again, without a request, if it fits and its tests still fail."""
        waiting = []
        for fix in state.fixes_that_are("shelved"):
            base, attempt = state.base, fix.attempt
            targets = [f for f in base.to_repair if f.nodeid in attempt.verdict.fixed]
            patch = patch_on(base.tree, step_of(fix.patch)) if targets else None
            if patch is None:
                waiting.append(fix)
                continue
            judgement = self.verifier.judge(patch, base, targets, history=state.history)
            state = replace(state, history=judgement.history)
            if not judgement.verdict.fault:
                verdict = _add_own_doubts(judgement.verdict, attempt.proposal)
                attempt = replace(attempt, patch=patch, verdict=verdict)
                state = state.with_contender(attempt, patch, judgement.state).keep_leader(fix.group)
        return state.with_fixes("shelved", *waiting)

    def _make_patch(
        self, proposal: Proposal, draft: Draft | None, state: LoopState
    ) -> tuple[Edited, Draft | None]:
        """Apply the edits to the draft or, if they only fit there, to the base.

        Return the patch, and the draft if that is what it applies to.
        """

        def apply_to(tree: Tree, *, ends_a_draft: bool = False) -> Edited:
            is_test = state.base.roles.is_test_module
            make = partial(
                make_patch, proposal, tree, self.redact, is_test, ends_a_draft=ends_a_draft
            )
            return self.clock.wait_for(make)

        if draft is None:
            return apply_to(state.base.tree), None
        try:
            return apply_to(draft.tree, ends_a_draft=not draft.has_run), draft
        except EditError as on_the_draft:
            try:
                edited = apply_to(state.base.tree)
            except EditError:
                raise on_the_draft from None
            return replace(edited, notes=(_REPLACED, *edited.notes)), None

    def _judge_draft(
        self, step: Attempt, draft: Draft, state: LoopState, number: int
    ) -> tuple[Attempt, LoopState]:
        """Judge a draft as one patch, and record the result. `step` holds its latest edits."""
        base, group = state.base, state.groups[number]
        whole = draft.tree.since(base.tree)
        judgement = self._get_judgement(whole, step.proposal, group, state)
        judgement = _apply_own_conditions(judgement, step.proposal, group, state)
        verdict, state = judgement.verdict, replace(state, history=judgement.history)
        attempt = replace(step, verdict=verdict, withheld=tuple(kinds_to_allow(verdict.findings)))
        if not verdict.fault:
            explained = replace(step.proposal, explanation=draft.explanation)
            attempt = replace(attempt, proposal=explained, patch=whole)
            announce(verdict, self.emit, is_provisional=judgement.state.is_provisional)
            return attempt, state.with_contender(attempt, whole, judgement.state)
        if reached := judgement.reached:
            draft = replace(draft, tree=reached.tree, last_seen=reached)
            return self._keep_draft(attempt, draft, state, number)
        state = record_miss(self._miss(attempt), whole, group, state)
        has_set_aside = judgement.state.aside != base.aside  # A failure turned out to be flaky.
        return attempt, state.with_base(judgement.state) if has_set_aside else state

    def _get_judgement(
        self, whole: Patch, proposal: Proposal, group: Group, state: LoopState
    ) -> Judgement:
        """Ask the verifier, unless the answer is already known."""
        base = state.base
        if rejected := self.memory.rejection(whole):
            reason = f" Their reason: {rejected.reason}" if rejected.reason else ""
            message = f"The user has already rejected this edit.{reason}"
            return Judgement(Verdict("approval", message), base, state.history)
        if known := state.refused.get(whole.fingerprint):
            return Judgement(known, base, state.history)
        so_far = group.draft.last_seen if group.draft else base
        # The draft may have got another group's failures further, so those run first too.
        moved = {nodeid for nodeid in so_far.moved if nodeid in base.failures} - set(group.tests)
        targets = (*group.failures, *(base.failures[nodeid] for nodeid in sorted(moved)))
        progress_from = None if proposal.must_fix_all else so_far
        return self.verifier.judge(whole, base, targets, progress_from, state.history)

    def _keep_draft(
        self, step: Attempt, draft: Draft, state: LoopState, number: int
    ) -> tuple[Attempt, LoopState]:
        paths = tuple(change.path for change in draft.tree.since(state.base.tree).changes)
        self.emit(Drafted(paths, draft.last_seen.moved if draft.has_run else ()))
        return replace(step, is_drafted=True), state.with_draft(number, draft)

    def _miss(self, attempt: Attempt) -> Attempt:
        announce(attempt.verdict, self.emit)
        return attempt


def announce(verdict: Verdict, emit: Emit, *, is_provisional: bool = False) -> None:
    """Tell the listeners of a verdict, with the first few failures behind it."""
    seen = [f"{failure.nodeid}: {failure.headline}" for failure in verdict.failures[:3]]
    message = "\n".join([verdict.message, *seen]).strip()
    emit(Judged(verdict.fault, message, verdict.fixed, verdict.uncovered, is_provisional))


def record_miss(attempt: Attempt, whole: Patch, group: Group, state: LoopState) -> LoopState:
    """Return the state that remembers a miss, for this base and perhaps for later sessions."""
    verdict, attempt = attempt.verdict, replace(attempt, patch=whole)
    # Other refusals may not hold next time. A check may object to layout, which the fingerprint
    # ignores, and a patch that gets no further than a draft may still get further than the base.
    if verdict.fault == "guard" or verdict.broken or (verdict.failures and not group.draft):
        state = replace(state, refused={**state.refused, whole.fingerprint: verdict})
    if attempt.withheld:
        held = TrackedFix("held", attempt, whole, state.base, state.base, group)
        return replace(state, fixes=(*state.fixes, held))
    if verdict.inconclusive or verdict.fault == "approval" or group.draft:
        return state
    files = file_digests(group.tests, whole, state.base.tree)
    miss = Miss(group.tests[:50], files, prompts.lesson(attempt))
    return replace(state, misses=(*state.misses, miss))


def _apply_own_conditions(
    judgement: Judgement, proposal: Proposal, group: Group, state: LoopState
) -> Judgement:
    """Apply what a proposal asks for itself: more flags, or to be dropped unless it does enough."""
    reached, failures = judgement.reached, judgement.state.failures
    so_far = group.draft.last_seen if group.draft else state.base
    if reached and proposal.is_guess and only_hides_errors(so_far, reached):
        wrong = tuple(reached.failures[nodeid] for nodeid in reached.moved)
        miss = Verdict("tests", "With the edit, the result is wrong.", failures=wrong)
        return Judgement(miss, judgement.state, judgement.history)
    if judgement.verdict.fault:
        return judgement
    left = tuple(failures[f.nodeid] for f in group.failures_now if f.nodeid in failures)
    if proposal.must_fix_all and left:
        miss = Verdict("tests", "With the edit, some tests still fail.", failures=left)
        return Judgement(miss, state.base, judgement.history)
    return replace(judgement, verdict=_add_own_doubts(judgement.verdict, proposal))


def _add_own_doubts(verdict: Verdict, proposal: Proposal) -> Verdict:
    return replace(verdict, findings=(*proposal.doubts, *verdict.findings))
