"""The dynamic guard's runs: the repaired tests watched and replayed, reversed, and alone."""

from collections.abc import Iterator
from dataclasses import replace

from ..core.observations import Observations, Opened
from ..core.serialization import revive
from ..core.text import some
from ..guard import inspection
from ..guard.case import Case
from ..guard.rules import call_state
from ..patches import Patch
from ..records import Finding, Run
from ..runs.child.containment import CAN_CONTAIN
from ..runs.protocol import Job, Variant
from ..settings import Settings
from .reproduce import test_files
from .reruns import Reruns
from .state import State

_STAGE = "guard: replaying the repaired tests"
_MOST_TESTS = 25
_MOST_ALONE = 3


def probe(
    case: Case,
    repaired: tuple[str, ...],
    state: State,
    reruns: Reruns,
    settings: Settings,
    opened_before: tuple[Opened, ...],
) -> tuple[list[Finding], list[str]]:
    """The findings, and lines of evidence. `repaired` are tests that pass with the patch."""
    tree = state.tree.after(case.patch)
    tests = tuple(reversed(repaired[:_MOST_TESTS]))
    job = Job(
        tests,
        order="tests",
        watch=True,
        test_files=test_files(state.tree, case.roles),
        changed={c.path: tuple(d.name for d in c.touched) for c in case.patch.changes},
        replay=_old_code(case.patch) if settings.replay and CAN_CONTAIN else (),
    )
    run = reruns.run(_STAGE, tree, job, state)
    seen = revive(Observations, dict(run.notes))
    habits = {opened.path for opened in opened_before if not opened.by_test}
    seen = replace(seen, opened=tuple(o for o in seen.opened if o.by_test or o.path not in habits))
    findings = inspection.after_passing(case, seen, settings)
    if call_state.RULE not in settings.disable_rules and state.needs_earlier.isdisjoint(tests):
        # Being watched can fail a test, so only a plain run counts against the patch.
        findings += _order_dependence(case, tests, state, reruns, reversed_passed=_passed(run))
    return findings, list(_evidence(seen, settings))


def _evidence(seen: Observations, settings: Settings) -> Iterator[str]:
    if not settings.replay:
        yield "nothing replayed: the setting replay is off"
    elif not CAN_CONTAIN:
        yield "nothing replayed: this system cannot contain invented inputs"
    if inputs := sum(len(call.trials) - 1 for call in seen.replayed):
        yield f"old and new code replayed on {inputs} nearby inputs"
    if seen.not_replayed:
        yield f"replay skipped where it would reach outside the process: {some(seen.not_replayed)}"


def _order_dependence(
    case: Case, tests: tuple[str, ...], state: State, reruns: Reruns, *, reversed_passed: bool
) -> list[Finding]:
    """Do the tests, which are in reverse, pass in that order and each alone?"""
    tree, adds_state = state.tree.after(case.patch), call_state.adds_state(case)
    orders = [] if reversed_passed else [tests]
    if adds_state:
        orders += [(test,) for test in tests[1:][-_MOST_ALONE:]]
    if all(_passed(reruns.run(_STAGE, tree, Job(order, order="tests"), state)) for order in orders):
        return []
    # If the patch adds no state, it is the tests themselves that need their order.
    message = (
        call_state.ORDER_MESSAGE if adds_state else "The tests pass only in their usual order."
    )
    change = case.patch.changes[0]
    return [Finding(call_state.RULE, change.path, change.first_line, message, reject=adds_state)]


def _passed(run: Run) -> bool:
    ended = not run.trouble or "replaying" in run.notes
    return ended and not run.failures


def _old_code(patch: Patch) -> tuple[Variant, ...]:
    variants = []
    for change in (c for c in patch.changes if c.old.tree and c.new.tree):
        changed = {definition.name for definition in change.touched}
        names = {
            d.name
            for d in change.old.definitions
            if not d.nested and (d.name in changed or not change.new.named(d.name))
        }
        variants.append(Variant(change.path, change.old.text, tuple(sorted(names))))
    return tuple(variants)
