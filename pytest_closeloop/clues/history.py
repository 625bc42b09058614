"""Finds the first commit at which the failing tests failed, by running old commits in the copy.

An old commit brings its own fixtures, migrations and database addresses. So it runs contained,
unless the setting `allow` has "services".
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ..core.diagnosis import Clue
from ..core.ids import Address, file_of
from ..core.text import count
from ..core.tree import Tree
from ..records import Failure, Halt
from ..runs.child.containment import BLOCKED_STATUS, CAN_CONTAIN_IMPORTS
from ..runs.protocol import Job
from ..runs.results import Run
from ..settings import SERVICES
from ..verify.comparison import spread
from . import commits
from .bisection import Boundary, GaveUp, Standing, find_boundary
from .scene import Scene

_STAGE = "looking for the first bad commit"
_MOST_TESTS = 50
_MOST_STEPPED_OVER = 3  # With more unknown commits at the boundary, none of them is blamed.
_MOST_BLOCKED = 2  # The search stops once so many commits have reached outside their process.
_NEEDS_SERVICES = (
    "old commits {}. If your test database and services are disposable, "
    "allow that with --closeloop-allow=services"
)
_SHALLOW = "The clone is shallow. To find the first bad commit, fetch more of the history."
_ADVICE = (
    "The commit may hold the fault. If its change was deliberate, do not undo it: the test is then "
    "what is out of date, so GIVE UP and add the edit that you would make to the test."
)


def find_bad_commits(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield a clue for each commit at which failures began, or on why none is known."""
    unsteady = {*scene.state.aside, *scene.state.needs_earlier, *scene.state.seed_bound}
    by_id = {f.nodeid: f for f in failures if f.nodeid not in unsteady}
    sample = [by_id[nodeid] for nodeid in spread(list(by_id), _MOST_TESTS)]
    if not sample or not scene.settings.bisect_seconds:
        return
    if not (line := commits.list_commits(scene.root, "HEAD")):
        return
    search, found = _Search(sample, scene), dict[str, Clue]()
    for failure in sample:
        if clue := search.explain(failure, line):
            earlier = found.setdefault(clue.text, clue)
            found[clue.text] = replace(earlier, tests=(*earlier.tests, failure.nodeid))
    yield from found.values()


