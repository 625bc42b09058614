"""Reports what the tests show of a change: what broke, what failed anyway, and what is unknown."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.text import count, some
from ...records import Invocation
from ...runs.protocol import Gap, Job
from ...runs.results import Run
from ..affected import affected_by
from ..candidate import FLAKY, UNCONFIRMED
from .gaps import explain_gap
from .outcomes import Outcomes, status_of
from .report import Report
from .side_runs import SideRuns

_RERUNS = 2  # A test that seems broken is run alone this often.


def judge_tests(outcomes: Outcomes, runs: SideRuns, invocation: Invocation, report: Report) -> Run:
    """Report each test's fate, and return the latest whole run of the changed tree."""
    now, silenced = outcomes.now, outcomes.silenced
    # A failure says nothing if the test met a gap, unless it passed in the copy before.
    doubtful = (nodeid for nodeid in now.failures if not outcomes.before.passes(nodeid))
    unknown = _match_gaps(list(doubtful), runs.gaps)
    accused = [nodeid for nodeid in outcomes.accused if nodeid not in unknown]
    report.remaining += (n for n in (*outcomes.excused, *silenced) if n not in unknown)
    report.findings += outcomes.findings()
    report.to_accept += outcomes.to_accept()
    flaky, latest = _find_flaky(accused, now, runs)  # The time can run out here.
    report.broken += (nodeid for nodeid in accused if nodeid not in flaky)
    failures = {**outcomes.before.failures, **outcomes.as_written.failures, **now.failures}
    report.failures += (failures[n] for n in (*report.broken, *silenced) if n in failures)

    report.passed = len(set(now.tests_that("passed")).difference(silenced))
    report.skipped = len(now.tests_that("skipped"))
    if report.passed:
        tally = f"{count(report.passed, 'test')} passed, {report.skipped} skipped"
        report.evidence.append(tally if report.broken else f"{tally}, none broke")
    report.obstacle = _find_obstacle(now, unknown, invocation)
    _report_flaky(flaky, outcomes, report)
    _report_gaps(outcomes, runs.gaps, report)
    _report_test_changes(outcomes, report)
    return latest


def judge_exit_status(now: Run, runs: SideRuns, report: Report) -> None:
    """Refuse a change after which pytest fails though no test does, as for a coverage limit."""
    if now.failures or now.exit_status == 0:
        return  # A failing test explains the status, and has been judged itself.
    old_status = runs.run_old_tree_whole().exit_status
    ending = "never exits" if now.exit_status is None else f"exits with status {now.exit_status}"
    message = f"With the change, pytest {ending}, though no test fails."
    if old_status == 0 or (now.exit_status is None and old_status is not None):
        message = f"{message} Before, it exited with {old_status}.\n{now.last_words}".strip()
        report.findings.append(runs.sides.finding("exit-status", message, reject=True))
    else:
        report.notes.append(f"{message} It did not exit with 0 before either.")


def _match_gaps(tests: Sequence[str], gaps: Sequence[Gap]) -> dict[str, Gap]:
    """Return a gap for each test that met one. A gap during collection counts for all tests."""
    by_test = {gap.nodeid: gap for gap in reversed(gaps)}
    return {nodeid: gap for nodeid in tests if (gap := by_test.get(nodeid) or by_test.get(""))}


def _find_flaky(accused: list[str], now: Run, runs: SideRuns) -> tuple[list[str], Run]:
    """Return the tests that fail only at times, and the latest whole run.

    An accused test counts if it passes alone and in a second whole run. So does a test that has
    passed, and fails in that run.
    """
    passing: list[str] = []
    for _ in range(_RERUNS):
        if left := tuple(n for n in accused if n in now.failures and n not in passing):
            run = runs.run("trying those tests again", runs.sides.new, Job(left))
            passing += (nodeid for nodeid in left if status_of(nodeid, run) == "passed")
    # They may fail only after other tests, or only for being traced, as a timed test can.
    latest = runs.run_new_tree_whole(trace=False) if passing else now
    cleared = [nodeid for nodeid in passing if status_of(nodeid, latest) == "passed"]
    return cleared + [n for n in latest.failures if status_of(n, now) == "passed"], latest


def _find_obstacle(now: Run, unknown: dict[str, Gap], invocation: Invocation) -> str:
    """Return why the runs cannot show that the change is sound, or nothing if they can."""
    if unknown:
        nodeid, gap = next(iter(unknown.items()))
        return (
            f"{nodeid} fails in the scratch copy, but that shows nothing: the run "
            f"{explain_gap(gap)}. Or leave the test out with `-- --deselect`."
        )
    if now.tests_that("passed"):
        return ""
    errors = (f"The first error is {failure.headline}" for failure in now.failures.values())
    why = next(errors, f"To see why, run `{invocation.command}` in {invocation.root.name}.")
    what = "passed" if now.results else "ran"
    return f"No test {what}, so nothing shows that the change works. {why}"


def _report_flaky(flaky: list[str], outcomes: Outcomes, report: Report) -> None:
    """Note the tests that fail only at times, and doubt the change if it may be the reason."""
    sides, before, now = outcomes.sides, outcomes.before, outcomes.now
    if flaky:
        report.notes.append(f"These are flaky, so they do not count as broken: {some(flaky, 3)}.")
        traced = replace(before, results=now.results, calls=now.calls)
        affected = affected_by(sides.to_source, traced).tests
        if near := [n for n in flaky if affected is None or n in affected or sides.reaches(n)]:
            message = f"{some(near, 3)} both failed and passed. The change may have made it flaky."
            report.findings.append(sides.finding(FLAKY, message))
    unsteady = set(before.unreproduced)
    if weak := [new for new, old in outcomes.excused.items() if old in unsteady]:
        message = f"{some(weak, 3)} fails now, and without the change does not always fail alike."
        report.findings.append(sides.finding(FLAKY, message))


def _report_gaps(outcomes: Outcomes, gaps: list[Gap], report: Report) -> None:
    """Doubt the change if a gap may have made a test skip itself, and name any other gap."""
    skipped = outcomes.now.tests_that("skipped", "xfailed")
    for nodeid, gap in list(_match_gaps(skipped, gaps).items())[:1]:
        message = f"{nodeid} does not pass in the scratch copy, where the run {explain_gap(gap)}."
        report.findings.append(outcomes.sides.finding(UNCONFIRMED, message))
    report.not_checked += (f"{gap.nodeid or 'The suite'} {explain_gap(gap)}." for gap in gaps[:1])


def _report_test_changes(outcomes: Outcomes, report: Report) -> None:
    """Note the tests that no longer run, and those that a person accepted."""
    sides, notes = outcomes.sides, report.notes
    if dropped := outcomes.dropped:
        notes.append(f"These would still pass, and no longer run: {some(dropped, 3)}.")
    if abandoned := outcomes.abandoned:
        notes.append(f"These never passed, and were removed or rewritten: {some(abandoned, 3)}.")
    if accepted := [*outcomes.accepted, *(p for p in sides.taken_as_new if p in sides.test_paths)]:
        notes.append(f"These changes are accepted, and judged as they stand: {some(accepted, 20)}.")
    known = {*sides.paths, *outcomes.before.results, *outcomes.now.results}
    for name in sides.accepted:
        if not any(map(replace(sides, accepted=(name,)).is_accepted, known)):
            notes.append(f"--accept {name} names no test and no changed file.")
