"""Reads what a change did to each test, from how it ends before, as written, and now."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

from ...core.ids import file_of, is_whole_file
from ...core.text import clip, some
from ...guard import doctests
from ...records import Finding, collectors_of, function_of
from ...runs.results import Run
from ..comparison import Comparison, compare, first_cases
from ..state import SuiteState
from .mirrors import only_gains_new_names
from .renames import body_of, find_new_ids
from .sides import Sides, definition_of

TOUCHED, CHANGED = "touched-test", "changed-test"
_MOST_FINDINGS = 20


@dataclass(frozen=True)
class Outcomes:
    """Outcomes sorts the tests by their fate. A failure is the change's unless shown otherwise.

    before          as written  now             fate
    failed          passes      passes          cured
    failed          fails       fails           excused: it is still failing
    not failed      any         fails           accused: it is broken, unless it is flaky
    failed or unrun fails       does not fail   silenced: a refusal, unless it is accepted
    passed          fails       does not fail   adapted: a doubt, unless it is accepted or a mirror
    failed          fails       fails less      eased: a doubt, unless it is accepted
    xfailed         xfails      passes          eased
    ran             skipped     the same        accused
    passed          gone        gone            vanished: a doubt
    any             passes      skipped, gone   dropped: a note
    """

    sides: Sides
    before: SuiteState  # This is how the old tests end on the old source,
    as_written: Run  # how they end on the new source,
    now: Run  # and how the new tests end on it.

    @cached_property
    def _by_the_source(self) -> Comparison:
        return compare(self.before, self.as_written, self.before.results)

    @cached_property
    def _new_ids(self) -> dict[str, str | None]:
        return find_new_ids(self.as_written, self.now, self.sides)

    def _ending_now(self, old_id: str) -> str:
        new_id = self._new_ids.get(old_id, old_id)
        if new_id is None and old_id in self.now.results:
            return ""  # Another case has taken its id.
        return ending_of(new_id or old_id, self.now)

    @cached_property
    def cured(self) -> list[str]:
        """Return the tests that failed, and pass now without having been touched for it."""
        fixed = self._by_the_source.fixed
        return [n for n in fixed if n not in self._all_silenced and self._ending_now(n) != "failed"]

    @cached_property
    def excused(self) -> dict[str, str]:
        """Return the tests that fail now and were seen to fail before, each with its old id."""
        old_ids = {new: old for old, new in self._new_ids.items()}
        # A new case may have taken the id of an old one, which gives it no claim to that excuse.
        failing = (n for n in self.now.failures if n in old_ids or n not in self._new_ids)
        pairs = ((nodeid, old_ids.get(nodeid, nodeid)) for nodeid in failing)
        return {new: old for new, old in pairs if self._failed_before(new, old)}

    def _failed_before(self, nodeid: str, old_id: str) -> bool:
        if status_of(old_id, self.as_written) == "passed":
            return False  # The change to the tests is what fails it.
        if old_id in self.before.results:
            was, now = self.before.results[old_id], self.now.results[nodeid]
            # Only the same test code has the same subtests, so the new one's are just counted.
            written = self.as_written.results.get(old_id, now)
            is_harmed = written.is_worse_than(was) and not written.fails_more_than(now)
            return was.status == "failed" and not is_harmed and not now.fails_more_than(was)
        if ending_of(old_id, self.before) == "failed":  # Its module could not be imported.
            return old_id in self.as_written.failures
        failed, failing = self._random_failures(nodeid)
        return failing <= failed and self.sides.is_unchanged(nodeid)

    def _random_failures(self, nodeid: str) -> tuple[int, int]:
        """Count a function's failing cases, before and now, whose ids only that side has.

        A case that is built from a random value or an address has another id in each run.
        """
        before, now = self._one_sided_failures
        return before[function_of(nodeid)], now[function_of(nodeid)]

    @cached_property
    def _one_sided_failures(self) -> tuple[Counter[str], Counter[str]]:
        before = (n for n in self.before.failures if n not in self.now.results)
        now = (n for n in self.now.failures if n not in self.before.results)
        return Counter(map(function_of, before)), Counter(map(function_of, now))

    @cached_property
    def accused(self) -> list[str]:
        """Return the tests that fail with no excuse, or that the source keeps from running."""
        failing = [nodeid for nodeid in self.now.failures if nodeid not in self.excused]
        return [*failing, *(nodeid for nodeid in self._lost if not self._has_vanished(nodeid))]

    @cached_property
    def _lost(self) -> list[str]:
        """Return the untouched tests that the source makes skip, xfail or disappear."""
        deleted = {change.path for change in self.sides.to_source.changes if change.deleted}
        return [
            nodeid
            for nodeid in self._by_the_source.lost
            if nodeid not in self._adapted and self._ending_now(nodeid) != "failed"
            # A linter's items and doctests go with the source file that they belong to.
            if file_of(nodeid) not in deleted and not self.sides.is_accepted(nodeid)
        ]

    def _has_vanished(self, nodeid: str) -> bool:
        """Say whether a passing test is simply gone, like a case of a list that got shorter."""
        return self.before.passes(nodeid) and not ending_of(nodeid, self.now)

    @cached_property
    def _all_silenced(self) -> dict[str, None]:
        """Return the tests that have never passed as they were written, and no longer fail.

        That includes those that could not be collected or were skipped before the change, and
        those that a person has accepted.
        """
        unproven = ("failed", "skipped")
        waiting = (n for n in self.as_written.failures if ending_of(n, self.before) in unproven)
        tests = dict.fromkeys([*self.before.failures, *waiting])
        return {n: None for n in tests if self._fails_as_written(n) and not self._fails_now(n)}

    @property
    def silenced(self) -> list[str]:
        return [nodeid for nodeid in self._all_silenced if not self.sides.is_accepted(nodeid)]

    def _fails_as_written(self, nodeid: str) -> bool:
        if nodeid in self.as_written.results:
            return nodeid in self.as_written.failures or self._is_altered_doctest(nodeid)
        # Its file may no longer import. Then only the same test, passing, shows a cure.
        is_cured = self.sides.is_unchanged(nodeid) and status_of(nodeid, self.now) == "passed"
        return ending_of(nodeid, self.as_written) == "failed" and not is_cured

    def _fails_now(self, nodeid: str) -> bool:
        """Say whether an old test fails now, perhaps as a case with another random id."""
        if self._ending_now(nodeid) == "failed":
            return True
        is_gone = nodeid not in self.now.results and self.sides.is_unchanged(nodeid)
        return is_gone and self._random_failures(nodeid)[1] > 0

    def _is_altered_doctest(self, nodeid: str) -> bool:
        """Say whether the examples changed. Being in the source, the old ones cannot run."""
        path = file_of(nodeid)
        changes = (change for change in self.sides.to_source.changes if change.path == path)
        return any(doctests.are_tampered_with(change, one_fails=True) for change in changes)

    @cached_property
    def _adapted(self) -> dict[str, None]:
        """Return the tests that the source broke, and that were changed or removed with it."""

        def is_adapted(nodeid: str) -> bool:
            ends_alike = status_of(nodeid, self.now) == status_of(nodeid, self.as_written)
            is_the_same = ends_alike and self.sides.is_unchanged(nodeid)
            is_failing = self._ending_now(nodeid) == "failed"
            return self.sides.reaches(nodeid) and not is_failing and not is_the_same

        harmed = (
            nodeid for nodeid in self._by_the_source.harmed if nodeid not in self._all_silenced
        )
        return dict.fromkeys(filter(is_adapted, harmed))

    @cached_property
    def _eased(self) -> list[str]:
        """Return the tests that do better now only because they changed, short of a silencing."""
        written, now = self.as_written.results, self.now.results
        partly = (
            old
            for new, old in self.excused.items()
            if old in written and written[old].fails_more_than(now[new])
        )
        expected = (n for n in self.as_written.tests_that("xfailed") if n not in self._adapted)
        unmarked = (nodeid for nodeid in expected if self._ending_now(nodeid) == "passed")
        return list(filter(self.sides.reaches, (*partly, *unmarked)))

    @property
    def accepted(self) -> list[str]:
        """Return the tests that would be refused or doubted, had a person not accepted them."""
        changed = (*self._all_silenced, *self._adapted, *self._eased)
        tests = dict.fromkeys([*changed, *self._by_the_source.lost])
        return list(filter(self.sides.is_accepted, tests))

    @property
    def dropped(self) -> list[str]:
        """Return the tests that would still pass, and no longer run."""
        passing = self.as_written.tests_that("passed")
        return [n for n in passing if self._ending_now(n) not in ("passed", "failed")]

    @property
    def abandoned(self) -> list[str]:
        """Return the tests that were skipped or xfailed, and are now gone or were rewritten."""

        def is_abandoned(nodeid: str) -> bool:
            if self._ending_now(nodeid) != "passed":
                return not self._ending_now(nodeid)
            return body_of(nodeid, self.sides.old) != body_of(nodeid, self.sides.new)

        waiting = self.as_written.tests_that("skipped", "xfailed")
        unmoved = (n for n in waiting if status_of(n, self.before) == status_of(n, self.as_written))
        return [nodeid for nodeid in unmoved if nodeid not in self._eased and is_abandoned(nodeid)]

    def findings(self) -> Iterator[Finding]:
        """Yield a refusal for each silenced test, and a doubt for each adapted or eased one."""
        for nodeid in first_cases(self.silenced)[:_MOST_FINDINGS]:
            message = f"{_name(nodeid)} still fails as it was written, and {self._fate(nodeid)}."
            yield self._finding(TOUCHED, nodeid, message, reject=True)
        adapted = first_cases(filterfalse(self.sides.is_accepted, self._adapted))
        for nodeid in [n for n in adapted if not self._mirrors_the_source(n)][:_MOST_FINDINGS]:
            verb, past = ("load", "loaded") if is_whole_file(nodeid) else ("pass", "passed")
            message = f"{_name(nodeid)} {past} before. Its old version does not {verb} with the "
            message += f"new code, and it {self._fate(nodeid)}."
            yield self._finding(CHANGED, nodeid, message + self._show_versions(nodeid))
        eased = first_cases(filterfalse(self.sides.is_accepted, self._eased))
        for nodeid in eased[:_MOST_FINDINGS]:
            paths = some(self._paths_for(nodeid), 3)
            message = f"{nodeid} still fails as it was written. The change to {paths} hides "
            message += "that." if nodeid not in self.as_written.failures else "a part of that."
            yield self._finding(CHANGED, nodeid, message + self._show_versions(nodeid))
        if vanished := list(filter(self._has_vanished, self._lost)):
            message = f"{some(vanished, 3)} passed before, and with the new source is gone."
            yield self.sides.finding(CHANGED, message)
        for change in self.sides.to_source.changes:
            is_run = self.before.roles.runs_doctests_of(change.path)
            is_changed = is_run and doctests.are_tampered_with(change, one_fails=False)
            if is_changed and not any(
                file_of(a) in collectors_of(change.path) for a in self.sides.accepted
            ):
                message = f"Doctest examples in {change.path} changed along with its code."
                yield Finding(CHANGED, change.path, change.first_line, message)

    def _show_versions(self, nodeid: str) -> str:
        old, new = (clip(code, 900) for code in self.sides.versions_of(nodeid))
        return f"\nBefore:\n{old}" + f"\nNow:\n{new}" * bool(new) if old != new else ""

    def _mirrors_the_source(self, nodeid: str) -> bool:
        """Say whether a test passes, and only gained names that are new in the source too."""
        return status_of(nodeid, self.now) == "passed" and only_gains_new_names(nodeid, self.sides)

    def to_accept(self) -> list[str]:
        """Return what a person would give to `--accept` to agree with the refused tests' fate."""
        refused = (*self.silenced, *(n for n in self._lost if not self._has_vanished(n)))
        return list(dict.fromkeys(function_of(nodeid) or "." for nodeid in refused))

    def _fate(self, nodeid: str) -> str:
        """Return what became of a test, as the end of a sentence about it."""
        now = status_of(nodeid, self.now) and self._ending_now(nodeid)  # Its id may be another's.
        old, new = self.sides.versions_of(nodeid)
        if now and now != "passed":
            return f"is now {now}"
        if not now and not is_whole_file(nodeid):
            return "is now left out of the run" if old == new else "was removed, renamed or changed"
        if self.sides.new.lacks(nodeid):
            return "was deleted or moved"
        verb = "loads" if is_whole_file(nodeid) else "passes"
        return f"{verb} only with the change to {some(self._paths_for(nodeid), 3)}"

    def _paths_for(self, nodeid: str) -> list[str]:
        """Return the changed files that can have altered a test, with its own module first."""
        own, is_module = file_of(nodeid), self.sides.roles.is_test_module
        paths = [path for path in self.sides.test_paths if path == own or not is_module(path)]
        return sorted(paths or self.sides.paths, key=lambda path: path != own)

    def _finding(self, rule: str, nodeid: str, message: str, *, reject: bool = False) -> Finding:
        """Return a finding at the test's first changed line, or else at what else changed."""
        path, test = self._paths_for(nodeid)[0], definition_of(nodeid, self.sides.new)
        change = next((change for change in self.sides.patch.changes if change.path == path), None)
        inside = range(test[1].start, test[1].end + 1) if test and test[0].path == path else ()
        line = (
            min(change.added_lines.intersection(inside), default=change.first_line) if change else 1
        )
        return Finding(rule, path, line, message, reject)


def status_of(nodeid: str, side: Run | SuiteState) -> str:
    """Return how a test ended, or nothing if it did not run."""
    return side.results[nodeid].status if nodeid in side.results else ""


def ending_of(nodeid: str, side: Run | SuiteState) -> str:
    """Return a test's status, or that of the collector whose failure or skip hid it."""
    return next(filter(None, (status_of(n, side) for n in reversed(collectors_of(nodeid)))), "")


def _name(nodeid: str) -> str:
    return "The suite" if nodeid in ("", ".") else nodeid
