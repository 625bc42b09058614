"""Collects what the steps of an assessment find."""

from dataclasses import dataclass, field

from ...core.assessment import Assessment
from ...records import Failure, Finding


@dataclass
class Report:
    """A Report is an `Assessment` that is still being filled in. The fields mean the same."""

    fixed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    to_accept: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    passed: int = 0
    skipped: int = 0
    obstacle: str = ""

    def freeze(self) -> Assessment:
        return Assessment(
            tuple(self.fixed),
            tuple(self.broken),
            tuple(self.remaining),
            tuple(dict.fromkeys(self.findings)),
            tuple(dict.fromkeys(self.evidence)),
            tuple(self.notes),
            tuple(dict.fromkeys(self.not_checked)),
            passed=self.passed,
            skipped=self.skipped,
            obstacle=self.obstacle,
            to_accept=tuple(self.to_accept),
            failures=tuple(self.failures),
        )
