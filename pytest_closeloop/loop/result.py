"""What is saved of a session, derived from the loop's last state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.text import some
from ..fixers.protocol import Attempt
from ..patches import Patch
from ..records import Halt, Outcome
from ..sessions import hunks
from ..sessions.result import Fix, Flag, Ledger, SessionResult, Step, without_session
from ..verify.state import Verified
from .state import LoopState
from .unfixed import for_a_person


def result_of(state: LoopState, ending: Halt, patch_path: str) -> SessionResult:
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
        notes=tuple(_set_aside(state.verified)),
        handover=tuple(line for group in unfinished for line in for_a_person(group)),
        iterations=state.budget.iterations,
        tokens=state.budget.tokens,
        cost_usd=state.budget.cost_usd,
    )


def ledger_of(state: LoopState) -> Ledger:
    return Ledger(tuple(_step(fix.patch) for fix in state.kept if fix.patch), state.misses)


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


def _step(patch: Patch) -> Step:
    forward = tuple(hunks.record(c.path, c.before, c.after) for c in patch.changes)
    backward = tuple(hunks.record(c.path, c.after, c.before) for c in patch.changes)
    return Step(forward, backward, patch.fingerprint)
