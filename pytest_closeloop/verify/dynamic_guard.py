"""The runs that the guard's dynamic rules need: watched and replayed, reversed, and alone."""

from collections.abc import Iterator

from ..core.observations import Observations
from ..core.text import some
from ..guard import inspection
from ..guard.rules import call_state
from ..patches import Patch
from ..records import Finding, function_of
from ..runs.child.containment import CAN_CONTAIN
from ..runs.protocol import Job, Replay, Variant, Watching
from ..runs.results import Run
from ..settings import Settings
from .candidate import Candidate
from .regressions import ComparedRun
from .reruns import Reruns

_STAGE = "guard: replaying the repaired tests"
_MOST_TESTS = 25
_MOST_ALONE = 3


def inspect(
    candidate: Candidate, compared: ComparedRun, reruns: Reruns, settings: Settings
) -> None:
    """Adds flags and evidence to the candidate, or raises Refused."""
    case, state = candidate.case, candidate.state
    tests = tuple(reversed(_repaired(candidate, compared)[:_MOST_TESTS]))
    if not tests:
        return
    watching = Watching(
        state.roles.test_files,
        {change.path: tuple(d.name for d in change.touched) for change in case.patch.changes},
        _old_code(case.patch) if settings.replay and CAN_CONTAIN else (),
    )
    run = reruns.run(_STAGE, candidate.tree, Job(tests, order="tests", watching=watching), state)
    replay = run.replay or Replay()
    read_before = {opened.path for opened in state.opened if not opened.by_test}
    opened = tuple(o for o in run.watched.opened if o.by_test or o.path not in read_before)
    seen = Observations(opened, run.watched.tampered, replay.calls, replay.equalities)
    findings = inspection.after_passing(case, seen, settings)
    if call_state.RULE.name not in settings.disable_rules and state.needs_earlier.isdisjoint(tests):
        # Being watched can fail a test, so only a plain run counts against the patch.
        findings += _order_dependence(candidate, tests, reruns, reversed_passed=_passed(run))
    candidate.weigh("dynamic guard", "guard", findings)
    candidate.evidence += _evidence(replay, settings)


def _repaired(candidate: Candidate, compared: ComparedRun) -> list[str]:
    """The cured tests, and the passing ones that a cured collection error had hidden."""
    functions = set(map(function_of, candidate.proven))
    has_collector = any("::" not in nodeid for nodeid in functions)
    return [
        nodeid
        for nodeid, result in compared.run.results.items()
        if result.status == "passed"
        if nodeid in candidate.proven or nodeid not in candidate.state.results
        if function_of(nodeid) in functions or has_collector
    ]


def _evidence(replay: Replay, settings: Settings) -> Iterator[str]:
    if not settings.replay:
        yield "nothing replayed: the setting replay is off"
    elif not CAN_CONTAIN:
        yield "nothing replayed: this system cannot contain invented inputs"
    if inputs := sum(len(call.trials) - 1 for call in replay.calls):
        yield f"old and new code replayed on {inputs} nearby inputs"
    if replay.skipped:
        yield f"replay skipped where it would reach outside the process: {some(replay.skipped)}"


def _order_dependence(
    candidate: Candidate, tests: tuple[str, ...], reruns: Reruns, *, reversed_passed: bool
) -> list[Finding]:
    """Do the tests, which are in reverse, pass in that order and each alone?"""
    adds_state = call_state.adds_state(candidate.case)
    orders = [] if reversed_passed else [tests]
    if adds_state:
        orders += [(test,) for test in tests[1:][-_MOST_ALONE:]]
    jobs = (Job(order, order="tests") for order in orders)
    if all(_passed(reruns.run(_STAGE, candidate.tree, job, candidate.state)) for job in jobs):
        return []
    # If the patch adds no state, it is the tests themselves that need their order.
    message = (
        call_state.ORDER_MESSAGE if adds_state else "The tests pass only in their usual order."
    )
    change = candidate.case.patch.changes[0]
    return [Finding(call_state.RULE.name, change.path, change.first_line, message, adds_state)]


def _passed(run: Run) -> bool:
    """Trouble during the replay, which follows the tests, is not theirs."""
    return (not run.trouble or run.replay is not None) and not run.failures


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
