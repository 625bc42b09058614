"""What `closeloop verify` found."""

from dataclasses import dataclass
from typing import Literal

from ..records import Failure, Finding


@dataclass(frozen=True)
class Assessment:
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()  # They passed and do not now, or are new and fail.
    remaining: tuple[str, ...] = ()  # They failed before, and as they were written still do.
    findings: tuple[Finding, ...] = ()  # Doubts, and the reasons for a refusal.
    evidence: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    diff: str = ""
    failures: tuple[Failure, ...] = ()  # Behind a refusal.
    advice: str = ""  # The first of those in full, with its likeliest places.

    @property
    def verdict(self) -> Literal["sound", "doubtful", "refused"]:
        if self.broken or any(finding.reject for finding in self.findings):
            return "refused"
        return "doubtful" if self.findings else "sound"
