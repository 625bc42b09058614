"""Puts someone else's change before the guard and the user's checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...core.assessment import Assessment
from ...core.text import some
from ...records import Verdict, collectors_of
from ..cascade import Cascade
from ..comparison import advanced
from ..migrations import flag_missing
from ..reruns import Reruns
from ..state import SuiteState
from .outcomes import Outcomes, status_of
from .trials import UNFINISHED, Trials

_NO_GAIN = "No new test fails on the old source, so none shows that the change was needed."
_NOT_COMPARED = "Old and new code were not compared on invented inputs, because {}."


def guard_change(
    outcomes: Outcomes, trials: Trials, cascade: Cascade, *, is_refused: bool
) -> Assessment:
    """Return the guard's findings and evidence, and the tests that the source is shown to cure.

    The guard looks for code that is fitted to the tests that it repairs. Those are the old tests
    that pass now, and the new ones that fail on the old source.
    """
    sides, before, cured = outcomes.sides, outcomes.before, outcomes.cured
    with_new_tests, needed, found = _run_new_tests_on_old_source(outcomes, trials)
    if not sides.to_source.changes:
        reason = (
            "The guard's rules did not run, because the change holds no source for them to read."
        )
        return found.plus(Assessment(tuple(cured), not_checked=(reason,)))

    def inspect(state: SuiteState, tests: list[str], *, has_new_tests: bool) -> Verdict:
        hung = [
            n for n in tests if n in state.failures and state.failures[n].exception == UNFINISHED
        ]
        tree = sides.new if has_new_tests else sides.with_old_tests
        verdicts.append(
            cascade.doubts(sides.to_source, state, tree, tests, may_run=not (is_refused or hung))
        )
        reasons.extend([f"{some(hung, 3)} does not finish on the old source"] if hung else [])
        return verdicts[-1]

    verdicts: list[Verdict] = []
    reasons = ["the change is refused anyway"] if is_refused else []
    fixed = inspect(before, cured, has_new_tests=False).fixed if cured or not needed else ()
    if needed:
        inspect(with_new_tests, needed, has_new_tests=True)
    elif not cured:
        reasons.append("the change repairs no test")
    findings = {(f.rule, f.path, f.message): f for verdict in verdicts for f in verdict.findings}
    return found.plus(
        Assessment(
            fixed,
            findings=tuple(findings.values()),
            evidence=tuple(line for verdict in verdicts for line in verdict.evidence),
            not_checked=tuple(map(_NOT_COMPARED.format, reasons[:1])),
        )
    )


def _run_new_tests_on_old_source(
    outcomes: Outcomes, trials: Trials
) -> tuple[SuiteState, list[str], Assessment]:
    """Return the state of the new tests on the old source, those that fail there, and a report."""
    sides, before, as_written = outcomes.sides, outcomes.before, outcomes.as_written
    passing = [
        n for n, r in outcomes.now.results.items() if r.status == "passed" and sides.reaches(n)
    ]
    new = [nodeid for nodeid in passing if nodeid not in as_written.results]
    tests = (*new, *(nodeid for nodeid in passing if status_of(nodeid, as_written) == "failed"))
    if not (tests and sides.test_paths and sides.source_paths):
        return before, [], Assessment()
    run, tree = trials.run_on_old_source(tests), sides.with_old_source
    state = replace(advanced(before, tree, run, before.results), roles=before.roles.on(tree))
    asked = {collector for test in tests for collector in collectors_of(test)}
    failing = [nodeid for nodeid in run.failures if nodeid in asked]
    is_needed = any(not set(failing).isdisjoint(collectors_of(test)) for test in new)
    return (
        state,
        failing,
        Assessment(
            evidence=(f"these fail on the old source: {some(failing, 3)}",) if failing else (),
            notes=(_NO_GAIN,) if new and not is_needed else (),
        ),
    )


def check_change(outcomes: Outcomes, cascade: Cascade, reruns: Reruns) -> Iterator[Assessment]:
    """Yield what the setting `checks` and, under Django, the migrations say of the change."""
    sides = outcomes.sides
    errors, evidence = cascade.checks.run(sides.old, sides.new)
    findings = (sides.finding("checks", errors, reject=True),) if errors else ()
    yield Assessment(findings=findings, evidence=tuple(evidence))
    if outcomes.now.django:
        list_missing = partial(reruns.list_missing_migrations, outcomes.before)
        yield Assessment(findings=tuple(flag_missing(sides.old, sides.new, list_missing)))
