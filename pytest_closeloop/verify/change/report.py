"""Collects what the steps of an assessment find."""

from dataclasses import dataclass, field
from typing import Any

from ...core.assessment import Assessment
from ...records import Failure, Finding, Untested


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
    untested: list[Untested] = field(default_factory=list)
    passed: int = 0
    skipped: int = 0
    obstacle: str = ""

    def freeze(self) -> Assessment:
        """Return the assessment so far. Two steps may have found the same, which counts once."""
        fields: dict[str, Any] = vars(self) | {"failures": tuple(self.failures)}
        lists = {name: tuple(dict.fromkeys(v)) for name, v in fields.items() if isinstance(v, list)}
        fields.update(lists)
        return Assessment(**fields)
