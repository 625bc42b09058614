"""What is saved of a session, derived from the loop's last state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.text import clip, some
from ..fixers.protocol import Attempt
from ..patches import Patch
from ..records import Halt, Outcome
from ..sessions import hunks
from ..sessions.result import Fix, Flag, Held, Ledger, SessionResult, Step, without_session
from ..verify.state import Verified
from .state import LoopState
from .unfixed import for_a_person


def result_of(state: LoopState, ending: Halt, patch_path: str, command: str) -> SessionResult:
    remaining, fixes = tuple(state.verified.remaining), tuple(map(_fix, state.kept))
    failing = set(remaining)
    unfinished = [group for group in state.groups if not failing.isdisjoint(group.tests)]
    outcome: Outcome = "unfixed" if not fixes else "partial" if remaining else "fixed"
    return replace(
        without_session(outcome, ending.stop, remaining),
        fixed=tuple(dict.fromkeys(nodeid for fix in fixes for nodeid in fix.tests)),
        patch=patch_path if fixes else None,
        flags=tuple(_flags(state.kept)),
        fixes=fixes,
        notes=(*_set_aside(state.verified), *_how_to_permit(state, command)),
        handover=tuple(line for group in unfinished for line in for_a_person(group)),
        iterations=state.budget.iterations,
        tokens=state.budget.tokens,
        cost_usd=state.budget.cost_usd,
    )


def ledger_of(state: LoopState) -> Ledger:
    steps = tuple(step_of(fix.patch) for fix in state.kept if fix.patch)
    held = (
        Held(tests, attempt.proposal.explanation, step_of(attempt.patch))
        for tests, attempt in _still_held(state)
        if attempt.patch
    )
    return Ledger(steps, state.misses, tuple(held))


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
                shift = sum(d - c - (b - a) for a, b, c, d in change.spans if b < flag.line)
                flag = replace(flag, line=flag.line + shift)
            yield flag


def _set_aside(verified: Verified) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for nodeid, aside in verified.aside.items():
        by_reason.setdefault(aside.reason, []).append(nodeid)
    for reason, nodeids in by_reason.items():
        yield f"{some(nodeids, 3)}{': each' if len(nodeids) > 1 else ''} {reason}."


def _fix(attempt: Attempt) -> Fix:
    verdict, explanation = attempt.verdict, attempt.proposal.explanation
    flags = tuple(Flag(f.rule, f.path, f.line, f.message) for f in verdict.findings)
    diff = attempt.patch.diff if attempt.patch else ""
    return Fix(verdict.fixed, attempt.author, explanation, verdict.evidence, flags, diff)


def step_of(patch: Patch) -> Step:
    forward = tuple(
        replace(hunks.record(c.path, c.before, c.content, c.mode), moved_from=c.moved_from)
        for c in patch.changes
    )
    backward = tuple(hunks.record(c.path, c.content, c.before, c.mode) for c in patch.changes)
    return Step(forward, backward, patch.fingerprint)
