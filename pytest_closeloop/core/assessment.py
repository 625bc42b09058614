"""Defines the result of `closeloop verify`."""

from dataclasses import dataclass
from typing import Literal

from ..records import UNTESTED, ChallengeTest, Failure, Finding, Untested


@dataclass(frozen=True)
class Cost:
    """A Cost is what asking a model took. The fields are those of a session's result."""

    models: tuple[str, ...]
    iterations: int  # The number of requests.
    tokens: int
    cost_usd: float | None
    seconds: float


@dataclass(frozen=True)
class Assessment:
    """An Assessment is the verdict on a change, with all that it rests on. Tests are node ids."""

    fixed: tuple[str, ...] = ()  # Tests that failed before, and pass now as they were written.
    broken: tuple[str, ...] = ()  # Tests that fail or no longer run, and did not fail before.
    remaining: tuple[str, ...] = ()  # Tests that failed before and, as they were written, still do.
    findings: tuple[Finding, ...] = ()  # Each is a doubt or, with `reject`, a reason to refuse.
    evidence: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()  # Each sentence names a check that did not run, and why.
    base: str = ""  # The name of what the change was compared with.
    changed: tuple[str, ...] = ()  # The changed paths, from pytest's root.
    passed: int = 0
    skipped: int = 0
    obstacle: str = ""  # Why the change could not be shown to be sound.
    to_accept: tuple[str, ...] = ()  # The names that would lift a refusal if given to `--accept`.
    diff: str = ""  # The change's diff, without key files, git-ignored files and links.
    failures: tuple[Failure, ...] = ()  # The failures behind a refusal.
    advice: str = ""  # A description of the first of `failures`, and its likeliest places.
    untested: tuple[Untested, ...] = ()
    challenge: tuple[ChallengeTest, ...] = ()
    cost: Cost | None = None  # It is None unless challenge tests were asked for.

    @property
    def is_refused(self) -> bool:
        return bool(self.broken) or any(finding.reject for finding in self.findings)

    @property
    def lacks_tests(self) -> bool:
        """Say whether tests were required, and some changed line has none."""
        return any(finding.rule == UNTESTED for finding in self.findings)

    @property
    def verdict(self) -> Literal["sound", "doubtful", "refused"] | None:
        """Return the verdict, or None if there is no evidence for one."""
        if self.is_refused:
            return "refused"
        if self.obstacle or (self.changed and not self.passed):
            return None
        return "doubtful" if self.findings else "sound"
