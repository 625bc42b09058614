"""Writes the task for a fixer's turn, carries out its actions, and notes what they showed."""

from dataclasses import replace

from ..context.suspects import rank
from ..events import Drafted, LookedUp
from ..fixers.progress import verdict_signature
from ..fixers.protocol import Attempt, GiveUp, LookUp, Malformed, Task, Turn, Undo
from ..records import Proposal
from .attempts import Attempts
from .groups import Group
from .regrouping import Regrouping
from .state import LoopState
from .stopping import give_up


def write_task(state: LoopState, number: int, regrouping: Regrouping) -> Task:
    """Return what a group's fixer is told: the failures, the suspects and what was tried."""
    base, groups = state.base, state.groups
    group, failures = groups[number], groups[number].failures_now
    evidence = regrouping.surroundings.gather_evidence(base, group.draft)
    suspects = tuple(rank(failures, evidence)) if group.suspects is None else group.suspects
    own = {failure.nodeid for failure in failures}
    rest = (*groups[:number], *groups[number + 1 :])
    others = tuple(g.failures for g in rest if g.fixers and own.isdisjoint(g.tests))
    return Task(failures, suspects, evidence, group.history, group.progress, base.tree, others)


def carry_out(
    turn: Turn, state: LoopState, number: int, attempts: Attempts, regrouping: Regrouping
) -> LoopState:
    """Return the state after a turn of the group at position `number`."""
    before = state.groups[number]
    if not turn.actions:
        return state.with_group(number, before.pass_on("exhausted", ""))
    attempt: Attempt | None = None
    seen: list[str | None] = []  # Anything here that the group has not seen before is progress.
    reason = next((action.reason for action in turn.actions if isinstance(action, GiveUp)), None)
    for action in turn.actions:
        match action:
            case Undo() if draft := state.groups[number].draft:
                attempts.emit(Drafted(()))
                seen.append(f"undo {draft.tree.patch().fingerprint}")
                state = state.with_draft(number, None)
            case LookUp(queries):  # The fixer answers these itself, in its next question.
                attempts.emit(LookedUp(queries))
                seen += queries
            case Malformed():
                attempt, state = attempts.refuse_reply(turn.author, action, state, number)
            case Proposal():
                attempt, state = attempts.try_proposal(turn.author, action, state, number, reason)
    group = state.groups[number]
    if not turn.fixer.spends_requests:
        group = _renew_free_fixers(group, attempt, regrouping)
    group = _note_turn(group, attempt, turn, seen)
    # A model whose patch awaits permission gets one more question, to do without the hazard.
    had_its_chance = turn.fixer.spends_requests and before.awaits_permission
    if reason is not None:
        group = give_up(group, reason, attempts.emit)
    elif had_its_chance and attempt and attempt.is_miss and not turn.has_alternative:
        group = group.end("no_progress", "")
    return state.with_group(number, group)


def resume_draft(
    state: LoopState, number: int, attempts: Attempts, regrouping: Regrouping
) -> LoopState:
    """Run a draft from another base or session. It stays, unless the user does not let it run."""
    draft = state.groups[number].draft
    assert draft
    draft = replace(draft, is_inherited=False)
    attempt, state = attempts.run_draft(draft, state.with_draft(number, draft), number)
    if attempt.verdict.fault == "approval":
        return state.with_draft(number, None)
    return state.with_group(number, _renew_free_fixers(state.groups[number], attempt, regrouping))


def _renew_free_fixers(group: Group, attempt: Attempt | None, regrouping: Regrouping) -> Group:
    """Let the fixers that cost nothing start afresh, if a free step has extended the draft."""
    if not (group.draft and attempt and attempt.is_drafted):
        return group
    free = (f for f in regrouping.fixers_for(group.draft.last_seen) if not f.spends_requests)
    paid = (fixer for fixer in group.fixers if fixer.spends_requests)
    return replace(group, fixers=(*free, *paid))


def _note_turn(group: Group, attempt: Attempt | None, turn: Turn, seen: list[str | None]) -> Group:
    """Return the group with a turn in its history and, if it cost a request, in its progress."""
    if attempt:
        group = replace(group, history=(*group.history, attempt))
    if not turn.fixer.spends_requests:
        return group
    is_draft_step = bool(attempt and attempt.is_drafted)
    broken = None
    if is_draft_step and group.draft:
        seen = [*seen, group.draft.tree.patch().fingerprint]
    elif attempt:
        seen = [*seen, verdict_signature(attempt.verdict)]
        broken = len(attempt.verdict.broken) if attempt.verdict.fault == "tests" else None
    asks = any(isinstance(action, LookUp) for action in turn.actions)
    is_a_fix = attempt and not attempt.verdict.fault  # A fix counts only if it is taken back.
    progress = group.progress if is_a_fix else group.progress.after(seen, broken)
    return replace(group, progress=progress, keeps_the_turn=asks or is_draft_step)
