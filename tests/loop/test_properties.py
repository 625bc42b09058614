"""Whatever a model replies, no cap is passed and no confirmed fix makes a test worse.

The controller, the cascade, the last run and the blame are the real ones. Only pytest is simulated:
`outcomes` says how each test ends on any tree, and knows nothing of the rules that are checked.
"""

import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from hypothesis import HealthCheck, settings, strategies
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from pytest_closeloop.core.clock import Clock
from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.fixers.model.fixer import ModelServices
from pytest_closeloop.llm.budget import Budget, tokens_in
from pytest_closeloop.llm.models import Models
from pytest_closeloop.loop.attempts import Attempts
from pytest_closeloop.loop.controller import Controller
from pytest_closeloop.loop.lineup import Lineup
from pytest_closeloop.loop.regrouping import Regrouping
from pytest_closeloop.loop.result import result_of
from pytest_closeloop.loop.state import LoopState
from pytest_closeloop.loop.surroundings import Surroundings
from pytest_closeloop.records import Failure, Halt, Invocation, Reply
from pytest_closeloop.runs.protocol import Ended
from pytest_closeloop.runs.results import CallMap, Result, Run
from pytest_closeloop.sessions.memory import Memory
from pytest_closeloop.settings import OPTIONAL_RULES, Settings
from pytest_closeloop.verify.verifier import Verifier
from support.harness import define
from support.memory import tree_of

MODULES = range(4)
# The one function of each module adds a number, which decides how its three tests end.
WRONG, ALSO_WRONG, RIGHT, BREAKS_NEAR, SKIPS_NEAR, BREAKS_FAR = range(6)
CODE = "def f{}(x):\n    return x + {}\n"
TREE = tree_of(
    {f"m{n}.py": CODE.format(n, WRONG) for n in MODULES} | {f"test_m{n}.py": "" for n in MODULES}
)
# No call map shows that a "far" test depends on its module, so only a whole run finds its failure.
CALLS = {
    f"test_m{n}.py::test_{kind}": () if kind == "far" else (f"m{n}.py::f{n}",)
    for n in MODULES
    for kind in ("own", "near", "far")
}


def outcomes(tree):
    found = {}
    for n in MODULES:
        value = int(re.findall(r"\+ (\d)", tree.source(f"m{n}.py").text)[0])
        near = {BREAKS_NEAR: "failed", SKIPS_NEAR: "skipped"}.get(value, "passed")
        found[f"test_m{n}.py::test_own"] = "passed" if value >= RIGHT else "failed"
        found[f"test_m{n}.py::test_near"] = near
        found[f"test_m{n}.py::test_far"] = "failed" if value == BREAKS_FAR else "passed"
    return found


def passing(tree):
    return {test for test, status in outcomes(tree).items() if status == "passed"}


class SimulatedPytest:
    """This stands in for the workspace, its scratch copy and its runner."""

    tree, uncopied, env, supervisor, hash_seeds = TREE, (), {}, None, ("0", "1", "2")

    def __init__(self):
        self.scratch, self.servers, self.clock, self.held = self, self, Clock(600), TREE

    def runner(self):
        return self

    def hold(self, tree):
        self.held = tree

    def start_ahead(self, *seeds):
        pass

    keep_only = start_ahead

    def new_hash_seed(self):
        return "1"

    def run(self, job, *_):
        ran = {t: s for t, s in outcomes(self.held).items() if job.tests is None or t in job.tests}
        return Run(
            {test: Result(status) for test, status in ran.items()},
            {t: Failure(t, "call", "E", t) for t, status in ran.items() if status == "failed"},
            listed=tuple(CALLS),
            calls=CallMap({test: CALLS[test] for test in ran if job.trace}),
            ended=Ended(False),
            exit_status=int("failed" in ran.values()),
        )


EDITS = strategies.builds(
    lambda n, value: define(f"m{n}.py::f{n}", CODE.format(n, value)),
    strategies.sampled_from(MODULES),
    strategies.sampled_from(
        [RIGHT, BREAKS_FAR, RIGHT, BREAKS_FAR, ALSO_WRONG, BREAKS_NEAR, SKIPS_NEAR]
    ),
)
OTHER_REPLIES = strategies.sampled_from(["Hm.", "READ m0.py::f0", "GIVE UP: no", "UNDO"])
ENDINGS = strategies.sampled_from(["", "", "", "MORE", "FIND f"])
SETTINGS = strategies.builds(
    Settings,
    max_iterations=strategies.sampled_from([15, 15, 6, 1]),
    max_tokens=strategies.sampled_from([400_000, 400_000, 5000]),
    max_cost_usd=strategies.sampled_from([5, 5, 0.03]),
    max_reply_tokens=strategies.just(2000),
    input_price=strategies.just(2),
    output_price=strategies.just(10),
    no_progress_after=strategies.sampled_from([3, 1, 5]),
    candidates=strategies.sampled_from([1, 1, 2]),
    escalate_to=strategies.sampled_from([(), ("b",)]),
    builtin=strategies.just("off"),
    replay=strategies.just(False),
    disable_rules=strategies.just(OPTIONAL_RULES),
)
SEEN = Counter()  # This counts what the examples reached, so that none of it goes untested.


