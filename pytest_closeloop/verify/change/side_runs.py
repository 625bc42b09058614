"""Runs the old and the new tests on the old and the new source, and no more of them than needed."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from itertools import filterfalse

from ...core.ids import Address, file_of
from ...core.tree import Tree
from ...records import Failure
from ...runs.child.lines import IS_CHEAP
from ...runs.protocol import UNFINISHED, Gap, Job
from ...runs.results import Result, Run
from ..affected import affected_by
from ..comparison import is_among
from ..reruns import Reruns
from ..state import SuiteState
from ..untested import lines_to_watch
from .sides import Sides

_MOST_RESTARTS = 3


class SideRuns:
    """SideRuns makes the runs of one assessment, and gathers the gaps that they show."""

    def __init__(
        self,
        reruns: Reruns,
        sides: Sides,
        unknown: SuiteState,
        find_gaps: Callable[[Run], list[Gap]],
    ) -> None:
        """Prepare the runs. `find_gaps` looks at each, and may raise to end the assessment."""
        self.sides = sides  # It is replaced if the runs show that the change was split wrongly.
        self.unknown = unknown  # This is the old tree with no results.
        self.gaps: list[Gap] = []
        self._reruns = reruns
        self._timing = unknown  # Its durations set the time limits.
        self._find_gaps = find_gaps

    def run(self, stage: str, tree: Tree, job: Job, *, retries: bool = True) -> Run:
        """Run a job. Only a run like the user's own is given time for pytest to exit."""
        job, is_whole = replace(job, checks_reach=True), job.measures_coverage
        run = self._reruns.run(
            stage, tree, job, self._timing, retries=retries, must_exit=lambda _: is_whole
        )
        self.gaps += self._find_gaps(run)
        if job.tests is None and not job.without and not run.trouble:
            results = {**run.results, **self._timing.results}
            self._timing = replace(self._timing, results=results, is_partial=False)
        return run

    def run_new_tree_whole(self, *, retries: bool = True, trace: bool = True) -> Run:
        """Run the changed tree as the user's pytest would, with its coverage and exit status."""
        lines = lines_to_watch(self.sides.to_source) if trace and IS_CHEAP else {}
        job = replace(self._whole_job(insists_on_paths=True), trace=trace, lines=lines)
        return self.run("running the changed tree", self.sides.new, job, retries=retries)

    def run_old_tree_whole(self, *, insists_on_paths: bool = False) -> Run:
        """Run the old tree likewise. A test that the arguments name may be absent, by default."""
        return self.run("running the old tree", self.sides.old, self._whole_job(insists_on_paths))

    def _whole_job(self, insists_on_paths: bool) -> Job:
        is_as_typed = insists_on_paths and not self._reruns.whole_suite
        return Job(scope="as typed" if is_as_typed else None, measures_coverage=True)

    def run_past_trouble(self, stage: str, tree: Tree, job: Job, *, retries: bool = True) -> Run:
        """Run a job to its end. A test that hangs or takes pytest down counts as failed.

        If pytest does not start, the failure is that of the whole suite, whose node id is empty.
        """
        total = run = self.run(stage, tree, job, retries=retries)
        for restarts in range(_MOST_RESTARTS + 1):
            if not run.trouble:
                break
            nodeid = run.unfinished if restarts < _MOST_RESTARTS else ""
            failure = Failure(nodeid, "call" if nodeid else "collect", UNFINISHED, run.trouble)
            failure = replace(failure, test=_definition_named_by(nodeid))
            total = merge_runs(total, Run({nodeid: Result("failed")}, {nodeid: failure}))
            if not nodeid:
                break
            run = self.run(stage, tree, replace(job, without=tuple(total.results)), retries=retries)
            total = merge_runs(total, run)
        return total

    def run_old_tests(self, now: Run, also: Iterable[str] = ()) -> Run:
        """Return how the old tests end on the new source.

        Only the changed modules run again, with those that ran their code and those of the tests
        in `also`. The other results are taken from `now`.
        """
        sides = self.sides
        run_on = partial(self.run_past_trouble, "old tests, new source")
        if sides.test_modules == ():
            return now
        if sides.test_modules is None:
            return run_on(sides.with_old_tests, Job(trace=True))
        changed = tuple(f"{path}::" for path in sides.test_modules)
        users = (
            n for n, ran in now.calls.by_test.items() if any(t.startswith(changed) for t in ran)
        )
        # If only tests changed, this is the old tree too, so this run has to excuse the failures.
        to_excuse = () if sides.taken_as_new else _list_up_to(now.failures, now)
        files = {*sides.test_modules, *map(file_of, (*users, *also, *to_excuse))}
        old_files = tuple(filterfalse(sides.old.lacks, sorted(files)))
        new_files = tuple(filterfalse(sides.new.lacks, sorted(files)))
        run = run_on(sides.with_old_tests, Job(old_files, trace=True)) if old_files else Run()
        # A test may fail here only because it needs other modules to run before it. The new tests
        # then fail without those modules too, and only a whole run can tell.
        is_surprising = new_files and _fails_otherwise(run, now)
        if is_surprising and _fails_otherwise(run_on(sides.new, Job(new_files)), now):
            return run_on(sides.with_old_tests, Job(trace=True))
        return merge_runs(_part_of(now, [n for n in now.results if file_of(n) not in files]), run)

    def run_old_tree(self, now: Run, as_written: Run) -> Run:
        """Return how the old tests end on the old source.

        A test that passes on the new source and ran no changed code is taken to have passed. It
        runs only if it comes before a failing one, which may need what it leaves behind.
        """
        sides = self.sides
        run_job = partial(self.run_past_trouble, "old tests, old source", sides.old)
        if not sides.taken_as_new:
            return as_written
        traced = replace(self._timing, results=as_written.results, calls=as_written.calls)
        is_all_readable = len(sides.to_source.changes) == len(sides.taken_as_new)
        affected = affected_by(sides.to_source, traced).tests if is_all_readable else None
        if affected is None or "" in as_written.failures:
            return run_job(Job())
        not_passing = as_written.tests_that("failed", "skipped", "xfailed", "xpassed")
        # The new order of the tests is known. Those that only the old side has may stand anywhere.
        only_old = (nodeid for nodeid in as_written.results if nodeid not in now.results)
        earlier = (*_list_up_to(as_written.failures, now), *only_old) if as_written.failures else ()
        run = run_job(Job(tuple({*affected, *not_passing, *earlier}), lists_all=True))
        known = as_written.results.keys() | run.results.keys()
        if gone := tuple(nodeid for nodeid in run.listed if nodeid not in known):
            run = merge_runs(run, run_job(Job(gone)))
        return replace(merge_runs(_part_of(as_written, run.listed), run), calls=as_written.calls)


