"""Reaches the verdict on a change. It is sound only if the runs show that, step by step."""

from dataclasses import dataclass, field, replace
from posixpath import basename

import pytest

from ...core.assessment import Assessment
from ...core.text import some
from ...records import Halt, Invocation
from ...runs.command import SETTINGS_FILES
from ...runs.protocol import UNFINISHED
from ...runs.results import Run
from ...settings import SettingsError
from ..baseline import merge_whole_run
from ..cascade import Cascade
from ..reproduce import reproduce_failures
from ..state import Aside, SuiteState
from ..untested import Coverage, find_untested, why_no_edits
from .guarding import run_checks, run_guard
from .outcomes import Outcomes
from .plain_pytest import judge_plain_collection
from .report import Report
from .side_runs import SideRuns, does_not_start
from .sides import Sides
from .tally import judge_exit_status, judge_tests


@dataclass(frozen=True)
class Assessed:
    """Assessed holds the assessment of a change, with what further checks need."""

    found: Assessment
    state: SuiteState  # This is the changed tree's.
    sides: Sides
    coverage: Coverage = field(default_factory=Coverage)


def assess_change(runs: SideRuns, invocation: Invocation, cascade: Cascade) -> Assessed:
    """Make all the runs for a change, and return what they show."""
    report = Report()
    now = _run_changed_tree(runs, invocation, report)
    if now.trouble:
        return _conclude(report, runs.unknown, runs.sides)
    outcomes = _run_old_sides(runs, now, cascade, report)
    after = outcomes.before.after_run(runs.sides.new, now, outcomes.before.results)
    after = replace(after, calls=now.calls)
    try:
        last_whole_run = judge_tests(outcomes, runs, invocation, report)
        judge_exit_status(last_whole_run, runs, report)
        judge_plain_collection(now, runs, report)
        run_guard(outcomes, runs, cascade, report)
        run_checks(outcomes, cascade, report)
    except Halt as halt:  # What was shown to be wrong stays wrong, though the time is up.
        if not report.freeze().is_refused:
            raise
        report.not_checked.append(f"The guard and the checks did not finish. {halt}")
    if report.freeze().verdict not in ("sound", "doubtful"):
        return _conclude(report, after, runs.sides)
    coverage = _report_untested(runs.sides, now, after, cascade, report)
    return replace(_conclude(report, after, runs.sides), coverage=coverage)


def _report_untested(
    sides: Sides, now: Run, state: SuiteState, cascade: Cascade, report: Report
) -> Coverage:
    """Report the untested lines. The whole run has noted which lines ran, where that is cheap."""
    obstacle = why_no_edits(cascade.settings, needs_approval=False)
    found = find_untested(
        sides.to_source, state, cascade.reruns, obstacle, now if now.lines else None
    )
    report.untested += found.untested
    report.evidence += found.evidence
    report.not_checked += found.not_checked
    return found


def _conclude(report: Report, state: SuiteState, sides: Sides) -> Assessed:
    found = replace(report.freeze(), diff=sides.patch.diff)
    return Assessed(found, replace(state, tree=sides.new), sides)


def _run_changed_tree(runs: SideRuns, invocation: Invocation, report: Report) -> Run:
    """Run the changed tree whole. If pytest does not start or finish, report who is at fault."""
    now = runs.run_new_tree_whole(retries=False)
    if not now.trouble:
        return now
    # A misspelt path must fail on the old tree too, though a new test's path may be absent there.
    is_misuse = now.exit_status == pytest.ExitCode.USAGE_ERROR
    old = runs.run_old_tree_whole(insists_on_paths=is_misuse)
    if now.timed_out and not old.trouble:  # The old tree has shown how long the tests take.
        now = runs.run_new_tree_whole()
    if is_misuse and old.exit_status == now.exit_status and invocation.args:
        raise SettingsError(f"pytest does not start with these arguments. {now.trouble}")
    if old.trouble:
        report.obstacle = f"The tests do not run, with or without the change. {now.trouble}"
    elif now.trouble:
        message = f"With the change, the tests do not run to their end. {now.trouble}"
        report.findings.append(runs.sides.finding("trouble", message, reject=True))
        report.remaining += old.failures
    return now


def _run_old_sides(runs: SideRuns, now: Run, cascade: Cascade, report: Report) -> Outcomes:
    """Run the old tests on both sources, and return the outcomes of all three runs.

    These runs can show that the change was split wrongly, and are then made again.
    """
    sides = runs.sides
    as_written = runs.run_old_tests(now)
    before = _make_old_state(runs.run_old_tree(now, as_written), as_written, runs, cascade)
    # A file that the tests were seen to read, such as an expected output, belongs to them.
    if (resplit := replace(sides, roles=before.roles)).test_paths != sides.test_paths:
        runs.sides = resplit
        return _run_old_sides(runs, now, cascade, report)
    # The change may mend settings with which pytest did not even start.
    settings = (path for path in sides.test_paths if basename(path) in SETTINGS_FILES)
    mended = [path for path in settings if not sides.is_accepted(path)]
    if mended and does_not_start(before) and does_not_start(as_written):
        report.notes.append(f"pytest does not start with the old {some(mended)}.")
        runs.sides = replace(sides, accepted=(*sides.accepted, *mended))
        return _run_old_sides(runs, now, cascade, report)
    # An old test that passes now has run only beside the new tests, which may be its cure.
    cured = Outcomes(sides, before, as_written, now).cured
    if sides.test_modules and not all(map(sides.reaches, cured)):
        as_written = runs.run_old_tests(now, also=cured)
    return Outcomes(sides, before, as_written, now)


def _make_old_state(old: Run, as_written: Run, runs: SideRuns, cascade: Cascade) -> SuiteState:
    """Return the old tree's state, in which failures that do not recur are set aside."""
    unknown = replace(runs.unknown, roles=runs.sides.roles)
    state = merge_whole_run(unknown, old).with_calls(as_written.calls)
    if does_not_start(state):
        return state
    hung = [nodeid for nodeid, failure in old.failures.items() if failure.exception == UNFINISHED]
    state = state.with_aside(dict.fromkeys(hung, Aside("not_reproduced", "does not finish")))
    return reproduce_failures(state, cascade.reruns)
