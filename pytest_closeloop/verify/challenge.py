"""Runs challenge tests on the old and the new code, and reads what their results show.

The tests are a model's, so any of them may be wrong. They can add a doubt or evidence, and never
refuse a patch. `admit` decides which of them may run, and `Challenge.tests` says how each ended.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.challenge_module import ChallengeModule
from ..core.ids import Address
from ..core.redact import PLACEHOLDER
from ..core.text import clip, count, some
from ..core.tree import Tree
from ..guard import hazards
from ..guard.case import Case
from ..guard.inspection import run_static_rules
from ..patches import Patch
from ..records import ChallengeTest, Ending, Failure, Finding
from ..runs.child.containment import CAN_CONTAIN_IMPORTS
from ..runs.protocol import BLOCKED, UNFINISHED, Challenging, Job
from ..runs.results import Run
from ..settings import SERVICES, Settings
from .reruns import Reruns
from .state import SuiteState

RULE = "challenge"
_OUTSIDE = "It reaches a database, the network, a process or a file outside the copy."
_LOST = "Lost"  # This stands for the exception of a test that has no result.
_UNSTEADY = "It ends differently from run to run."
# A C extension reports so that the kernel refused it a write. Python's own writes are stopped.
_WRITE_REFUSED = re.compile(r"Errno (1|13)\]|os error 13|: Permission denied")
_STAGES_A_REFUSAL = re.compile(r"PermissionError|Permission denied|EACCES|EPERM")
# pytest and pytest-django say so that a test lacks a mark.
_LACKS_A_MARK = re.compile(r"not natively supported|Database access not allowed")


@dataclass(frozen=True)
class Challenge:
    """A Challenge is a module of challenge tests, with its runs. Keys are the tests' names."""

    module: ChallengeModule
    withheld: Mapping[str, str]  # These tests do not run, for these reasons.
    is_contained: bool = True
    old: Run = field(default_factory=Run)
    new: Run = field(default_factory=Run)
    unsteady: frozenset[str] = frozenset()  # These failed on the new code, and then did not.
    objections: Mapping[str, str] = field(default_factory=dict)
    changed_patch: frozenset[str] = frozenset()
    # The guard doubts that the patch passes these honestly, so they count as failing.
    fitted: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def tests(self) -> dict[str, ChallengeTest]:
        """Return how each test ended. Those that the patch broke come first."""
        found = {name: self._describe(name) for name in self.module.tests}
        order = sorted(
            found, key=lambda n: (found[n].after != "failed", found[n].before != "passed")
        )
        return {name: found[name] for name in order}

    def that_end(self, ending: Ending) -> list[str]:
        """Return the names of the tests that end so with the patch."""
        return [name for name, test in self.tests.items() if test.after == ending]

    def is_open(self, name: str) -> bool:
        """Say whether the fixer has yet to answer a failing test."""
        return name not in self.objections and name not in self.fitted

    def failure_of(self, name: str, run: Run) -> Failure | None:
        """Return a test's failure in a run. Of its cases, one that passed before is preferred."""
        cases = self._cases_of(name, run)
        if not cases:  # Its module was not imported, or the run did not get that far.
            lost = Failure(self.module.path, "collect", _LOST, run.trouble)
            return run.failures.get(self.module.path, lost)
        failures = (run.failures[nodeid] for nodeid in cases if nodeid in run.failures)
        return min(failures, key=lambda failure: failure.nodeid in self.old.failures, default=None)

    def calls_of(self, name: str) -> set[str]:
        """Return the definitions that a test ran with the patch."""
        by_test = self.new.calls.by_test
        return {target for n in self._cases_of(name, self.new) for target in by_test.get(n, ())}

    def _cases_of(self, name: str, run: Run) -> list[str]:
        own = ((nodeid, Address.parse(nodeid)) for nodeid in run.results)
        return [
            n for n, test in own if (test.path, test.qualified_name) == (self.module.path, name)
        ]

    def _describe(self, name: str) -> ChallengeTest:
        before, after = (self.failure_of(name, run) for run in (self.old, self.new))
        test = ChallengeTest(
            self.module.tests[name].short_name, "not run", "not run", self.module.code_of(name)
        )
        if reason := self.withheld.get(name) or self._why_it_tells_nothing(name, before, after):
            return replace(test, detail=reason)
        was: Ending = "passed"
        if before and not (after and self._passed(after.nodeid, self.old)):
            was = "not run" if self._was_blocked(name, before) else "failed"
        elif not any(self._passed(nodeid, self.old) for nodeid in self._cases_of(name, self.old)):
            was = "not run"  # It was skipped.
        if after is None and name in self.fitted:
            detail = (
                f"It counts as failing, since the patch seems fitted to it. {self.fitted[name]}"
            )
            return replace(test, before=was, after="failed", detail=detail)
        if after is None:
            return replace(
                test, before=was, after="passed", changed_patch=name in self.changed_patch
            )
        detail, objection = clip(after.headline, 300), self.objections.get(name, "")
        return replace(test, before=was, after="failed", detail=detail, objection=objection)

    def _why_it_tells_nothing(
        self, name: str, before: Failure | None, after: Failure | None
    ) -> str:
        if after is None:
            has_passed = any(self._passed(n, self.new) for n in self._cases_of(name, self.new))
            return "" if has_passed else "It is skipped."
        if after.exception == _LOST:
            return f"pytest did not get to it. {after.message}".strip()
        if self._was_blocked(name, after):
            return _OUTSIDE
        was_useless = before and (self._is_broken(before) or self._was_blocked(name, before))
        if was_useless and self._is_broken(after):
            return f"It is broken, with or without the patch: {clip(after.headline, 200)}"
        return _UNSTEADY if name in self.unsteady else ""

    @staticmethod
    def _passed(nodeid: str, run: Run) -> bool:
        return nodeid in run.results and run.results[nodeid].status == "passed"

    def _is_broken(self, failure: Failure) -> bool:
        """Say whether a test did not load or end, or used a name or parameter that is absent."""
        is_own = bool(failure.frames) and failure.frames[-1].path == self.module.path
        lacks_a_name = failure.missing_name and "NoneType" not in failure.message
        is_misuse = lacks_a_name or failure.signature or "ImportError" in failure.lineage
        return (
            failure.phase == "collect"
            or failure.exception in (UNFINISHED, "FixtureLookupError")
            or bool((is_own and is_misuse) or _LACKS_A_MARK.search(failure.message))
        )

    def _was_blocked(self, name: str, failure: Failure) -> bool:
        """Say whether containment stopped a test. A refusal that the test stages is its own."""
        if self.is_contained and _WRITE_REFUSED.search(failure.message):
            return not _STAGES_A_REFUSAL.search(self.module.with_only([name]).text)
        return failure.exception == BLOCKED