def does_not_start(side: Run | SuiteState) -> bool:
    """Say whether `run_past_trouble` found that pytest runs no test at all on this side."""
    return "" in side.failures and side.failures[""].exception == UNFINISHED


def merge_runs(first: Run, second: Run) -> Run:
    """Return the results of two runs together. Where both have a test, the second counts."""
    failures = {n: failure for n, failure in first.failures.items() if n not in second.results}
    return Run(
        {**first.results, **second.results},
        {**failures, **second.failures},
        first.collected | second.collected,
        first.listed or second.listed,
        first.calls.merged_with(second.calls),
    )


def _part_of(run: Run, nodeids: Collection[str]) -> Run:
    results = {nodeid: run.results[nodeid] for nodeid in nodeids if nodeid in run.results}
    failures = {nodeid: failure for nodeid, failure in run.failures.items() if nodeid in results}
    return Run(results, failures, run.collected, calls=run.calls)


def _list_up_to(failing: Collection[str], whole: Run) -> list[str]:
    """Return the failing tests, and all that a whole run has before the end of their modules."""
    files, order = set(map(file_of, failing)), list(whole.results)
    last = max((place for place, n in enumerate(order) if file_of(n) in files), default=-1)
    return [*order[: last + 1], *failing]


def _fails_otherwise(run: Run, other: Run) -> bool:
    """Say whether a test fails in `run` but not, with the same line and values, in `other`."""
    return not all(is_among(failure, other.failures) for failure in run.failures.values())


def _definition_named_by(nodeid: str) -> str:
    test = Address.parse(nodeid)
    return f"{test.path}::{test.qualified_name}" if test.name else ""
