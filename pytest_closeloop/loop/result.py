"""Derives what is saved of a session from the loop's latest state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.text import clip, some
from ..patches import FileChange, Patch
from ..records import Halt, Outcome
from ..sessions.memory import file_digests
from ..sessions.result import (
    Fix,
    Flag,
    Held,
    Ledger,
    SavedChallenge,
    SessionResult,
    Unverified,
    empty_result,
)
from ..sessions.steps import merge_patches, step_of
from ..verify.candidate import UNCONFIRMED
from ..verify.challenge import explain_unrun, flag_for, list_evidence
from ..verify.state import SuiteState
from .challenging import ALLOW_FLAG
from .drafts import Advice, Draft
from .groups import Group
from .state import LoopState, TrackedFix
from .unfixed import write_handover

_UNCHALLENGED = "No challenge tests ran; the setting challenge says which fixes get them."
_NO_LAST_RUN = "Only the affected tests ran: the session ended before its last run."


def patches_of(state: LoopState) -> dict[str, Patch]:
    """Return the patch files to save, by kind. A draft and advice apply on top of the fix."""
    base = state.base.tree
    return {
        "fix": base.patch(),
        "draft": merge_patches((patch for _, _, patch in _drafts(state)), base),
        "advice": merge_patches((advice.patch for advice in _advice(state)), base),
        "tests": _new_tests(state),
    }


def result_of(state: LoopState, ending: Halt, command: str) -> SessionResult:
    """Return the content of `session.json`, as far as the state decides it."""
    remaining, fixes = tuple(state.base.remaining), tuple(_describe_fixes(state))
    tests = tuple(t for tracked in state.challenges for t in tracked.challenge.tests.values())
    failing = set(remaining)
    unfinished = [group for group in state.groups if not failing.isdisjoint(group.tests)]
    outcome: Outcome = "unfixed" if not fixes else "partial" if remaining else "fixed"
    return replace(
        empty_result(outcome, ending.stop, remaining),
        fixed=tuple(dict.fromkeys(nodeid for fix in fixes for nodeid in fix.tests)),
        unverified=tuple(_unverified(state)),
        flags=tuple(_flags_in_final_files(fixes, state.kept)),
        fixes=fixes,
        challenge=tests,
        untested=state.coverage.untested,
        not_checked=(*state.coverage.not_checked, *[_UNCHALLENGED] * bool(fixes and not tests)),
        notes=(
            *describe_set_aside(state.base),
            *_how_to_permit(state, command),
            *explain_unrun(tests, ALLOW_FLAG),
        ),
        handover=tuple(line for group in unfinished for line in write_handover(group)),
        iterations=state.budget.iterations,
        tokens=state.budget.tokens,
        cost_usd=state.budget.cost_usd,
    )


def ledger_of(state: LoopState) -> Ledger:
    """Return the content of `ledger.json`: the exact edits, for `apply` and for later sessions."""
    steps = tuple(step_of(fix.patch) for fix in state.kept)
    held = (
        Held(tests, fix.attempt.proposal.explanation, step_of(fix.patch))
        for tests, fix in _still_held(state)
    )
    drafts = (
        Held(
            group.tests,
            draft.explanation,
            step_of(patch),
            file_digests(group.tests, patch, state.base.tree),
        )
        for group, draft, patch in _drafts(state)
    )
    challenges = (
        SavedChallenge(
            t.tests, c.module.beside, c.module.text, c.objections, (*c.changed_patch,), c.fitted
        )
        for t in state.challenges
        for c in [t.challenge]
    )
    new_tests = step_of(tests) if (tests := _new_tests(state)).changes else None
    return Ledger(steps, state.misses, tuple(held), tuple(drafts), tuple(challenges), new_tests)


def _new_tests(state: LoopState) -> Patch:
    """Return the patch that adds the passing challenge tests, in the project's line endings."""
    changes: list[FileChange] = []
    for challenge in (tracked.challenge for tracked in state.challenges):
        if passing := challenge.that_end("passed"):
            newline = state.base.tree.source(challenge.module.beside).newline
            changes += challenge.module.with_only(passing).as_patch(newline).changes
    return Patch(tuple(changes))


def _drafts(state: LoopState) -> Iterator[tuple[Group, Draft, Patch]]:
    """Yield each draft with its patch on the base, even if it was not yet moved there."""
    base, failing = state.base.tree, set(state.base.remaining)
    for group in state.groups:
        if group.draft and not failing.isdisjoint(group.tests):
            patch = group.draft.patch_for(base)
            yield from [(group, group.draft, patch)] if patch else ()


