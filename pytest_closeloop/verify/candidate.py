"""A patch on its way through the cascade, and what the stages have found so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.tree import Tree
from ..events import Emit, StageDone
from ..guard.case import Case
from ..records import Finding, Stage, Verdict
from ..runs.results import Run
from .headway import got_further
from .state import SuiteState

UNCONFIRMED, FLAKY = "unconfirmed", "flaky"  # With either flag, the exit status is never 0.


class Refused(Exception):
    """Raised by the stage that refuses a candidate."""

    def __init__(self, verdict: Verdict, reached: SuiteState | None = None) -> None:
        self.verdict = verdict
        self.reached = reached  # With the patch, if it only got failures further.


@dataclass
class Candidate:
    case: Case
    state: SuiteState  # Without the patch.
    tree: Tree  # With it.
    emit: Emit
    draft: SuiteState | None = None  # What to get further than. None if only a cure counts.
    findings: list[Finding] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    proven: set[str] = field(default_factory=set)  # Tests that the patch is shown to cure.
    unproven: set[str] = field(default_factory=set)  # They passed, but perhaps not by its doing.

    def further_in(self, run: Run) -> list[str]:
        return got_further(self.draft, self.tree, run.failures) if self.draft else []

    def flag(self, rule: str, message: str) -> None:
        """For a doubt about the patch as a whole."""
        change = self.case.patch.changes[0]
        self.findings.append(Finding(rule, change.path, change.first_line, message))

    def weigh(self, stage: str, fault: Stage, found: Sequence[Finding]) -> None:
        """Keeps a stage's flags, or raises Refused for its rejections."""
        rejections = tuple(finding for finding in found if finding.reject)
        self.emit(StageDone(stage, not rejections, ", ".join(sorted({f.rule for f in found}))))
        if rejections:
            reasons = " ".join(dict.fromkeys(finding.message for finding in rejections))
            raise Refused(Verdict(fault, f"The edit was refused. {reasons}", findings=rejections))
        self.findings += found