def why_none_could_run(settings: Settings, allow_flag: str) -> str:
    """Return why no challenge test could run on this system, or nothing. Ask this before paying."""
    if CAN_CONTAIN_IMPORTS or SERVICES in settings.allow:
        return ""
    return (
        f"This system cannot contain challenge tests. To run them anyway, add {allow_flag}services."
    )


def admit(
    module: ChallengeModule, state: SuiteState, settings: Settings, approve: Callable[[Patch], bool]
) -> Challenge:
    """Return a challenge that has not run yet. It withholds the tests that may not run."""
    withheld = {
        name: "It holds a redacted secret."
        for name in module.tests
        if PLACEHOLDER.search(module.code_of(name))
    }
    while rest := [name for name in module.tests if name not in withheld]:
        part = module.with_only(rest)
        case = Case(part.as_patch(), (), state.tree, state.roles)
        if hazard := next(hazards.check(case, settings.allow), None):
            # A hazard outside the tests, as in a fixture, is one for all of them.
            inside = [n for n, test in part.tests.items() if test.start <= hazard.line <= test.end]
            withheld |= dict.fromkeys(
                inside or rest, hazard.message.replace("The edit newly", "It")
            )
        elif PLACEHOLDER.search(part.text):
            withheld |= dict.fromkeys(rest, "Its module holds a redacted secret.")
        elif not approve(case.patch):
            withheld |= dict.fromkeys(rest, "It was not approved to run.")
        else:
            break
    return Challenge(module, withheld, SERVICES not in settings.allow)


