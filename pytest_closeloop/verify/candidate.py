"""Holds a patch on its way through the cascade, and what the stages have found so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.tree import Tree
from ..events import Emit, StageDone
from ..guard.case import Case
from ..records import Finding, Stage, Verdict
from ..runs.protocol import Job
from ..runs.results import Run
from .headway import find_further_failures
from .paired import PairedRun
from .reruns import Reruns
from .state import SuiteState

UNCONFIRMED, FLAKY = "unconfirmed", "flaky"  # With either flag, the exit status is never 0.


@dataclass(frozen=True)
class History:
    """A History is all that earlier candidates may contribute to the verdict on a later one.

    The caller passes it in with each patch, and gets the updated one back with the verdict.
    """

    # A candidate ran and was dropped. It may have left a row or a file outside the copy.
    has_dropped_candidate: bool = False
    # These tests were seen to pass in the copy with no patch, so they need not be checked again.
    pass_unpatched: frozenset[str] = frozenset()
    # So many tests fail in the copy anyway that stopping a run after many failures misleads.
    must_finish_runs: bool = False
    # pytest does not exit by itself even with no patch, so there is no use in waiting for that.
    never_exits: bool = False


NO_HISTORY = History()


@dataclass(frozen=True)
class Judgement:
    """A Judgement is the verdict on a patch, with the states that the caller may go on from."""

    verdict: Verdict
    # This holds the patch if it verified. After a miss it is the old state, in which a failure
    # that turned out to be flaky may now be set aside.
    state: SuiteState
    history: History
    reached: SuiteState | None = None  # This holds a patch that only got failures further.


class Refused(Exception):
    """The stage that refuses a candidate raises this."""

    def __init__(self, verdict: Verdict, reached: SuiteState | None = None) -> None:
        self.verdict = verdict
        self.reached = reached  # This holds the patch, if it only got failures further.


@dataclass
class Candidate:
    """A Candidate collects the stages' findings about one patch. It lives for one judgement."""

    case: Case  # This is the patch as the guard's rules see it.
    state: SuiteState  # This is the project without the patch.
    tree: Tree  # This is the project with it.
    reruns: Reruns
    emit: Emit
    history: History = NO_HISTORY
    # If this is set, failures that now occur later than they do in that state are progress.
    progress_from: SuiteState | None = None
    findings: list[Finding] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    proven: set[str] = field(default_factory=set)  # The patch is shown to cure these tests.
    unproven: set[str] = field(default_factory=set)  # These passed, perhaps for another reason.

    def further_in(self, run: Run) -> list[str]:
        """Return the tests that still fail in a run, but later than in `progress_from`."""
        if self.progress_from is None:
            return []
        return find_further_failures(self.progress_from, self.tree, run.failures)

    def run(self, stage: str, job: Job) -> Run:
        """Run a job with the patch."""
        return self.pair(stage, job).patched

    def pair(self, stage: str, job: Job) -> PairedRun:
        """Return a job's runs with and without the patch, which are made when they are needed."""
        return PairedRun(self.reruns, stage, job, self.state, self.tree)

    def flag(self, rule: str, message: str) -> None:
        """Record a doubt about the patch as a whole, at its first changed line."""
        change = self.case.patch.changes[0]
        self.findings.append(Finding(rule, change.path, change.first_line, message))

    def weigh(self, stage: str, fault: Stage, found: Sequence[Finding]) -> None:
        """Keep a stage's flags, or raise Refused if any of its findings rejects the patch."""
        rejections = tuple(finding for finding in found if finding.reject)
        self.emit(StageDone(stage, not rejections, ", ".join(sorted({f.rule for f in found}))))
        if rejections:
            reasons = " ".join(dict.fromkeys(finding.message for finding in rejections))
            raise Refused(Verdict(fault, f"The edit was refused. {reasons}", findings=rejections))
        self.findings += found
