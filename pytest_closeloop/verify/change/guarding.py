"""Puts someone else's change before the guard and the user's checks."""

from dataclasses import replace
from functools import cache, partial

from ...core.text import some
from ...core.tree import Tree
from ...guard.case import Case
from ...guard.inspection import distinct, run_static_rules
from ...records import collectors_of, function_of
from ...runs.protocol import UNFINISHED, Job
from ...settings import Settings
from .. import dynamic_guard
from ..candidate import FLAKY, Candidate, Refused
from ..cascade import Cascade
from ..causation import credit_cures
from ..migrations import flag_missing
from ..regressions import ComparedRun, run_without_old_failures
from ..state import SuiteState
from .outcomes import Outcomes
from .report import Report
from .side_runs import SideRuns

_COMPARED = ("old and new code compared", "changed: ")  # Such evidence shows a comparison.
_REFUSED = "the change is refused anyway"
_NO_GAIN = "No new test fails on the old source, so none shows that the change was needed."
_NO_SOURCE = "The guard's rules did not run, because the change holds no source for them to read."


def run_guard(outcomes: Outcomes, runs: SideRuns, cascade: Cascade, report: Report) -> None:
    """Report the guard's findings, and the tests that the source is shown to cure.

    The guard looks for code that is fitted to the tests that it repairs. It does so twice: for the
    old tests that pass now, and for the new tests that fail on the old source.
    """
    sides, cured, is_refused = outcomes.sides, outcomes.cured, report.freeze().is_refused
    settings = cascade.settings
    on_old_source, needed = _find_needed_tests(outcomes, runs, report)
    if not sides.to_source.changes:
        report.fixed += cured
        report.not_checked.append(_NO_SOURCE)
        return

    def inspect(state: SuiteState, tree: Tree, tests: list[str], are_new: bool) -> list[str]:
        failures = tuple(state.failures[nodeid] for nodeid in tests if nodeid in state.failures)
        case = Case(sides.to_source, failures, state.tree, state.roles, bool(settings.checks))
        case = replace(case, has_new_tests=are_new)
        candidate = Candidate(case, state, tree, cascade.reruns, cascade.emit)
        if reason := _inspect(candidate, tests, settings, is_refused=is_refused):
            report.not_checked.append(f"Old and new code were not compared, because {reason}.")
        report.findings += distinct(candidate.findings)
        report.evidence += candidate.evidence
        return [nodeid for nodeid in tests if nodeid in candidate.proven]

    if cured or not needed:
        report.fixed += inspect(outcomes.before, sides.with_old_tests, cured, are_new=False)
    if needed:
        inspect(on_old_source, sides.new, needed, are_new=True)


def _inspect(
    candidate: Candidate, cured: list[str], settings: Settings, *, is_refused: bool
) -> str:
    """Give the candidate the guard's findings, and the tests that it is shown to cure.

    Return why old and new code were not compared, or nothing if they were. Where no more runs are
    worth making, the tests count as cured on the strength of the earlier runs.
    """
    case, clock = candidate.case, candidate.reruns.runner.clock
    hung = [failure.nodeid for failure in case.failures if failure.exception == UNFINISHED]
    try:
        found = clock.wait_for(partial(run_static_rules, case, settings))
        candidate.weigh("static guard", "guard", found)
        if is_refused or hung:
            candidate.proven.update(cured)
            return _REFUSED if is_refused else f"{some(hung, 3)} does not finish on the old source"
        dynamic_guard.inspect(candidate, _prove_cures(candidate, cured), settings)
    except Refused as refused:
        candidate.proven.clear()
        candidate.findings += refused.verdict.findings
        if refused.verdict.findings:
            return _REFUSED
        candidate.flag(FLAKY, refused.verdict.message)
        return "the repaired tests are flaky"
    if any(line.startswith(_COMPARED) for line in candidate.evidence):
        return ""
    return dynamic_guard.why_no_replay(settings) or "no old function could be run on other inputs"


def _prove_cures(candidate: Candidate, cured: list[str]) -> ComparedRun | None:
    """Run the cured tests again, credit those that the change is the cause of, and doubt the rest.

    A test that fails by itself gets a second try after the tests that come before it.
    """
    if not cured:
        return None
    candidate.reruns.expect_other_seeds()
    tries = (candidate.state.with_earlier(tuple(cured), every=every) for every in (False, True))
    for tests in {frozenset(tests): tests for tests in tries}.values():
        compared = run_without_old_failures("repaired tests", candidate, tests)
        passing = set(compared.comparison.fixed)
        if not (lapsed := [nodeid for nodeid in cured if nodeid not in passing]):
            break
    else:
        message = "passed with the change, and then failed: it is flaky, or needs other tests."
        candidate.flag(FLAKY, f"{some(lapsed, 3)} {message}")
    credit_cures(candidate, compared.comparison.fixed)
    return compared


def _find_needed_tests(
    outcomes: Outcomes, runs: SideRuns, report: Report
) -> tuple[SuiteState, list[str]]:
    """Run the new and changed tests on the old source. Return that state, and those that fail."""
    sides, before, as_written = outcomes.sides, outcomes.before, outcomes.as_written
    passing = list(filter(sides.reaches, outcomes.now.tests_that("passed")))
    # An inserted case can take an old case's id, and a rewritten test keeps its name.
    grown = {function_of(nodeid) for nodeid in passing if nodeid not in as_written.results}
    is_rewritten = cache(lambda function: not sides.is_unchanged(function))
    new = [n for n in passing if function_of(n) in grown or is_rewritten(function_of(n))]
    tests = tuple(dict.fromkeys([*new, *(n for n in passing if n in as_written.failures)]))
    if not (tests and sides.source_paths):
        return before, []
    # One that hangs there has shown enough, so it gets no second try.
    tree = sides.with_old_source
    run = runs.run_past_trouble("new tests, old source", tree, Job(tests), retries=False)
    asked = {collector for test in tests for collector in collectors_of(test)}
    # An old test that the change cures fails here too, and has been inspected already.
    if failing := [n for n in run.failures if n in asked and n not in outcomes.cured]:
        report.evidence.append(f"these fail on the old source: {some(failing, 3)}")
    if grown and all(run.failures.keys().isdisjoint(collectors_of(test)) for test in new):
        report.notes.append(_NO_GAIN)
    # The old tests that still load serve to compare old and new code by, but only once.
    unloaded = (n for n in before.results if not run.failures.keys().isdisjoint(collectors_of(n)))
    state = before.after_run(tree, run, before.results if outcomes.cured else unloaded)
    return replace(state, roles=before.roles.for_tree(tree)), failing


def run_checks(outcomes: Outcomes, cascade: Cascade, report: Report) -> None:
    """Report what the setting `checks` and, under Django, the migrations say of the change."""
    sides = outcomes.sides
    errors, evidence = cascade.checks.run(sides.old, sides.new)
    report.findings += [sides.finding("checks", errors, reject=True)] if errors else []
    report.evidence += evidence
    if outcomes.now.django:
        list_missing = partial(cascade.reruns.list_missing_migrations, outcomes.before)
        report.findings += flag_missing(sides.old, sides.new, list_missing)