def run_on(
    challenge: Challenge, old: Tree, new: Tree, state: SuiteState, reruns: Reruns
) -> Challenge:
    """Return the challenge with its results on these trees. The old one runs only once."""
    module = challenge.module
    if not (admitted := [name for name in module.tests if name not in challenge.withheld]):
        return challenge
    text = module.with_only(admitted).text
    job = Job((module.beside,), order="tests", trace=True)
    job = replace(job, challenging=Challenging(module.path, text, challenge.is_contained))

    def run(tree: Tree) -> Run:
        return reruns.run("running the challenge tests", tree, job, state, retries=False)

    before = challenge.old if challenge.old.results else run(old)
    challenge = replace(challenge, old=before, new=run(new), unsteady=frozenset())
    if failing := challenge.that_end("failed"):  # One failure may be chance.
        again = run(new)
        unsteady = (name for name in failing if challenge.failure_of(name, again) is None)
        challenge = replace(challenge, unsteady=frozenset(unsteady).difference(challenge.fitted))
    return challenge


def find_fitting(
    challenge: Challenge, name: str, patch: Patch, state: SuiteState, tree: Tree, settings: Settings
) -> list[Finding]:
    """Return the guard's findings on a patch of `tree` that exist only because of one failing test.

    The rules take that test's values as they would take those of a test of the user's.
    """
    tree = tree.after(challenge.module.as_patch())

    def inspect(failure: Failure) -> list[Finding]:
        case = Case(patch, (failure,), tree, state.roles.for_tree(tree))
        return run_static_rules(case, settings)

    blank = Failure("", "call", "", "")
    anyway = inspect(blank)
    return [
        f for f in inspect(challenge.failure_of(name, challenge.new) or blank) if f not in anyway
    ]


def flag_for(test: ChallengeTest, patch: Patch) -> Finding:
    """Return the doubt that a failing test raises. It stands at the patch's first line."""
    history = {
        "passed": "passed before the patch, and fails with it",
        "failed": "fails with the patch, as it did before",
        "not run": "fails with the patch, and could not run without it",
    }[test.before]
    lines = [f"The challenge test {test.name} {history}.", clip(test.source, 1500), test.detail]
    lines += [f"The fixer objects: {test.objection}"] if test.objection else []
    return Finding(RULE, patch.changes[0].path, patch.changes[0].first_line, "\n".join(lines))


def list_evidence(tests: Sequence[ChallengeTest]) -> list[str]:
    """Return a line on the tests that pass, if any does."""
    passing = [test for test in tests if test.after == "passed"]
    counted, needed = (
        sum(t.after != "not run" for t in tests),
        sum(t.before == "failed" for t in passing),
    )
    line = (
        f"challenge tests: {len(passing)} of {counted} passed, {needed} of them only with the patch"
    )
    return [line] if passing else []


def explain_unrun(tests: Sequence[ChallengeTest], allow_flag: str) -> Iterator[str]:
    """Yield a note for each reason why tests were not run. `allow_flag` ends before its value."""
    by_reason: dict[str, list[str]] = {}
    for test in (test for test in tests if test.after == "not run"):
        by_reason.setdefault(test.detail, []).append(test.name)
    for reason, names in by_reason.items():
        subject = f"{count(len(names), 'challenge test')} did not count ({some(names, 3)})."
        advice = f" If your tests' services are disposable, add {allow_flag}services."
        yield f"{subject} {reason}{advice * (reason == _OUTSIDE)}"