def _advice(state: LoopState) -> list[Advice]:
    """Return the latest advice for each group that still fails."""
    failing = set(state.base.remaining)
    return list({a.tests: a for a in state.advice if not failing.isdisjoint(a.tests)}.values())


def _unverified(state: LoopState) -> Iterator[Unverified]:
    for group, draft, patch in _drafts(state):
        finding = "Its last edits have not run."
        if draft.has_run:
            now = group.failures_now[0]
            finding = f"With it, {now.nodeid} gets as far as: {clip(now.headline, 200)}"
        yield Unverified("draft", group.tests, draft.explanation, patch.diff, finding)
    for advice in _advice(state):
        yield Unverified("advice", advice.tests, advice.reason, advice.patch.diff, advice.finding)


def _still_held(state: LoopState) -> list[tuple[tuple[str, ...], TrackedFix]]:
    """Return each held patch once, with its tests, unless those were fixed in another way."""
    failing = set(state.base.remaining)
    held = {
        fix.patch.fingerprint: (fix.group.tests, fix)
        for fix in state.fixes_that_are("held")
        if fix.group and not failing.isdisjoint(fix.group.tests)
    }
    return list(held.values())


def _how_to_permit(state: LoopState, command: str) -> Iterator[str]:
    """Yield a note on each held patch, and the command that would let them run."""
    held = [fix for _, fix in _still_held(state)]
    for fix in held:
        yield f"{fix.attempt.verdict.findings[0].message}\n{clip(fix.patch.diff, 1500).rstrip()}"
    if needed := {kind for fix in held for kind in fix.attempt.withheld}:
        kinds = ",".join(sorted(needed.union(state.budget.settings.allow)))
        allowing = command.replace("pytest", f"pytest --closeloop --closeloop-allow={kinds}", 1)
        allowing = allowing if state.budget.settings.memory else f"CLOSELOOP_MEMORY=true {allowing}"
        yield f"If that is safe here, this verifies it without another request:\n{allowing}"


def _flags_in_final_files(fixes: Sequence[Fix], kept: Sequence[TrackedFix]) -> Iterator[Flag]:
    """Yield all flags, with the line numbers that they have once every fix is applied."""
    for number, fix in enumerate(fixes):
        later = [change for other in kept[number + 1 :] for change in other.patch.changes]
        for flag in fix.flags:
            for change in (change for change in later if change.path == flag.path):
                flag = replace(flag, line=change.lines_now(flag.line)[0])
            yield flag


def describe_set_aside(state: SuiteState) -> Iterator[str]:
    """Yield a sentence for each reason for which failures were set aside."""
    by_reason: dict[str, list[str]] = {}
    for nodeid, aside in state.aside.items():
        by_reason.setdefault(aside.reason, []).append(nodeid)
    for reason, nodeids in by_reason.items():
        yield f"{some(nodeids, 3)}{': each' if len(nodeids) > 1 else ''} {reason}."


def _describe_fixes(state: LoopState) -> Iterator[Fix]:
    """Yield each fix as it is saved, with what its challenge showed.

    One that is still provisional gets a flag that says so.
    """
    failing = [
        (state.fix_in_doubt(tracked, name), tracked.challenge.tests[name])
        for tracked in state.challenges
        for name in tracked.challenge.that_end("failed")
    ]
    failing.sort(key=lambda pair: pair[1].before != "passed")
    for number, fix in enumerate(state.kept):
        attempt, verdict, first = fix.attempt, fix.attempt.verdict, fix.patch.changes[0]
        doubts = (flag_for(test, fix.patch) for position, test in failing if position == number)
        flags = [Flag(f.rule, f.path, f.line, f.message) for f in (*doubts, *verdict.findings)]
        if fix.status == "provisional":
            flags.append(Flag(UNCONFIRMED, first.path, first.first_line, _NO_LAST_RUN))
        own = (t.challenge for t in state.challenges if not set(t.tests).isdisjoint(verdict.fixed))
        evidence = list_evidence([test for challenge in own for test in challenge.tests.values()])
        yield Fix(
            verdict.fixed,
            attempt.author,
            attempt.proposal.explanation,
            (*verdict.evidence, *evidence),
            tuple(flags),
            fix.patch.diff,
            uncovered=verdict.uncovered,
        )
