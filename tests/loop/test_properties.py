"""For any replies and results: no cap is passed, and the kept state never gets worse."""

import random
from contextlib import suppress
from itertools import pairwise

import pytest

from pytest_closeloop.core.clock import Clock
from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.fixers.model.fixer import ModelServices
from pytest_closeloop.llm.budget import Budget, tokens_in
from pytest_closeloop.llm.models import Models
from pytest_closeloop.loop.attempts import Attempts
from pytest_closeloop.loop.controller import Controller
from pytest_closeloop.loop.lineup import Lineup
from pytest_closeloop.loop.regrouping import Regrouping
from pytest_closeloop.loop.state import LoopState
from pytest_closeloop.loop.surroundings import Surroundings
from pytest_closeloop.records import Failure, Halt, Reply, Verdict
from pytest_closeloop.runs.results import CallMap, Result, Run
from pytest_closeloop.sessions.memory import Memory
from pytest_closeloop.settings import Settings
from pytest_closeloop.verify.cascade import Judgement
from pytest_closeloop.verify.comparison import advanced, compare
from pytest_closeloop.verify.state import SuiteState
from support.harness import define
from support.memory import roles_of, tree_of

pytestmark = pytest.mark.no_replay

TESTS = [f"test_m.py::test_{n}" for n in range(6)]
TREE = tree_of({"m.py": "".join(f"def f{n}():\n    return 0\n" for n in range(6)), "test_m.py": ""})
CALLS = CallMap({test: (f"m.py::f{n}",) for n, test in enumerate(TESTS)})


def run_of(statuses, chance):
    failing = [test for test, status in statuses.items() if status == "failed"]
    failures = {test: Failure(test, "call", "E", str(chance.randrange(4))) for test in failing}
    return Run({test: Result(status) for test, status in statuses.items()}, failures)


class World:
    """A model that says anything, and tests that do anything."""

    def __init__(self, chance):
        self.chance = chance
        self.requests = 0

    def complete(self, request):
        self.requests += 1
        n, value = self.chance.randrange(6), self.chance.randrange(9)
        edit = define(f"m.py::f{n}", f"def f{n}():\n    return {value}")
        others = ["Hm.", f"READ m.py::f{n}", "GIVE UP: no", f"{edit}MORE", "UNDO", f"{edit}FIND f"]
        text = self.chance.choice([*[edit] * 12, *others])
        written = self.chance.randint(1, request.max_tokens)
        return Reply(text, self.chance.random() < 0.1, tokens_in(request.characters) - 1, written)

    def retrace(self, state, before):
        return state

    def frozen_in(self, patch, state):
        return []

    def judge(self, patch, state, targets, draft):
        statuses = {test: result.status for test, result in state.results.items()}
        for test in self.chance.sample(TESTS, self.chance.randrange(3)):
            statuses[test] = self.chance.choice(["passed", "passed", "failed", "skipped", None])
        run = run_of({test: status for test, status in statuses.items() if status}, self.chance)
        found = compare(state, run, TESTS)
        if found.fixed and not found.harmed:
            return Judgement(
                Verdict(fixed=tuple(found.fixed)),
                advanced(state, state.tree.after(patch), run, TESTS),
            )
        return Judgement(
            Verdict("tests", "No.", (), tuple(found.harmed), tuple(run.failures.values())), state
        )


@pytest.mark.parametrize("batch", range(4))
def test_caps_hold_and_the_state_only_improves(batch):
    improved = sum(session(random.Random(100 * batch + seed)) for seed in range(100))
    assert improved > 10


def session(chance):
    settings = Settings(
        max_iterations=chance.randint(1, 15),
        max_tokens=chance.choice([900, 5000, 400_000]),
        max_cost_usd=chance.choice([0.01, 0.1, 5]),
        max_reply_tokens=2000,
        input_price=2,
        output_price=10,
        no_progress_after=chance.randint(1, 5),
        candidates=chance.randint(1, 3),
        escalate_to=("b", "c")[: chance.randrange(3)],
        builtin="off",
    )
    world, ignore = World(chance), lambda *_: None
    first = run_of({test: chance.choice(["passed", "failed"]) for test in TESTS}, chance)
    models = Models(settings, None, lambda name: world, Clock(60), ignore)
    memory, redact, clock = Memory(), Redactor(), Clock(60)
    services = ModelServices(models, memory, lambda _: "", redact, settings, clock, ignore)
    attempts = Attempts(world, memory, redact, clock, ignore)
    regrouping = Regrouping(Lineup(world, services, False).fixers_for, memory, Surroundings(ignore))
    controller = Controller(regrouping, attempts, ignore)
    state = LoopState(
        SuiteState(TREE, roles_of(TREE), first.results, first.failures, CALLS), Budget(settings)
    )
    by_fixes = {0: state.verified}
    with suppress(Halt):
        for step in controller.steps(state):
            state = step
            by_fixes.setdefault(len(state.kept), state.verified)
    states = list(by_fixes.values())
    assert world.requests == state.budget.iterations <= settings.max_iterations
    assert state.budget.tokens <= settings.max_tokens
    assert (state.budget.cost_usd or 0) <= settings.max_cost_usd
    passing = [{t for t, result in s.results.items() if result.status == "passed"} for s in states]
    assert all(before < after for before, after in pairwise(passing))
    return len(states) > 1
