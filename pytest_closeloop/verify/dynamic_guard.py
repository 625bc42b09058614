"""This module makes the runs that the guard's dynamic rules need, and applies those rules.

The repaired tests run once more, watched and in reverse order, with some passing tests that reach
the change. Old and new code are then compared on invented inputs. If the patch adds state, some
repaired tests also run alone. A change that repairs no test is only compared, not judged.
"""

from collections.abc import Iterator

from ..core.ids import is_whole_file
from ..core.observations import Observations
from ..core.text import count, some
from ..guard import differences, inspection
from ..guard.rules import call_state
from ..records import Finding, function_of
from ..runs.child.containment import CAN_CONTAIN
from ..runs.protocol import Job, Sampled, Watching
from ..settings import Settings
from . import old_and_new
from .candidate import Candidate
from .regressions import ComparedRun

_STAGE = "guard: watching the tests"
_MOST_TESTS = 25
_MOST_ALONE = 3


def inspect(candidate: Candidate, compared: ComparedRun | None, settings: Settings) -> None:
    """Add the dynamic rules' flags and evidence to the candidate, or raise Refused."""
    case, state = candidate.case, candidate.state
    repaired = _repaired_tests(candidate, compared) if compared else []
    may_invent = not why_no_replay(settings)
    passing = old_and_new.choose_passing(candidate, repaired) if may_invent else []
    tests = tuple(reversed(repaired[:_MOST_TESTS]))
    if not tests and not passing:
        return
    watching = Watching(
        state.roles.test_files,
        {change.path: tuple(d.name for d in change.touched) for change in case.patch.edited},
        samples_calls=may_invent,
    )
    run = candidate.run(_STAGE, Job((*tests, *passing), order="tests", watching=watching))
    sampled = run.sampled or Sampled()
    read_before = {opened.path for opened in state.opened if not opened.by_test}
    opened = tuple(o for o in run.watched.opened if o.by_test or o.path not in read_before)
    compared_code = (
        old_and_new.compare(candidate, repaired, passing, sampled.calls) if may_invent else None
    )
    comparisons, blocked = compared_code or ((), [])
    is_a_sample = old_and_new.is_a_sample(candidate)
    seen = Observations(opened, run.watched.tampered, sampled.equalities, comparisons, is_a_sample)
    findings = inspection.run_dynamic_rules(case, seen, settings) if tests else []
    if call_state.RULE.name not in settings.disable_rules and state.needs_earlier.isdisjoint(tests):
        passed = run.failures.keys().isdisjoint(tests) and run.results.keys() >= set(tests)
        # Being watched can fail a test, so only a plain run counts against the patch.
        findings += _find_order_dependence(candidate, tests, reversed_passed=passed)
    candidate.weigh("dynamic guard", "guard", findings)
    candidate.evidence += _describe_comparison(seen, blocked, settings)
    candidate.evidence += (f"changed: {one}" for one in differences.pick_examples(case, seen))


def why_no_replay(settings: Settings) -> str:
    """Return why no code may be run on invented inputs, or nothing if it may."""
    if not settings.replay:
        return "the setting replay is off"
    return "" if CAN_CONTAIN else "this system cannot contain invented inputs"


def _repaired_tests(candidate: Candidate, compared: ComparedRun) -> list[str]:
    """Return the cured tests, and the passing ones that a cured collection error had hidden."""
    functions = set(map(function_of, candidate.proven))
    has_collector = any(is_whole_file(nodeid) for nodeid in functions)
    return [
        nodeid
        for nodeid in compared.run.tests_that("passed")
        if nodeid in candidate.proven or nodeid not in candidate.state.results
        if function_of(nodeid) in functions or has_collector
    ]


def _describe_comparison(
    seen: Observations, skipped: list[str], settings: Settings
) -> Iterator[str]:
    """Yield lines that say what was compared, what was not, and why."""
    if reason := why_no_replay(settings):
        yield f"nothing replayed: {reason}"
    inputs = sum(len(call.pairs) - 1 for call in seen.calls)
    variants = sum(len(test.pairs) - 1 for test in seen.tests)
    parts = [f"{count(variants, 'variant')} of the tests"] if variants else []
    parts += [count(inputs, "nearby input")] if inputs else []
    if parts:
        yield f"old and new code compared on {' and '.join(parts)}"
    if skipped:
        yield f"replay skipped where it would reach outside the process: {some(skipped)}"


def _find_order_dependence(
    candidate: Candidate, tests: tuple[str, ...], *, reversed_passed: bool
) -> list[Finding]:
    """Return a finding if state that the patch adds fails a test alone or in reverse order."""
    case, state = candidate.case, candidate.state
    # Only a test that ran and failed without the patch has an earlier result to compare with.
    tests = tuple(nodeid for nodeid in tests if nodeid in state.failures)
    if not tests or not call_state.adds_state(case):
        return []
    orders = [] if reversed_passed else [tests]
    for order in [*orders, *((test,) for test in tests[1:][-_MOST_ALONE:])]:
        pair = candidate.pair(_STAGE, Job(order, order="tests"))
        for nodeid in pair.patched.failures.keys() & state.failures.keys():
            usual, reordered = state.failures[nodeid], pair.unpatched.failures.get(nodeid)
            # If the order changes how it fails without the patch, it is the test that needs it.
            if reordered and (reordered.place, reordered.compared) == (usual.place, usual.compared):
                return [call_state.order_finding(case, nodeid)]
    return []