class _Search:
    """A search runs all the tests at each commit that it tries, so they can share the runs."""

    def __init__(self, failures: Sequence[Failure], scene: Scene) -> None:
        self._tests = tuple(failure.nodeid for failure in failures)
        self._scene = scene
        self._has_time_for = scene.start_search()
        self._trees: dict[str, Tree] = {}
        self._runs: dict[tuple[str, int], Run] = {}
        self._files: dict[tuple[str, str], bytes | None] = {}
        self._clues: dict[tuple[str, str], Clue] = {}
        state = scene.state
        # These are the definitions that the tests ran, and the files that they read or stood in.
        self._used = {
            *(target for nodeid in self._tests for target in state.calls.by_test.get(nodeid, ())),
            *(frame.path for failure in failures for frame in failure.frames),
            *(opened.path for opened in state.opened),
            *map(file_of, self._tests),
        }
        self._likely: dict[str, set[int]] = {}

    @cached_property
    def _is_shallow(self) -> bool:
        return commits.ask(self._scene.root, "rev-parse", "--is-shallow-repository") == "true"

    def explain(self, failure: Failure, line: list[str]) -> Clue | None:
        """Return what the commits in `line` show of a failure. The clue names no test yet."""
        if len(line) == 1:
            return Clue((), _SHALLOW) if self._is_shallow and self._has(failure, line[0]) else None
        work = self._scene.evidence.work
        if work.changed or work.new or work.deleted or work.renamed:
            try:
                at_head = self._standing(failure, line[0])
            except GaveUp as reason:
                is_suspect = not set(work.changed).isdisjoint(map(file_of, self._used))
                return None if is_suspect else Clue((), f"No commit was tried: {reason}.")
            if at_head == "good":
                return Clue((), "The cause is in your uncommitted work: the last commit passes.")
            if at_head != "bad":
                return None
        return self._describe(failure, line, self._bisect(failure, line))

    def _bisect(self, failure: Failure, line: list[str]) -> Boundary:
        if line[0] not in self._likely:
            files = {path for path in map(file_of, self._used) if path in self._scene.state.tree}
            self._likely[line[0]] = commits.positions_that_touch(self._scene.root, line, files)
        likely = self._likely[line[0]]
        return find_boundary(len(line), likely, lambda n: self._standing(failure, line[n]))

    def _describe(self, failure: Failure, line: list[str], found: Boundary) -> Clue | None:
        bad, good = line[found.bad], line[found.older or 0]
        between = line[found.bad + 1 : found.older]
        if found.has_passed and not found.why_incomplete and len(between) <= _MOST_STEPPED_OVER:
            if not self._holds_again(failure, bad, good):
                return Clue((), "No commit is to blame: at the same one, it both passes and fails.")
            return self._search_branch(failure, bad, good) or self._blame(bad, good, between)
        if found.has_passed:
            reason = found.why_incomplete or "they cannot run"
            span = f"{count(len(between) + 1, 'commit')}, {good[:9]}..{bad[:9]}"
            return Clue((), f"The first bad commit is one of {span}. The search gave up: {reason}.")
        if found.why_incomplete:
            return Clue((), f"The search for the first bad commit gave up: {found.why_incomplete}.")
        if found.older is None and self._is_shallow:
            return Clue((), _SHALLOW)
        unless = "the test never passed"
        if found.older is not None:
            unless += ", or had another name before"
        elif len(line) >= commits.MOST_COMMITS:
            unless += ", or a still older commit broke it"
        text = (
            f"The failure is also there {count(found.bad, 'commit')} back, at {bad[:9]}, and no "
            f"commit was found without it. Unless {unless}, something outside the repository has "
            "changed, such as an installed package."
        )
        return Clue((), text) if found.bad else None

    def _holds_again(self, failure: Failure, bad: str, good: str) -> bool:
        """Say whether more runs agree with a boundary, as far as there is time for them.

        A flaky test can pass at any commit, and the newest commit has only run uncontained so far.
        """
        with suppress(GaveUp):
            repeats = (self._standing(failure, good, repeat) for repeat in (1, 2))
            return self._standing(failure, bad) != "good" and "bad" not in repeats
        return True

    def _search_branch(self, failure: Failure, merge: str, good: str) -> Clue | None:
        """Return the first bad commit on the merged branch, if the bad commit is a merge."""
        root = self._scene.root
        if not (branch := commits.list_commits(root, f"{merge}^2", f"^{good}")):
            return None
        line = [*branch, *commits.ask(root, "rev-parse", f"{branch[-1]}^").split()]
        try:
            is_bad = self._standing(failure, line[0]) == "bad"
        except GaveUp:
            return None
        clue = self._describe(failure, line, self._bisect(failure, line)) if is_bad else None
        return clue if clue and clue.commit else None

    def _blame(self, bad: str, good: str, between: list[str]) -> Clue:
        if (bad, good) not in self._clues:
            scene, trees = self._scene, (self._tree(good), self._tree(bad))
            commit, body = commits.read_commit(scene.root, bad, *trees)
            text = f'The first bad commit is {bad[:9]}, "{commit.subject}".'
            if between:
                others = " or ".join(other[:9] for other in between)
                text += f" It could also be {others}, just before, where the tests cannot run."
            diff = commits.describe_what_matters(commit.patch, self._used)
            suspects = commits.list_suspects(commit, self._used, scene.state.tree)
            detail = f"{body}\n\n{diff}".strip()
            self._clues[bad, good] = Clue((), text, detail, suspects, _ADVICE, commit)
        return self._clues[bad, good]

    def _standing(self, failure: Failure, commit: str, repeat: int = 0) -> Standing:
        """Return how a test ends at a commit. One that cannot get as far there is unknown."""
        if not self._has(failure, commit):
            return "absent"
        run = self._run(commit, repeat)
        if then := run.failures.get(failure.nodeid):
            is_alike = then.phase == failure.phase and (
                then.phase == "call" or then.exception == failure.exception
            )
            return "bad" if is_alike else "unknown"
        if result := run.results.get(failure.nodeid):
            return "good" if result.status == "passed" else "unknown"
        if failure.nodeid in run.collected:  # It is a file that can no longer be collected.
            return "good"
        return "absent" if file_of(failure.nodeid) in run.collected and run.ended else "unknown"

    def _has(self, failure: Failure, commit: str) -> bool:
        """Say whether a commit may have a test. This runs nothing, so a new test costs little."""
        test = Address.parse(failure.test or failure.nodeid)
        if (commit, test.path) not in self._files:
            self._files[commit, test.path] = commits.read_file(self._scene.root, commit, test.path)
        data = self._files[commit, test.path]
        return data is not None and (not failure.test or test.short_name.encode() in data)

    def _tree(self, commit: str) -> Tree:
        if commit not in self._trees:
            self._trees[commit] = commits.read_tree(commit, self._scene)
        return self._trees[commit]

    def _run(self, commit: str, repeat: int) -> Run:
        """Run the tests at a commit, or raise GaveUp. An unreadable commit has no results."""
        if (commit, repeat) in self._runs:
            return self._runs[commit, repeat]
        state, settings = self._scene.state, self._scene.settings
        is_contained = SERVICES not in settings.allow
        if is_contained and not CAN_CONTAIN_IMPORTS:
            raise GaveUp(_NEEDS_SERVICES.format("cannot be contained on this system"))
        self._stop_if_blocked()
        if not self._has_time_for(self._tests):
            raise GaveUp("it needs more time than bisect_seconds and max_seconds allow")
        job = Job(self._tests, is_contained=is_contained)
        try:
            run = self._scene.reruns.run(_STAGE, self._tree(commit), job, state, retries=False)
        except Halt as halt:
            if halt.stop != "error":
                raise
            run = Run()
        self._runs[commit, repeat] = run
        self._stop_if_blocked()
        return run

    def _stop_if_blocked(self) -> None:
        """Raise GaveUp if containment has stopped several commits, or all that were tried."""
        blocked = sum(run.exit_status == BLOCKED_STATUS for run in self._runs.values())
        if blocked and (blocked >= _MOST_BLOCKED or blocked == len(self._runs)):
            reason = "run contained, and these tests reach a database, a socket or another process"
            raise GaveUp(_NEEDS_SERVICES.format(reason))
