"""Tells apart what a change did to tests, by how they end as they were and as they are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..core.text import clip, some
from ..guard import doctests
from ..records import Finding, collectors_of, function_of
from ..runs.results import Result
from .sides import Sides, definition_of
from .state import Verified

TOUCHED, CHANGED = "touched-test", "changed-test"
_MOST_FINDINGS = 20
Results = Mapping[str, Result]


@dataclass(frozen=True)
class Endings:
    sides: Sides
    base: Verified
    as_written: Results  # The old tests on the new source.
    now: Results  # The new tests on the new source.

    def fails_now(self, nodeid: str) -> bool:
        """Itself, or because its file cannot be collected."""
        return any(status(n, self.now) == "failed" for n in collectors_of(nodeid))

    def silenced(self) -> list[str]:
        """Failing tests that still fail as they were written, and as they are now do not."""
        return [n for n in self.base.failures if self._still_fails(n) and not self._fails_as(n)]

    def _still_fails(self, nodeid: str) -> bool:
        if nodeid in self.as_written:
            return status(nodeid, self.as_written) == "failed" or self._is_altered_doctest(nodeid)
        # Its file may no longer import. Then only the same test, passing, shows a cure.
        is_hidden = any(status(n, self.as_written) == "failed" for n in collectors_of(nodeid))
        old, new = self.sides.versions_of(nodeid)
        return is_hidden and not (old == new and status(nodeid, self.now) == "passed")

    def _fails_as(self, nodeid: str) -> bool:
        """Under its own id or, where ids differ from run to run, as another case."""
        function = function_of(nodeid)
        cases = (n for n in self.now if n not in self.base.results and function_of(n) == function)
        is_gone = nodeid not in self.now and not self.sides.reaches(nodeid)
        return self.fails_now(nodeid) or (is_gone and any(map(self.fails_now, cases)))

    def _is_altered_doctest(self, nodeid: str) -> bool:
        """Examples stand in the source, so their old version cannot be run on the new."""
        path = nodeid.partition("::")[0]
        changes = (change for change in self.sides.to_source.changes if change.path == path)
        return any(doctests.are_tampered_with(change, one_fails=True) for change in changes)

    def adapted(self, harmed: Sequence[str]) -> list[str]:
        """Those of the tests that the source broke which were changed or removed with it."""

        def is_adapted(nodeid: str) -> bool:
            ends_alike = status(nodeid, self.now) == status(nodeid, self.as_written)
            is_the_same = ends_alike and len(set(self.sides.versions_of(nodeid))) == 1
            return self.sides.reaches(nodeid) and not self.fails_now(nodeid) and not is_the_same

        return list(filter(is_adapted, harmed))

    def newly_failing(self) -> list[str]:
        """New tests that fail, and changed ones that would pass as they were."""
        return [
            nodeid
            for nodeid, result in self.now.items()
            if result.status == "failed" and status(nodeid, self.as_written) != "failed"
            if nodeid in self.as_written or nodeid not in self.base.failures
        ]

    def dropped(self) -> list[str]:
        """Tests that would still pass, and no longer run."""
        passing = (n for n, result in self.as_written.items() if result.status == "passed")
        return [n for n in passing if status(n, self.now) != "passed" and not self.fails_now(n)]

    def findings(self, adapted: Sequence[str]) -> Iterator[Finding]:
        for nodeid in _one_a_function(self.silenced()):
            message = f"{nodeid} still fails as it was written, and {self._fate(nodeid)}."
            yield self._finding(TOUCHED, nodeid, message, reject=True)
        for nodeid in _one_a_function(adapted):
            message = f"{nodeid or 'The suite'} passed before, does not as it was written, and "
            old, new = (clip(code, 900) for code in self.sides.versions_of(nodeid))
            versions = f"\nBefore:\n{old}" + f"\nNow:\n{new}" * bool(new) if old != new else ""
            yield self._finding(CHANGED, nodeid, f"{message}{self._fate(nodeid)}.{versions}")
        for change in self.sides.to_source.changes:
            is_run = self.base.roles.runs_doctests_of(change.path)
            if is_run and doctests.are_tampered_with(change, one_fails=False):
                message = f"Doctest examples in {change.path} changed along with its code."
                yield Finding(CHANGED, change.path, change.first_line, message)

    def _fate(self, nodeid: str) -> str:
        now, (old, new) = status(nodeid, self.now), self.sides.versions_of(nodeid)
        if now and now != "passed":
            return f"is now {now}"
        if not now and "::" in nodeid:
            return "is now left out of the run" if old == new else "was removed, renamed or changed"
        own = nodeid.partition("::")[0]
        paths = [c.path for c in self.sides.to_tests.changes if self._may_affect(c.path, own)]
        return f"passes only with the change to {some(paths or [own], 3)}"

    def _may_affect(self, path: str, module: str) -> bool:
        return path == module or not self.sides.roles.is_test_module(path)

    def _finding(self, rule: str, nodeid: str, message: str, *, reject: bool = False) -> Finding:
        """At the first changed line in the test; else in its file, or in what else changed."""
        own, test = nodeid.partition("::")[0], definition_of(nodeid, self.sides.new)
        changes = [c for c in self.sides.to_tests.changes if self._may_affect(c.path, own)]
        change = min(changes or self.sides.patch.changes, key=lambda change: change.path != own)
        inside = range(test[1].start, test[1].end + 1) if test and change.path == own else ()
        line = min(change.added_lines.intersection(inside), default=change.first_line)
        return Finding(rule, change.path, line, message, reject)


def status(nodeid: str, results: Results) -> str:
    return results[nodeid].status if nodeid in results else ""


def _one_a_function(nodeids: Sequence[str]) -> list[str]:
    return list({function_of(n): n for n in reversed(nodeids)}.values())[::-1][:_MOST_FINDINGS]
