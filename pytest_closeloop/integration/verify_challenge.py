"""Has a model write challenge tests for a change, for `closeloop verify --challenge`."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from ..context.challenge_brief import brief_on_change
from ..core.assessment import Assessment, Cost
from ..core.challenge_module import ChallengeModule, choose_path
from ..core.clock import Clock
from ..core.ids import file_of
from ..core.redact import Redactor
from ..core.sensitive import in_variables
from ..events import Emit, Event, ModelChosen
from ..fixers.model.challenger import ON_A_CHANGE, Commission, Delivery, ask_for_tests
from ..fixers.model.fixer import ModelServices
from ..llm.budget import Budget
from ..llm.models import Models
from ..llm.sdk import Sdk
from ..loop.surroundings import surroundings_of
from ..patches import Patch
from ..records import Halt, Invocation
from ..runs import git
from ..runs.model_command import run_in_an_empty_folder
from ..sessions.memory import Memory
from ..settings import Settings
from ..verify.challenge import explain_unrun, flag_for, list_evidence, why_none_could_run
from ..verify.change.assess import Assessed
from ..verify.verifier import Verifier

_ALLOW_FLAG = "--allow "


def add_challenge(
    assessed: Assessed,
    invocation: Invocation,
    settings: Settings,
    verifier: Verifier,
    redact: Redactor,
    emit: Emit,
) -> Assessment:
    """Return the assessment with what challenge tests show. They can add a doubt or evidence."""
    found, sides, clock = assessed.found, assessed.sides, verifier.clock
    obstacles = (
        "It is refused anyway." if found.is_refused else "",
        "" if found.verdict else "There is no verdict.",
        "" if sides.to_source.changes else "It holds no source.",
        why_none_could_run(settings, _ALLOW_FLAG),
    )
    if obstacle := next(filter(None, obstacles), ""):
        return _unchallenged(found, obstacle)
    started, models = clock.elapsed, list[str]()

    def announce(event: Event) -> None:
        models.extend([event.model] if isinstance(event, ModelChosen) else ())
        emit(event)

    commission = _write_commission(assessed, invocation, verifier)
    delivery = _ask(commission, invocation, settings, clock, redact, announce)
    if delivery.is_interrupted:
        raise KeyboardInterrupt
    try:
        found = _run(delivery, assessed, verifier)
    except Halt as halt:
        found = _unchallenged(found, str(halt))
    spent, seconds = delivery.budget, round(clock.elapsed - started, 2)
    return replace(
        found, cost=Cost(tuple(models), spent.iterations, spent.tokens, spent.cost_usd, seconds)
    )


def _write_commission(assessed: Assessed, invocation: Invocation, verifier: Verifier) -> Commission:
    """Return the task. The tests are to stand beside those that run most of the changed code."""
    state, sides = assessed.state, assessed.sides
    roles, changed = state.roles.for_tree(sides.new), sides.to_source.targets
    weights = Counter(
        {file_of(nodeid): int(file_of(nodeid) in sides.paths) for nodeid in state.results}
    )
    for nodeid, ran in state.calls.by_test.items():
        weights[file_of(nodeid)] += len(changed.intersection(ran))
    beside = max(
        weights, key=lambda path: (roles.is_test_module(path), path in sides.new, weights[path])
    )
    empty = ChallengeModule(beside, choose_path(beside, sides.new, roles.is_test_module), "")
    evidence = surroundings_of(invocation.root, verifier, state).gather_evidence(state)
    messages = git.messages_since(invocation.root, sides.old.commit)
    patch = Patch(
        (*sides.to_source.changes, *(c for c in sides.patch.changes if c.path in sides.test_paths))
    )
    return Commission(
        ON_A_CHANGE, partial(brief_on_change, patch, messages, beside, evidence), evidence, empty
    )


def _ask(
    commission: Commission,
    invocation: Invocation,
    settings: Settings,
    clock: Clock,
    redact: Redactor,
    emit: Emit,
) -> Delivery:
    root, env = invocation.root, invocation.env
    with ExitStack() as stack:
        sdk = None
        if settings.uses_endpoint(env):
            sdk = stack.enter_context(closing(Sdk(settings, env, root)))
            redact.learn(in_variables([("KEY", sdk.key)]))
        run_command = partial(run_in_an_empty_folder, root, env, clock)
        models = Models(settings, sdk, lambda name: None, clock, emit, run_command)
        services = ModelServices(models, Memory(), lambda _: "", redact, settings, clock, emit)
        wanted = settings.challenge_model or settings.model
        return ask_for_tests(commission, wanted, services, Budget(settings))


def _run(delivery: Delivery, assessed: Assessed, verifier: Verifier) -> Assessment:
    """Run the delivered tests on the old and the new source, each with the new tests' fixtures."""
    found, state, sides = assessed.found, assessed.state, assessed.sides
    if delivery.module is None:
        return _unchallenged(found, delivery.obstacle)
    challenge = verifier.admit_challenge(delivery.module, state)
    tests = tuple(verifier.run_challenge(challenge, sides.with_old_source, state).tests.values())
    if all(test.after == "not run" for test in tests):
        found = _unchallenged(found, "None of the tests counts.")
    doubts = (flag_for(test, sides.to_source) for test in tests if test.after == "failed")
    return replace(
        found,
        challenge=tests,
        findings=(*doubts, *found.findings),
        evidence=(*found.evidence, *list_evidence(tests)),
        notes=(*found.notes, *explain_unrun(tests, _ALLOW_FLAG)),
    )


def _unchallenged(found: Assessment, reason: str) -> Assessment:
    return replace(found, notes=(*found.notes, f"The change was not challenged. {reason}"))
