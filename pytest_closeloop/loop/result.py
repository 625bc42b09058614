"""The account of a session so far: its fixes, misses and notes, in the form that is saved."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from ..core.redact import Redactor
from ..core.serialization import revive
from ..core.text import clip, some
from ..events import Event, Noted
from ..fixers.model import prompts
from ..fixers.protocol import Attempt, Task
from ..guard import hazards
from ..patches import Patch
from ..records import Halt
from ..sessions import hunks, memory
from ..sessions.result import FORMAT, Fix, Flag, Ledger, Miss, SessionResult, Step
from ..verify.state import State
from .groups import Track
from .unfixed import debrief


@dataclass
class Account:
    failures: tuple[str, ...]  # Of the user's own run.
    redact: Redactor
    state: State | None = None
    notes: list[str] = field(default_factory=list)
    _kept: list[Attempt] = field(default_factory=list)
    _misses: list[Miss] = field(default_factory=list)

    def hear(self, event: Event) -> None:
        if isinstance(event, Noted) and event.message not in self.notes:
            self.notes.append(event.message)

    def attempted(self, task: Task, attempt: Attempt) -> None:
        if attempt.patch is None or attempt.verdict.fault in (None, "approval"):
            return
        if attempt.verdict.inconclusive:
            return
        withheld = [f for f in attempt.verdict.findings if f.rule.startswith(hazards.RULE)]
        if withheld:
            allow = sorted({finding.rule.partition("-")[2] for finding in withheld})
            self.hear(
                Noted(
                    f"{withheld[0].message} To run such edits, set allow = {allow}.\n"
                    + clip(attempt.patch.diff, 1500).rstrip()
                )
            )
        else:
            files = memory.basis(task.tests, attempt.patch, task.tree)
            self._misses.append(Miss(task.tests[:50], files, prompts.lesson(attempt)))

    def kept(self, attempt: Attempt, state: State) -> None:
        self._kept.append(attempt)
        self.state = state

    @property
    def patch(self) -> Patch:
        return self.state.tree.patch() if self.state else Patch()

    def ledger(self) -> Ledger:
        patches = [attempt.patch for attempt in self._kept if attempt.patch]
        misses = revive(tuple[Miss, ...], self.redact.within(list(map(asdict, self._misses))))
        return Ledger(tuple(map(_step, patches)), misses)

    def result(self, ending: Halt, tracks: Sequence[Track], patch_path: str) -> SessionResult:
        remaining = tuple(self.state.remaining) if self.state else self.failures
        fixes = tuple(map(_fix, self._kept))
        fixed = tuple(dict.fromkeys(nodeid for fix in fixes for nodeid in fix.tests))
        unfinished = [track for track in tracks if not set(track.tests).isdisjoint(remaining)]
        result = SessionResult(
            format=FORMAT,
            outcome="unfixed" if not fixes else "partial" if remaining else "fixed",
            stop=ending.stop,
            iterations=0,
            fixed=fixed,
            remaining=remaining,
            patch=patch_path if fixes else None,
            applied=False,
            flags=tuple(self._flags()),
            message=str(ending),
            fixes=fixes,
            notes=(*self._set_aside(), *self.notes),
            handover=tuple(line for track in unfinished for line in debrief(track)),
        )
        return revive(SessionResult, self.redact.within(asdict(result)))

    def _flags(self) -> Iterator[Flag]:
        """With line numbers in the files as the whole patch leaves them."""
        for number, attempt in enumerate(self._kept):
            later = [
                c for other in self._kept[number + 1 :] if other.patch for c in other.patch.changes
            ]
            for flag in _fix(attempt).flags:
                for change in (change for change in later if change.path == flag.path):
                    shift = sum(d - c - (b - a) for a, b, c, d in change.spans if b < flag.line)
                    flag = replace(flag, line=flag.line + shift)
                yield flag

    def _set_aside(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for nodeid, aside in self.state.aside.items() if self.state else ():
            by_reason.setdefault(aside.reason, []).append(nodeid)
        for reason, nodeids in by_reason.items():
            yield f"{some(nodeids, 3)}{': each' if len(nodeids) > 1 else ''} {reason}."


def _fix(attempt: Attempt) -> Fix:
    verdict = attempt.verdict
    flags = tuple(Flag(f.rule, f.path, f.line, f.message) for f in verdict.findings)
    diff = attempt.patch.diff if attempt.patch else ""
    return Fix(
        verdict.fixed, attempt.fixer, attempt.proposal.explanation, verdict.evidence, flags, diff
    )


def _step(patch: Patch) -> Step:
    forward = tuple(hunks.record(c.path, c.before, c.after) for c in patch.changes)
    backward = tuple(hunks.record(c.path, c.after, c.before) for c in patch.changes)
    return Step(forward, backward, patch.fingerprint)
