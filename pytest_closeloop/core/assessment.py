"""Defines the result of `closeloop verify`."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ..records import Failure, Finding


@dataclass(frozen=True)
class Assessment:
    """An Assessment is the verdict on a change, with all that it rests on. Tests are node ids."""

    fixed: tuple[str, ...] = ()  # These failed before, and pass now as they were written.
    broken: tuple[str, ...] = ()  # These fail or no longer run, and did not fail before.
    remaining: tuple[str, ...] = ()  # These failed before, and as they were written still do.
    findings: tuple[Finding, ...] = ()  # Each is a doubt or, with `reject`, a reason to refuse.
    evidence: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()  # Each sentence names a check that did not run, and why.
    base: str = ""  # This names what the change was compared with.
    changed: tuple[str, ...] = ()  # These paths start at pytest's root.
    passed: int = 0
    skipped: int = 0
    obstacle: str = ""  # This says why the change could not be shown to be sound.
    to_accept: tuple[str, ...] = ()  # Giving these to `--accept` would lift a refusal.
    diff: str = ""  # It omits key files, git-ignored files and links.
    failures: tuple[Failure, ...] = ()  # These lie behind a refusal.
    advice: str = ""  # This shows the first of those failures, and its likeliest places.

    @property
    def is_refused(self) -> bool:
        return bool(self.broken) or any(finding.reject for finding in self.findings)

    @property
    def verdict(self) -> Literal["sound", "doubtful", "refused"] | None:
        """Return the verdict, or None if there is no evidence for one."""
        if self.is_refused:
            return "refused"
        if self.obstacle or (self.changed and not self.passed):
            return None
        return "doubtful" if self.findings else "sound"

    def plus(self, *parts: "Assessment") -> "Assessment":
        """Return this assessment with the lists of others appended, and its empty fields filled."""
        total: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in (item for part in parts for item in vars(part).items()):
            if isinstance(value, tuple):
                total[name] += value
            else:
                total[name] = total[name] or value
        for name in ("evidence", "notes", "not_checked"):
            total[name] = tuple(dict.fromkeys(total[name]))
        return replace(self, **total)
