"""Gives a candidate its verdict: guard, its own tests, affected tests, checks, the last run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from ..core.observations import Opened
from ..core.text import count, some
from ..core.tree import Tree
from ..events import Emit, Noted, StageDone
from ..guard import frozen, inspection
from ..guard.case import Case
from ..guard.roles import Roles
from ..patches import Patch
from ..records import Failure, Finding, Halt, Stage, Verdict, function_of
from ..runs import git
from ..runs.protocol import Job
from ..settings import Settings
from .affected import affected_by
from .causation import establish
from .checks import Checks
from .comparison import advanced
from .dynamic_guard import probe
from .regressions import Judged, Referee
from .reruns import Reruns, with_earlier
from .state import Aside, State

UNCONFIRMED, FLAKY = "unconfirmed", "flaky"
_PASSES_ANYWAY = (
    "now passes without the patch too: it is flaky, or a run left something outside the copy"
)
# Affected tests this quick, in this few more files, join the first run: a process costs more.
_QUICK_SECONDS, _QUICK_FILES = 1.0, 2


class Extensions(Protocol):
    """The user's own rules, approval and validators."""

    @property
    def needs_approval(self) -> bool: ...
    def guard(self, patch: Patch) -> Sequence[Finding]: ...
    def approve(self, patch: Patch) -> bool: ...
    def validate(self, patch: Patch, root: Callable[[], Path]) -> Sequence[Finding]: ...


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    state: State  # With the patch, if it verified.
    interruption: BaseException | None = None  # What ended the last run early.


