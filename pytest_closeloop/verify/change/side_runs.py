"""Runs the old and the new tests on the old and the new source, and no more of them than needed."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from ...core.ids import Address, file_of
from ...core.tree import Tree
from ...records import Failure
from ...runs.protocol import Gap, Job
from ...runs.results import Result, Run
from ..affected import affected_by
from ..reruns import Reruns
from ..state import SuiteState
from .sides import Sides

UNFINISHED = "Unfinished"  # This stands for the exception of a test that hung or crashed pytest.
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
        job = replace(job, checks_reach=True)
        run = self._reruns.run(
            stage,
            tree,
            job,
            self._timing,
            retries=retries,
            must_exit=lambda _: job.measures_coverage,
        )
        self.gaps += self._find_gaps(run)
        if job.tests is None and not job.without and not run.trouble:
            results = {**run.results, **self._timing.results}
            self._timing = replace(self._timing, results=results, is_partial=False)
        return run

    def run_new_tree_whole(self, *, retries: bool = True) -> Run:
        """Run the changed tree as the user's pytest would, with its coverage and exit status."""
        return self.run(
            "running the changed tree", self.sides.new, self._whole_job(True), retries=retries
        )

    def run_old_tree_whole(self, *, insists_on_paths: bool = False) -> Run:
        """Run the old tree likewise. A test that the arguments name may be absent, by default."""
        return self.run("running the old tree", self.sides.old, self._whole_job(insists_on_paths))

    def _whole_job(self, insists_on_paths: bool) -> Job:
        is_as_typed = insists_on_paths and not self._reruns.whole_suite
        return Job(scope="as typed" if is_as_typed else None, trace=True, measures_coverage=True)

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

        Only the changed modules run again, with those of `also` and of the failing tests. A new
        test can be what makes an old one fail, or pass.
        """
        sides, stage = self.sides, "old tests, new source"
        if sides.test_modules == ():
            return now
        whole = Job(trace=True)
        if sides.test_modules is None:
            return self.run_past_trouble(stage, sides.with_old_tests, whole)
        changed = tuple(f"{path}::" for path in sides.test_modules)
        users = (
            n for n, ran in now.calls.by_test.items() if any(t.startswith(changed) for t in ran)
        )
        files = {*sides.test_modules, *_files_of([*now.failures, *users, *also])}
        old_files = tuple(
            sorted(path for path in files if sides.old.changed.get(path, b"") is not None)
        )
        run = Run()
        if old_files:
            run = self.run_past_trouble(stage, sides.with_old_tests, Job(old_files, trace=True))
        if any(not _fails_alike(n, run, now) for n in run.failures):
            # Such a failure may only show that the test needs other modules to run before it.
            new_files = tuple(path for path in sorted(files) if path in sides.new)
            control = (
                self.run_past_trouble(stage, sides.new, Job(new_files)) if new_files else Run()
            )
            if not all(_fails_alike(n, control, now) for n in control.failures):
                return self.run_past_trouble(stage, sides.with_old_tests, whole)
        others = [nodeid for nodeid in now.results if file_of(nodeid) not in files]
        return merge_runs(_part_of(now, others), run)

    def run_old_tree(self, as_written: Run) -> Run:
        """Return how the old tests end on the old source.

        A test that passes on the new source and ran no changed code is taken to have passed.
        """
        sides, stage = self.sides, "old tests, old source"
        if not sides.taken_as_new:
            return as_written
        traced = replace(self._timing, results=as_written.results, calls=as_written.calls)
        is_all_readable = len(sides.to_source.changes) == len(sides.taken_as_new)
        affected = affected_by(sides.to_source, traced).tests if is_all_readable else None
        if affected is None or "" in as_written.failures:
            return self.run_past_trouble(stage, sides.old, Job())
        not_passing = [n for n, result in as_written.results.items() if result.status != "passed"]
        tests = (*affected, *not_passing, *_files_of(as_written.failures))
        run = self.run_past_trouble(
            stage, sides.old, Job(tuple(dict.fromkeys(tests)), lists_all=True)
        )
        if gone := tuple(
            n for n in run.listed if n not in as_written.results and n not in run.results
        ):
            run = merge_runs(run, self.run_past_trouble(stage, sides.old, Job(gone)))
        # A test that fails otherwise here may do so only for running without the others.
        if any(
            n in as_written.failures and not _fails_alike(n, run, as_written) for n in run.failures
        ):
            return self.run_past_trouble(stage, sides.old, Job())
        in_order = merge_runs(_part_of(as_written, run.listed), run)
        return replace(in_order, calls=as_written.calls)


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


def _files_of(nodeids: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(file_of(nodeid) for nodeid in nodeids))


def _fails_alike(nodeid: str, run: Run, other: Run) -> bool:
    """Say whether a test that fails in `run` fails in `other` at the same line and values."""
    one, two = run.failures[nodeid], other.failures.get(nodeid)
    return two is not None and (one.place, one.compared) == (two.place, two.compared)


def _definition_named_by(nodeid: str) -> str:
    test = Address.parse(nodeid)
    return f"{test.path}::{test.qualified_name}" if test.name else ""
