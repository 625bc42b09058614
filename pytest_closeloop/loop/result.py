"""What is saved of a session, derived from the loop's last state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.text import clip, some
from ..fixers.protocol import Attempt
from ..patches import Patch
from ..records import Finding, Halt, Outcome
from ..sessions.memory import file_digests
from ..sessions.result import Fix, Flag, Held, Ledger, SessionResult, Unverified, empty_result
from ..sessions.steps import merge_patches, step_of
from ..verify.candidate import UNCONFIRMED
from ..verify.state import SuiteState
from .drafts import Advice, Draft
from .groups import Group
from .state import LoopState
from .unfixed import for_a_person


def patches_of(state: LoopState) -> dict[str, Patch]:
    """By kind. A draft and advice go on top of the fix."""
    base = state.verified.tree
    return {
        "fix": base.patch(),
        "draft": merge_patches((patch for _, _, patch in _drafts(state)), base),
        "advice": merge_patches((advice.patch for advice in _advice(state)), base),
    }


def result_of(state: LoopState, ending: Halt, command: str) -> SessionResult:
    first_pending = len(state.kept) - len(state.pending)
    kept = [*state.kept[:first_pending], *map(_unconfirmed, state.kept[first_pending:])]
    remaining, fixes = tuple(state.verified.remaining), tuple(map(_fix, kept))
    failing = set(remaining)
    unfinished = [group for group in state.groups if not failing.isdisjoint(group.tests)]
    outcome: Outcome = "unfixed" if not fixes else "partial" if remaining else "fixed"
    return replace(
        empty_result(outcome, ending.stop, remaining),
        fixed=tuple(dict.fromkeys(nodeid for fix in fixes for nodeid in fix.tests)),
        unverified=tuple(_unverified(state)),
        flags=tuple(_flags(kept)),
        fixes=fixes,
        notes=(*set_aside(state.verified), *_how_to_permit(state, command)),
        handover=tuple(line for group in unfinished for line in for_a_person(group)),
        iterations=state.budget.iterations,
        tokens=state.budget.tokens,
        cost_usd=state.budget.cost_usd,
    )


def _unconfirmed(fix: Attempt) -> Attempt:
    assert fix.patch
    change, verdict = fix.patch.changes[0], fix.verdict
    message = "Only the affected tests ran: the session ended before its last run."
    flag = Finding(UNCONFIRMED, change.path, change.first_line, message)
    return replace(fix, verdict=replace(verdict, findings=(*verdict.findings, flag)))


def ledger_of(state: LoopState) -> Ledger:
    steps = tuple(step_of(fix.patch) for fix in state.kept if fix.patch)
    held = (
        Held(tests, attempt.proposal.explanation, step_of(attempt.patch))
        for tests, attempt in _still_held(state)
        if attempt.patch
    )
    drafts = (
        Held(
            group.tests,
            _said(draft),
            step_of(patch),
            file_digests(group.tests, patch, state.verified.tree),
        )
        for group, draft, patch in _drafts(state)
    )
    return Ledger(steps, state.misses, tuple(held), tuple(drafts))


def _drafts(state: LoopState) -> Iterator[tuple[Group, Draft, Patch]]:
    """Each on top of the fixes, even if the session ended before it was moved there."""
    base, failing = state.verified.tree, set(state.verified.remaining)
    for group in state.groups:
        if group.draft and not failing.isdisjoint(group.tests):
            patch = group.draft.patch_for(base)
            yield from [(group, group.draft, patch)] if patch else ()


def _said(draft: Draft) -> str:
    return " ".join(draft.explanations)


def _advice(state: LoopState) -> list[Advice]:
    """The latest for each group that still fails."""
    failing = set(state.verified.remaining)
    return list({a.tests: a for a in state.advice if not failing.isdisjoint(a.tests)}.values())


def _unverified(state: LoopState) -> Iterator[Unverified]:
    for group, draft, patch in _drafts(state):
        finding = "Its last edits have not run."
        if draft.has_run:
            now = group.failures_now[0]
            finding = f"With it, {now.nodeid} gets as far as: {clip(now.headline, 200)}"
        yield Unverified("draft", group.tests, _said(draft), patch.diff, finding)
    for advice in _advice(state):
        yield Unverified("advice", advice.tests, advice.reason, advice.patch.diff, advice.finding)


def _still_held(state: LoopState) -> list[tuple[tuple[str, ...], Attempt]]:
    """Each patch once, unless its tests were fixed in another way."""
    failing = set(state.verified.remaining)
    held = {
        attempt.patch.fingerprint: (tests, attempt)
        for tests, attempt in state.held
        if attempt.patch and not failing.isdisjoint(tests)
    }
    return list(held.values())


def _how_to_permit(state: LoopState, command: str) -> Iterator[str]:
    attempts = [attempt for _, attempt in _still_held(state)]
    for attempt in attempts:
        diff = clip(attempt.patch.diff, 1500).rstrip() if attempt.patch else ""
        yield f"{attempt.verdict.findings[0].message}\n{diff}"
    if needed := {kind for attempt in attempts for kind in attempt.withheld}:
        kinds = ",".join(sorted(needed.union(state.budget.settings.allow)))
        allowing = command.replace("pytest", f"pytest --closeloop --closeloop-allow={kinds}", 1)
        yield f"If that is safe here, this verifies it without another request:\n{allowing}"


def _flags(kept: Sequence[Attempt]) -> Iterator[Flag]:
    """With line numbers in the files as the whole patch leaves them."""
    for number, attempt in enumerate(kept):
        later = [c for other in kept[number + 1 :] if other.patch for c in other.patch.changes]
        for flag in _fix(attempt).flags:
            for change in (change for change in later if change.path == flag.path):
                flag = replace(flag, line=change.lines_now(flag.line)[0])
            yield flag


def set_aside(verified: SuiteState) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for nodeid, aside in verified.aside.items():
        by_reason.setdefault(aside.reason, []).append(nodeid)
    for reason, nodeids in by_reason.items():
        yield f"{some(nodeids, 3)}{': each' if len(nodeids) > 1 else ''} {reason}."


def _fix(attempt: Attempt) -> Fix:
    verdict, explanation = attempt.verdict, attempt.proposal.explanation
    flags = tuple(Flag(f.rule, f.path, f.line, f.message) for f in verdict.findings)
    diff = attempt.patch.diff if attempt.patch else ""
    fix = Fix(verdict.fixed, attempt.author, explanation, verdict.evidence, flags, diff)
    return replace(fix, uncovered=verdict.uncovered)