class Session(RuleBasedStateMachine):
    @initialize(chosen=SETTINGS, is_after_lf=strategies.booleans())
    def start(self, chosen, is_after_lf):
        pytest, memory, redact, ignore = SimulatedPytest(), Memory(), Redactor(), lambda *_: None
        verifier = Verifier(Invocation(Path("/p"), Path("/p")), chosen, workspace=pytest)
        failing = tuple(sorted(CALLS.keys() - passing(TREE))) if is_after_lf else None
        first = pytest.run(SimpleNamespace(tests=failing, trace=True))
        base = verifier.reproduce(first, is_whole=not is_after_lf)
        models = Models(chosen, None, lambda name: self, pytest.clock, ignore)
        services = ModelServices(models, memory, lambda _: "", redact, chosen, pytest.clock, ignore)
        regrouping = Regrouping(
            Lineup(verifier, services, False).fixers_for, memory, Surroundings(ignore)
        )
        attempts = Attempts(verifier, memory, redact, pytest.clock, ignore)
        self.controller = Controller(
            regrouping.regroup(LoopState(base, Budget(chosen))), regrouping, attempts
        )
        self.settings, self.requests, self.won = chosen, 0, passing(TREE)

    @property
    def state(self):
        return self.controller.state

    def complete(self, request):
        self.requests += 1
        self.replies = self.replies[1:] + self.replies[:1]
        return Reply(
            self.replies[-1], False, tokens_in(request.characters) - 1, request.max_tokens // 2
        )

    @rule(edits=strategies.lists(EDITS, min_size=1, max_size=2), ending=ENDINGS)
    def model_edits(self, edits, ending):
        self.model_says([edit + ending for edit in edits])

    @rule(replies=strategies.lists(OTHER_REPLIES | EDITS, min_size=1, max_size=2))
    def model_says(self, replies):
        self.replies, asked = replies, self.requests
        try:  # The search for a saved fix takes turns too, without asking the model.
            while self.controller.work_on_next_group() and self.requests == asked:
                pass
        except Halt:
            SEEN["cap"] += 1
            self.controller.state = self.state.keep_leader()

    @precondition(lambda self: self.state.fixes_that_are("provisional"))
    @rule(really=strategies.booleans())
    def last_run(self, really=True):
        """The fixes before the first harmful one stay, that one goes, and later ones come back."""
        if not really:
            return
        fixes = self.state.fixes_that_are("provisional")
        # A test that one fix breaks and a later one mends is not lost.
        lost = passing(fixes[0].before.tree) - passing(fixes[-1].after.tree)
        is_harmful = [not lost <= passing(fix.after.tree) for fix in fixes]
        self.controller.make_last_run()
        kept = [fix.patch.data for fix in self.state.kept]
        if not lost:
            SEEN["confirmed"] += 1
            assert all(fix.patch.data in kept for fix in fixes)
            assert not self.state.fixes_that_are("provisional")
            return
        first = is_harmful.index(True)
        SEEN["blamed the first" if first == 0 else "blamed a later one"] += 1
        SEEN["brought one back"] += any(fix.patch.data in kept for fix in fixes[first + 1 :])
        assert all(fix.patch.data in kept for fix in fixes[:first])
        assert fixes[first].patch.data not in kept

    @invariant()
    def caps_hold(self):
        budget = self.state.budget
        assert self.requests == budget.iterations <= self.settings.max_iterations
        assert budget.tokens <= self.settings.max_tokens
        assert (budget.cost_usd or 0) <= self.settings.max_cost_usd

    @invariant()
    def base_is_the_kept_fixes_and_the_confirmed_ones_only_gain(self):
        tree, statuses = TREE, [fix.status for fix in self.state.kept]
        confirmed = TREE
        assert statuses == sorted(statuses) and not self.state.fixes_that_are("leading")
        for fix in self.state.kept:
            assert all(tree.read(change.path) == change.before for change in fix.patch.changes)
            tree = tree.after(fix.patch)
            confirmed = tree if fix.status == "confirmed" else confirmed
        assert not tree.since(self.state.base.tree).changes
        assert not self.state.base.tree.since(tree).changes
        assert self.won <= passing(confirmed)
        self.won = passing(confirmed)

    @invariant()
    def saved_result_is_true_or_flagged(self):
        result = result_of(self.state, Halt("cancelled", ""), "pytest")
        now = passing(self.state.base.tree)
        assert set(result.fixed) <= now
        assert result.flags or CALLS.keys() - now == set(result.remaining)

    def teardown(self):
        """A session that ends at a cap still settles every fix."""
        while hasattr(self, "controller") and self.state.fixes_that_are("provisional"):
            self.last_run()
            self.base_is_the_kept_fixes_and_the_confirmed_ones_only_gain()
            self.saved_result_is_true_or_flagged()


def play_harmful_fix_between_two_right_ones():
    """Random sessions seldom get this far, and Hypothesis draws others after any source edit."""
    session = Session()
    session.start(Settings(builtin="off", replay=False, disable_rules=OPTIONAL_RULES), False)
    for n, value in enumerate([RIGHT, BREAKS_FAR, RIGHT]):
        session.model_says([define(f"m{n}.py::f{n}", CODE.format(n, value))])
    session.teardown()


def test_any_session_keeps_its_invariants():
    play_harmful_fix_between_two_right_ones()
    limits = settings(
        max_examples=120,
        stateful_step_count=12,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Session, settings=limits)
    wanted = ["cap", "confirmed", "blamed the first", "blamed a later one", "brought one back"]
    assert [event for event in wanted if not SEEN[event]] == []
