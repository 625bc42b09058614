"""Judges someone else's change. Tests may have changed too, so each half is also run alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.assessment import Assessment
from ..core.text import count, some
from ..core.tree import Tree
from ..records import Finding, collectors_of
from ..runs.protocol import Job
from ..runs.results import Run
from . import baseline, reproduce
from .affected import affected_by
from .cascade import Cascade
from .comparison import advanced, compare
from .reruns import Reruns
from .sides import Sides
from .state import Verified
from .touched_tests import Endings, status

_RERUNS = 2  # Of a test that seems broken.
_NO_GAIN = "No new test fails on the old source, so none shows that the change was needed."


@dataclass
class Assessor:
    cascade: Cascade
    reruns: Reruns
    notes: list[str] = field(default_factory=list)

    def assess(self, sides: Sides, unknown: Verified) -> tuple[Assessment, Verified]:
        """`unknown` is the old tree with no results. Also returns the new tree's state."""
        written, base = self._old_tests(sides, unknown)
        if (told := replace(sides, roles=base.roles)).to_tests != sides.to_tests:
            return self.assess(told, replace(unknown, roles=base.roles))  # More files are tests.
        now = self._new_tests(sides, written, base)
        if now.trouble:
            change = sides.patch.changes[0]
            finding = Finding("trouble", change.path, change.first_line, now.trouble, reject=True)
            return Assessment(findings=(finding,), remaining=tuple(base.failures)), base
        endings = Endings(sides, base, written.results, now.results)
        found = compare(base, written, base.results)
        adapted = endings.adapted(found.harmed)
        suspected = [*(n for n in found.harmed if n not in adapted), *endings.newly_failing()]
        broken = self._really_broken(list(dict.fromkeys(suspected)), sides, base, now)
        silenced = set(endings.silenced())
        cured = [n for n in found.fixed if n not in silenced and not endings.fails_now(n)]
        findings = [*endings.findings(adapted)]
        fixed, evidence = self._guard(sides, endings, cured, findings, is_refused=bool(broken))
        failures = {**written.failures, **now.failures}
        remaining = [
            nodeid
            for nodeid in dict.fromkeys([*base.failures, *now.failures])
            if nodeid in silenced or (endings.fails_now(nodeid) and nodeid not in suspected)
        ]
        if dropped := endings.dropped():
            self.notes.append(f"These would still pass, and no longer run: {some(dropped, 3)}.")
        passing = (nodeid for nodeid, result in now.results.items() if result.status == "passed")
        if passed := sum(nodeid not in silenced for nodeid in passing):
            evidence.insert(0, f"{count(passed, 'test')} passed{'' if broken else ', none broke'}")
        behind = [failures.get(n) or base.failures.get(n) for n in (*broken, *sorted(silenced))]
        assessment = Assessment(
            tuple(fixed),
            tuple(broken),
            tuple(remaining),
            tuple(findings),
            tuple(dict.fromkeys(evidence)),
            tuple(self.notes),
            failures=tuple(filter(None, behind)),
        )
        return assessment, replace(advanced(base, sides.new, now, base.results), calls=base.calls)

    def _old_tests(self, sides: Sides, unknown: Verified) -> tuple[Run, Verified]:
        """Their run on the new source, and how they end on the old as far as that matters."""
        tree = sides.with_old_tests
        run = self.reruns.run("old tests, new source", tree, Job(trace=True), unknown)
        if not sides.to_source.changes and not run.trouble:
            base = baseline.with_run(unknown, run)
        else:
            traced = replace(unknown, results=run.results, calls=run.calls)
            affected = affected_by(sides.to_source, traced).tests
            if affected is None:
                base = baseline.in_full(unknown, self.reruns)
            else:
                base = baseline.completed(unknown, tree, run, self.reruns, affected)
        base = base.with_calls(run.calls)
        return run, reproduce.reproduced(base, self.reruns)

    def _new_tests(self, sides: Sides, written: Run, base: Verified) -> Run:
        """The whole suite as it is now. Tests that the change does not reach have run already."""
        modules = None if written.trouble else sides.test_modules
        if modules == () or not sides.to_tests.changes:
            return written
        present = modules and tuple(path for path in modules if path in sides.new)
        run = (
            Run()
            if present == ()
            else self.reruns.run(
                "new tests", sides.new, Job(present), replace(base, is_partial=True)
            )
        )
        if modules is None:
            return run
        results = {n: result for n, result in written.results.items() if not sides.reaches(n)}
        failures = {n: failure for n, failure in written.failures.items() if n in results}
        return replace(
            run, results=results | dict(run.results), failures=failures | dict(run.failures)
        )

    def _really_broken(
        self, suspected: list[str], sides: Sides, base: Verified, now: Run
    ) -> list[str]:
        """Less those that fail only at times, or just as well without the change."""
        failing = tuple(nodeid for nodeid in suspected if nodeid in now.failures)
        passing = self._pass_again(failing, sides.new, base)
        if passing:  # Alone. They may fail only after others.
            whole = self.reruns.run("all tests again", sides.new, Job(), base)
            passing = {nodeid for nodeid in passing if status(nodeid, whole.results) == "passed"}
        if passing:
            self.notes.append(f"Flaky, so not held against the change: {some(sorted(passing), 3)}.")
        return [nodeid for nodeid in suspected if nodeid not in passing]

    def _pass_again(self, tests: tuple[str, ...], tree: Tree, base: Verified) -> set[str]:
        passing: set[str] = set()
        for _ in range(_RERUNS):
            if left := tuple(nodeid for nodeid in tests if nodeid not in passing):
                run = self.reruns.run(
                    "trying those tests again", tree, Job(left), base, is_timed=False
                )
                passing.update(n for n in left if status(n, run.results) == "passed")
        return passing

    def _guard(
        self,
        sides: Sides,
        endings: Endings,
        cured: Sequence[str],
        findings: list[Finding],
        *,
        is_refused: bool,
    ) -> tuple[list[str], list[str]]:
        """Adds to the findings. Returns the tests that are shown to be cured, and evidence."""
        base, patch = endings.base, sides.to_source
        runs_more = not is_refused and not any(finding.reject for finding in findings)
        fixed, evidence = list[str](), list[str]()
        cases = [(base, list(cured)), self._new_tests_on_old_source(sides, endings)]
        for state, tests in (
            [case for case in cases if case[1]] or cases[:1] if patch.changes else ()
        ):
            verdict = self.cascade.doubts(patch, state, tests, may_run=runs_more)
            findings += (finding for finding in verdict.findings if finding not in findings)
            fixed += verdict.fixed if state is base else ()
            if state is not base:
                evidence.append(f"these fail on the old source: {some(tests, 3)}")
            evidence += verdict.evidence
        errors, checked = self.cascade.checks.run(sides.old, sides.patch)
        if errors:
            change = sides.patch.changes[0]
            findings.append(Finding("checks", change.path, change.first_line, errors, reject=True))
        return list(dict.fromkeys(fixed)), [*evidence, *checked]

    def _new_tests_on_old_source(
        self, sides: Sides, endings: Endings
    ) -> tuple[Verified, list[str]]:
        """That state, and the new or changed tests that fail there: the change repairs them."""
        base = endings.base
        passing = [n for n, r in endings.now.items() if r.status == "passed" and sides.reaches(n)]
        new = [nodeid for nodeid in passing if nodeid not in endings.as_written]
        changed = [n for n in passing if status(n, endings.as_written) == "failed"]
        tests = tuple(dict.fromkeys([*new, *changed])) if sides.to_tests.changes else ()
        if not tests or not sides.to_source.changes:
            return base, []
        tree = sides.with_old_source
        run = self.reruns.run("new tests, old source", tree, Job(tests), base, is_timed=False)
        state = replace(advanced(base, tree, run, base.results), roles=base.roles.on(tree))
        failing = [n for n in run.failures if any(n in collectors_of(test) for test in tests)]
        if new and not any(n in collectors_of(test) for n in failing for test in new):
            self.notes.append(_NO_GAIN)
        return state, failing
