"""Keeps the account of a session, and saves it whenever there is more to lose."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from ..events import Event, Noted
from ..fixers.model import prompts
from ..fixers.task import Attempt, Task
from ..guard import hazards
from ..patches import Patch
from ..plain import clip, revive, some
from ..records import Halt
from ..redact import Redactor
from ..sessions import hunks, memory
from ..sessions.result import FORMAT, Fix, Flag, Ledger, Miss, SessionResult, Step
from ..verify.state import State
from .tracks import Track

_LISTED_ATTEMPTS = 4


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
            self._misses.append(Miss(task.tests[:50], files, self.redact(prompts.lesson(attempt))))

    def kept(self, attempt: Attempt, state: State) -> None:
        self._kept.append(attempt)
        self.state = state

    @property
    def patch(self) -> Patch:
        return self.state.tree.patch() if self.state else Patch()

    def ledger(self) -> Ledger:
        patches = [attempt.patch for attempt in self._kept if attempt.patch]
        return Ledger(tuple(map(_step, patches)), tuple(self._misses))

    def result(self, ending: Halt, tracks: Sequence[Track], patch_path: str) -> SessionResult:
        remaining = tuple(self.state.remaining) if self.state else self.failures
        fixes = tuple(map(_fix, self._kept))
        fixed = tuple(dict.fromkeys(nodeid for fix in fixes for nodeid in fix.tests))
        result = SessionResult(
            FORMAT,
            "unfixed" if not fixes else "partial" if remaining else "fixed",
            ending.stop,
            0,
            fixed,
            remaining,
            patch_path if fixes else None,
            False,
            tuple(self._flags()),
            message=str(ending),
            fixes=fixes,
            notes=(*self._set_aside(), *self.notes),
            handover=tuple(line for track in tracks for line in _handover(track, remaining)),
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
            yield f"{some(nodeids, 3)}{': each' * (len(nodeids) > 1)} {reason}."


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


def _handover(track: Track, remaining: tuple[str, ...]) -> Iterator[str]:
    """For the person who takes over: where the fault probably is, and what was tried."""
    if set(track.tests).isdisjoint(remaining):
        return
    yield f"{some(track.tests, 2)}: {clip(track.failures[0].headline, 200)}"
    if track.suspects:
        yield f"  probably in {some(track.suspects, 3)}"
    tried = dict.fromkeys(_in_one_line(a) for a in track.history if a.verdict.message)
    yield from (f"  tried {line}" for line in list(tried)[-_LISTED_ATTEMPTS:])
    if track.stop == "gave_up":
        yield f"  {track.message}"


def _in_one_line(attempt: Attempt) -> str:
    verdict = attempt.verdict
    changes = attempt.patch.changes if attempt.patch else ()
    added = [c.new.lines[n - 1].strip() for c in changes for n in sorted(c.added_lines)]
    code = next((line for line in added if line and not line.startswith(("#", "def "))), "")
    edit = (
        f"`{clip(code, 70)}`"
        if code
        else "a deletion"
        if changes
        else "a reply with no usable edit"
    )
    if verdict.failures:
        first = verdict.failures[0]
        broke = f"broke {first.nodeid}: " * bool(verdict.broken)
        return f"{edit}: {broke}{clip(first.headline, 120)}"
    return f"{edit}: {clip(' '.join(verdict.message.split()), 160)}"