class _Miss(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


@dataclass
class _Candidate:
    case: Case
    state: State
    tree: Tree
    findings: list[Finding] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    proven: set[str] = field(default_factory=set)  # Tests that the patch is shown to cure.
    unproven: set[str] = field(default_factory=set)  # They passed, but perhaps not by its doing.

    def flag(self, rule: str, message: str) -> None:
        change = self.case.patch.changes[0]
        self.findings.append(Finding(rule, change.path, change.first_line, message))


@dataclass
class Cascade:
    reruns: Reruns
    checks: Checks
    roles: Roles
    opened: tuple[Opened, ...]  # By the failing tests, before any patch.
    settings: Settings
    extensions: Extensions
    emit: Emit

    def __post_init__(self) -> None:
        self._referee = Referee(self.reruns)
        self._has_dropped_one = False  # A candidate that ran, and may have left something behind.

    def judge(self, patch: Patch, group: tuple[Failure, ...], state: State) -> Outcome:
        failures = tuple({f.nodeid: f for f in (*group, *state.to_repair)}.values())
        committed = partial(git.committed, self.reruns.runner.scratch.origin)
        case = Case(patch, failures, state.tree, self.roles, bool(self.settings.checks), committed)
        candidate = _Candidate(case, state, state.tree.after(patch))
        try:
            self._inspect(candidate)
            judged = self._test(candidate, tuple(failure.nodeid for failure in group))
            self._check(candidate)
            self._prove(candidate, judged)
            self._probe(candidate, judged)
            return self._confirm(candidate, judged)
        except _Miss as miss:
            self._has_dropped_one |= miss.verdict.fault in ("tests", "checks") or bool(
                candidate.proven
            )
            return Outcome(miss.verdict, candidate.state)

    def _inspect(self, candidate: _Candidate) -> None:
        patch = candidate.case.patch
        clock = self.reruns.runner.clock  # A huge patch takes long to read.
        found = clock.wait_for(lambda: inspection.before_running(candidate.case, self.settings))
        self._weigh("static guard", "guard", candidate, [*found, *self.extensions.guard(patch)])
        if not self.extensions.approve(patch):
            raise _Miss(Verdict("approval", "The user did not allow this edit to run."))

    def _test(self, candidate: _Candidate, group: tuple[str, ...]) -> Judged:
        """The group's own tests, then the affected ones."""
        state = candidate.state
        affected = affected_by(candidate.case.patch, state)
        reached = affected.tests if affected.tests is not None else tuple(state.results)
        open_ids = {failure.nodeid for failure in state.to_repair}
        first = with_earlier(_union(group, [n for n in reached if n in open_ids]), state)
        wider = with_earlier(_union(first, reached), state)
        if affected.tests is None or _is_most_of_the_work(wider, state):
            self._run("failing tests", candidate, first)
            judged = self._run("all tests", candidate, None)
            scope = "every test" if affected.tests is None else count(len(wider), "test")
            candidate.evidence.append(f"{scope} affected: {affected.reason}")
            return judged
        if not _is_quick(wider, first, state):
            self._run("failing tests", candidate, first)
        is_all = len(wider) == len(state.results)
        judged = self._run("affected tests", candidate, None if is_all else wider)
        candidate.evidence.append(f"{count(len(wider), 'affected test')} rerun: {affected.reason}")
        return judged

    def _run(self, stage: str, candidate: _Candidate, tests: tuple[str, ...] | None) -> Judged:
        state = candidate.state
        judged = self._referee.run(stage, state, candidate.tree, tests)
        run, found = judged.run, judged.comparison
        no_credit = {*state.aside, *state.unselected, *candidate.unproven}
        found.fixed = [nodeid for nodeid in found.fixed if nodeid not in no_credit]
        found.lost = [nodeid for nodeid in found.lost if nodeid not in state.aside]
        changed = {change.path for change in candidate.case.patch.changes}
        altered = [p for p in run.notes["altered"] if p in changed or self.roles.why_frozen(p)]
        problem = run.trouble or _problem(judged, sorted(candidate.proven))
        self.emit(StageDone(stage, not problem, f"{count(len(run.results), 'test')} ran"))
        if altered:
            message = f"While it ran, the edit changed {some(altered)}, which must stay as it is."
            self._weigh(
                "frozen files",
                "guard",
                candidate,
                [Finding(frozen.RULE, altered[0], 1, message, True)],
            )
        if problem:
            raise _Miss(self._missed(problem, judged, candidate))
        return judged

    def _missed(self, problem: str, judged: Judged, candidate: _Candidate) -> Verdict:
        run, state = judged.run, candidate.state
        if run.trouble:
            if run.timed_out:
                self.emit(
                    Noted("A run was stopped as hung. If it is only slow, raise hang_seconds.")
                )
            return Verdict("tests", problem, inconclusive=run.timed_out)
        own = [f for n, f in run.failures.items() if n in state.failures or n not in state.results]
        failures = [run.failures[n] for n in judged.comparison.broken]
        listed = {*judged.comparison.broken, *state.aside}
        failures += [failure for failure in own if failure.nodeid not in listed]
        moved = tuple(
            f.nodeid
            for f in failures
            if f.nodeid in state.failures and f.place != state.failures[f.nodeid].place
        )[:10]
        # It got further, into code that the first call map never saw.
        retraced = (
            self.reruns.run("tracing", candidate.tree, Job(moved, trace=True), state)
            if moved
            else run
        )
        broken = tuple(judged.comparison.harmed)
        return Verdict("tests", problem, (), broken, tuple(failures), calls=retraced.calls.by_test)

    def _check(self, candidate: _Candidate) -> None:
        patch, scratch = candidate.case.patch, self.reruns.runner.scratch
        errors, evidence = self.checks.run(candidate.state.tree, patch)
        if errors or evidence:
            self.emit(StageDone("checks", not errors, "; ".join(evidence)))
        if errors:
            raise _Miss(Verdict("checks", f"The tests pass, but a check does not.\n\n{errors}"))
        candidate.evidence += evidence

        def patched_root() -> Path:
            scratch.hold(candidate.tree.changed)
            return scratch.root

        if found := self.extensions.validate(patch, patched_root):
            self._weigh("validators", "checks", candidate, found)

    def _prove(self, candidate: _Candidate, judged: Judged) -> None:
        """Credit the patch only with the tests that it is shown to cure."""
        state, comparison = candidate.state, judged.comparison
        new = [nodeid for nodeid in comparison.fixed if nodeid not in candidate.proven]
        if not new:
            return
        found = establish(new, state, candidate.tree, self.reruns)
        doubted = [*found.still_flaky, *found.pass_anyway, *found.were_flaky]
        self.emit(StageDone("with and without the patch", not doubted, some(doubted, 3)))
        flaky = f"{some(found.still_flaky, 3)} is flaky: with the edit it passes only in some runs."
        if found.still_flaky:
            self.emit(Noted(flaky))
        candidate.unproven.update(found.still_flaky)
        if found.were_flaky:
            names = some(found.were_flaky, 3)
            candidate.flag(FLAKY, f"{names} is flaky without the patch, so this may be luck.")
        # Alone, and the first to run, the patch may itself have filled a cache or a table.
        is_all_there_is = len(found.pass_anyway) == len(comparison.fixed)
        if is_all_there_is and not self._has_dropped_one:
            candidate.flag(FLAKY, f"{some(found.pass_anyway, 3)} {_PASSES_ANYWAY}.")
        elif found.pass_anyway:
            candidate.unproven.update(found.pass_anyway)
            aside = dict.fromkeys(found.pass_anyway, Aside("not_reproduced", _PASSES_ANYWAY))
            candidate.state = replace(state, aside={**state.aside, **aside})
        comparison.fixed = [n for n in comparison.fixed if n not in candidate.unproven]
        if not comparison.fixed and found.still_flaky:
            raise _Miss(Verdict("tests", flaky, failures=tuple(found.failures.values())))
        if not comparison.fixed:
            message = f"{some(found.pass_anyway, 3)} {_PASSES_ANYWAY}."
            raise _Miss(Verdict("tests", message, inconclusive=True))
        if not candidate.proven and not is_all_there_is:
            candidate.evidence.append(found.evidence)
        candidate.proven.update(comparison.fixed)

    def _probe(self, candidate: _Candidate, judged: Judged) -> None:
        fixed, state = judged.comparison.fixed, candidate.state
        has_collector = "::" not in fixed[0]
        functions = {function_of(nodeid) for nodeid in fixed}
        repaired = tuple(
            nodeid
            for nodeid, result in judged.run.results.items()
            if result.status == "passed"
            and (nodeid in candidate.proven or nodeid not in state.results)
            and (function_of(nodeid) in functions or has_collector)
        )
        if repaired:
            found, evidence = probe(
                candidate.case, repaired, state, self.reruns, self.settings, self.opened
            )
            self._weigh("dynamic guard", "guard", candidate, found)
            candidate.evidence += evidence

    def _confirm(self, candidate: _Candidate, judged: Judged) -> Outcome:
        interruption: BaseException | None = None
        name = "suite" if self.settings.confirm == "suite" else "selection"
        if self.settings.confirm != "affected" and not judged.is_whole:
            try:
                whole = self._run(f"whole {name}", candidate, None)
                self._prove(candidate, whole)  # More may pass than the call map led us to run.
                judged = whole
            except (Halt, KeyboardInterrupt) as error:
                interruption = error
                candidate.flag(
                    UNCONFIRMED, f"Only the affected tests ran: the whole {name} had no time to."
                )
        is_whole = judged.is_whole
        if judged.run.exit_status is None:
            candidate.flag(UNCONFIRMED, "pytest does not exit by itself, even without the patch.")
        passed = sum(result.status == "passed" for result in judged.run.results.values())
        scope = f"the whole {name}" if is_whole else f"affected tests only, not the whole {name}"
        candidate.evidence.insert(0, f"{count(passed, 'test')} passed, none broke: {scope}")
        if judged.unjudged and is_whole:
            names = some(judged.unjudged, 3)
            candidate.flag(
                UNCONFIRMED,
                f"{names} cannot pass in the copy, even unpatched; see the setting include.",
            )
        for nodeid in judged.comparison.renamed[:1]:
            candidate.flag("shrink-parameters", f"{nodeid} passes, but with other parameters.")
        if xpassed := judged.comparison.xpassed:
            candidate.flag(
                "strict-xfail",
                f"This also cures {some(xpassed, 3)}, marked as a strict expected failure. "
                "Remove the mark, or pytest will fail it.",
            )
        verdict = Verdict(
            fixed=tuple(judged.comparison.fixed),
            findings=tuple(inspection.distinct(candidate.findings)),
            evidence=tuple(candidate.evidence),
        )
        return Outcome(verdict, self._state_after(candidate, judged), interruption)

    def _state_after(self, candidate: _Candidate, judged: Judged) -> State:
        """What the copy cannot judge stays as the user saw it: a pass there proves nothing."""
        before, run = candidate.state, judged.run
        unseen = [n for n, aside in before.aside.items() if aside.stop == "not_reproduced"]
        as_before = (*judged.unjudged, *unseen, *candidate.unproven)
        results = {**run.results, **{nodeid: before.results[nodeid] for nodeid in as_before}}
        after = advanced(before, candidate.tree, replace(run, results=results), judged.scope)
        return replace(
            after,
            unselected=after.unselected.union(judged.comparison.xpassed),
            exit_status=run.exit_status if judged.is_whole else None,
        )

    def _weigh(
        self, stage: str, fault: Stage, candidate: _Candidate, found: Sequence[Finding]
    ) -> None:
        rejections = tuple(finding for finding in found if finding.reject)
        self.emit(StageDone(stage, not rejections, ", ".join(sorted({f.rule for f in found}))))
        if rejections:
            reasons = " ".join(dict.fromkeys(finding.message for finding in rejections))
            raise _Miss(Verdict(fault, f"The edit was refused. {reasons}", findings=rejections))
        candidate.findings += found


def _problem(judged: Judged, passed_earlier: list[str]) -> str:
    found = judged.comparison
    if found.lost:
        return f"The edit makes {some(found.lost)} skip, xfail or disappear. Every test must run."
    if found.broken:
        return f"The edit breaks {count(len(found.broken), 'test')} that did not fail before."
    if passed_earlier and not found.fixed:
        names = some(passed_earlier, 3)
        return f"{names} passed, then failed among more tests: it is flaky, or depends on them."
    return "" if found.fixed else "With the edit, the tests still fail."


def _union(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))


def _is_quick(wider: tuple[str, ...], first: tuple[str, ...], state: State) -> bool:
    files = [{nodeid.partition("::")[0] for nodeid in tests} for tests in (wider, first)]
    is_small = (
        len(files[0] - files[1]) <= _QUICK_FILES and sum(state.seconds(wider)) < _QUICK_SECONDS
    )
    return len(wider) == len(first) or is_small


def _is_most_of_the_work(tests: tuple[str, ...], state: State) -> bool:
    """Then running them apart would only run them twice."""
    is_slow = sum(state.seconds(tests)) > max(_QUICK_SECONDS, 0.6 * sum(state.seconds()))
    return is_slow and len(tests) > 0.6 * len(state.results)
