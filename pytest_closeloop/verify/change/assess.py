"""Reaches the verdict on a change. It is sound only if the runs show that, step by step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from posixpath import basename

import pytest

from ...core.assessment import Assessment
from ...core.text import count, some
from ...records import Invocation
from ...runs.command import SETTINGS_FILES
from ...runs.protocol import Gap, Job
from ...runs.results import Run
from ...settings import SettingsError
from .. import baseline, reproduce
from ..affected import affected_by
from ..candidate import FLAKY, UNCONFIRMED
from ..cascade import Cascade
from ..comparison import advanced
from ..reruns import Reruns
from ..state import Aside, SuiteState
from .gaps import explain_gap
from .guarding import check_change, guard_change
from .outcomes import Outcomes, status_of
from .sides import Sides
from .trials import UNFINISHED, Trials

_RERUNS = 2  # A test that seems broken is run alone this often.
_NEW_TREE, _OLD_TREE = "running the changed tree", "running the old tree"


@dataclass(frozen=True)
class Assessor:
    """An Assessor judges one change. Each of its steps returns a part of the assessment."""

    invocation: Invocation
    cascade: Cascade
    reruns: Reruns
    find_gaps: Callable[[Run], list[Gap]]

    def assess(self, sides: Sides, unknown: SuiteState) -> tuple[Assessment, SuiteState]:
        """Return the assessment, and the state of the changed tree.

        `unknown` is the old tree with no results.
        """
        trials = Trials(self.reruns, sides, unknown, self.find_gaps)
        now, old = self._run_changed_tree(trials)
        if old is not None:
            return self._judge_trouble(sides, now, old), unknown
        outcomes, found = self._run_old_sides(trials, now, unknown)
        found = found.plus(self._judge_tests(outcomes, trials))
        if not now.failures:  # Otherwise the status is a failure's, which has just been judged.
            found = found.plus(self._judge_exit_status(now, trials))
        found = found.plus(
            guard_change(outcomes, trials, self.cascade, is_refused=found.is_refused),
            *check_change(outcomes, self.cascade, self.reruns),
        )
        before = outcomes.before
        return found, advanced(before, sides.new, now, before.results).with_calls(now.calls)

    def _run_changed_tree(self, trials: Trials) -> tuple[Run, Run | None]:
        """Run the changed tree whole. If it does not finish, also return the old tree's run."""
        sides = trials.sides
        now = trials.run_as_typed(_NEW_TREE, sides.new, insists=True, retries=False)
        if not now.trouble:
            return now, None
        is_misuse = now.exit_status == pytest.ExitCode.USAGE_ERROR
        old = trials.run_as_typed(_OLD_TREE, sides.old, insists=is_misuse)
        if now.timed_out and not old.trouble:  # The old tree has shown how long the tests take.
            now = trials.run_as_typed(_NEW_TREE, sides.new, insists=True)
        return now, old if now.trouble else None

    def _judge_trouble(self, sides: Sides, now: Run, old: Run) -> Assessment:
        """Judge a change with which pytest does not start, crashes or hangs."""
        if not old.trouble:
            message = f"With the change, the tests do not run to their end. {now.trouble}"
            finding = sides.finding("trouble", message, reject=True)
            return Assessment(remaining=tuple(old.failures), findings=(finding,))
        if (
            now.exit_status == old.exit_status == pytest.ExitCode.USAGE_ERROR
            and self.invocation.args
        ):
            raise SettingsError(f"pytest does not start with these arguments. {now.trouble}")
        return Assessment(
            obstacle=f"The tests do not run, with or without the change. {now.trouble}"
        )

    def _run_old_sides(
        self, trials: Trials, now: Run, unknown: SuiteState
    ) -> tuple[Outcomes, Assessment]:
        """Run the old tests on both sources, and return the outcomes of all three runs.

        The runs show which files are tests or their data. If that moves a file to the other half
        of the change, they are made again.
        """
        sides = trials.sides
        as_written = trials.run_old_tests(now)
        before = self._state_of(trials.run_old_tree(as_written), as_written, unknown)
        if (known := replace(sides, roles=before.roles)).test_paths != sides.test_paths:
            trials.sides = known
            return self._run_old_sides(trials, now, replace(unknown, roles=before.roles))
        ini_files = [path for path in sides.test_paths if basename(path) in SETTINGS_FILES]
        cannot_start = all(_does_not_start(side) for side in (before, as_written))
        if cannot_start and (mended := [path for path in ini_files if not sides.is_accepted(path)]):
            trials.sides = replace(sides, accepted=(*sides.accepted, *mended))
            outcomes, found = self._run_old_sides(trials, now, unknown)
            note = f"pytest does not start with the old {some(mended)}, so the new one stood in."
            return outcomes, found.plus(Assessment(notes=(note,)))
        cured = Outcomes(sides, before, as_written, now).cured
        if sides.test_modules and not all(map(sides.reaches, cured)):
            as_written = trials.run_old_tests(now, also=cured)  # A new test may be their cure.
        return Outcomes(sides, before, as_written, now), Assessment()

    def _state_of(self, old: Run, as_written: Run, unknown: SuiteState) -> SuiteState:
        """Return the old tree's state. Failures that do not recur there are set aside."""
        state = baseline.with_run(unknown, old).with_calls(as_written.calls)
        hung = [n for n, failure in old.failures.items() if n and failure.exception == UNFINISHED]
        state = state.with_aside(dict.fromkeys(hung, Aside("not_reproduced", "does not finish")))
        return state if _does_not_start(state) else reproduce.reproduced(state, self.reruns)

    def _judge_tests(self, outcomes: Outcomes, trials: Trials) -> Assessment:
        """Sort the tests into those that broke, were silenced, failed anyway or are unknown."""
        now, before, silenced = outcomes.now, outcomes.before, outcomes.silenced
        unknown = {
            n: gap
            for n in now.failures
            if status_of(n, before) != "passed"
            if (gap := _gap_of(n, trials.gaps))
        }
        suspected = [nodeid for nodeid in outcomes.suspected if nodeid not in unknown]
        flaky, again = self._find_flaky(suspected, outcomes, trials)
        broken = tuple(nodeid for nodeid in suspected if nodeid not in flaky)
        failures = {**before.failures, **outcomes.as_written.failures, **now.failures}
        statuses = [result.status for n, result in now.results.items() if n not in silenced]
        passed, skipped = statuses.count("passed"), statuses.count("skipped")
        tally = (
            f"{count(passed, 'test')} passed, {skipped} skipped{'' if broken else ', none broke'}"
        )
        found = Assessment(
            broken=broken,
            remaining=(*(n for n in outcomes.excused if n not in unknown), *silenced),
            findings=tuple(outcomes.findings()),
            evidence=(tally,) if passed else (),
            failures=tuple(failures[n] for n in (*broken, *silenced) if n in failures),
            passed=passed,
            skipped=skipped,
            to_accept=tuple(outcomes.to_accept()),
            obstacle=self._find_obstacle(outcomes, unknown, trials.gaps),
        )
        found = found.plus(
            *_report_flaky(flaky, outcomes),
            *_report_gaps(outcomes, trials.gaps),
            *_report_test_changes(outcomes),
        )
        return (
            found.plus(self._judge_exit_status(again, trials))
            if again and not again.failures
            else found
        )

    def _find_flaky(
        self, suspected: list[str], outcomes: Outcomes, trials: Trials
    ) -> tuple[list[str], Run | None]:
        """Return the suspects that pass alone and in a second whole run, and that run."""
        tree, failing = outcomes.sides.new, [n for n in suspected if n in outcomes.now.failures]
        passing: list[str] = []
        for _ in range(_RERUNS):
            if left := tuple(nodeid for nodeid in failing if nodeid not in passing):
                run = trials.run("trying those tests again", tree, Job(left))
                passing += (nodeid for nodeid in left if status_of(nodeid, run) == "passed")
        if not passing:
            return [], None
        again = trials.run_as_typed("running all tests again", tree, insists=True)
        return [nodeid for nodeid in passing if status_of(nodeid, again) == "passed"], again

    def _find_obstacle(self, outcomes: Outcomes, unknown: dict[str, Gap], gaps: list[Gap]) -> str:
        """Return why the runs cannot show that the change is sound, or nothing if they can."""
        for nodeid, gap in unknown.items():
            return (
                f"{nodeid} fails in the scratch copy, but that shows nothing: the run "
                f"{explain_gap(gap)}. Or leave the test out with `-- --deselect`."
            )
        results = outcomes.now.results
        if any(result.status == "passed" for result in results.values()):
            return ""
        place = f"`{self.invocation.command}` in {self.invocation.root.name}"
        if not results:
            return (
                f"No test ran, so nothing shows that the change works. Check what {place} selects."
            )
        errors = [f" {failure.headline}" for failure in outcomes.now.failures.values()]
        advice = f"Run {place} to see why.{''.join(errors[:1])}"
        return f"No test passed, so nothing shows that the change works. {advice}"

    def _judge_exit_status(self, now: Run, trials: Trials) -> Assessment:
        """Judge a run in which no test fails. A coverage limit or a plugin can still fail it."""
        if now.exit_status == 0:
            return Assessment()
        sides = trials.sides
        old = trials.run_as_typed(_OLD_TREE, sides.old, insists=False)
        ending = (
            "never exits" if now.exit_status is None else f"exits with status {now.exit_status}"
        )
        if old.exit_status == 0 or (now.exit_status is None and old.exit_status is not None):
            message = f"With the change, pytest {ending}, though no test fails."
            message += f" Before, it exited with {old.exit_status}."
            finding = sides.finding(
                "exit-status", f"{message}\n{now.last_words}".strip(), reject=True
            )
            return Assessment(findings=(finding,))
        return Assessment(
            notes=(f"pytest {ending} though no test fails. It did not exit with 0 before either.",)
        )


def _does_not_start(side: Run | SuiteState) -> bool:
    return "" in side.failures and side.failures[""].exception == UNFINISHED


def _gap_of(nodeid: str, gaps: list[Gap]) -> Gap | None:
    """Return a gap that this test met, or that was met during collection."""
    return next((gap for gap in gaps if gap.nodeid in ("", nodeid)), None)


def _report_gaps(outcomes: Outcomes, gaps: list[Gap]) -> Iterator[Assessment]:
    """Yield a doubt for a gap that may have skipped a test, and a remark for any other gap."""
    skipped = [n for n, r in outcomes.now.results.items() if r.status in ("skipped", "xfailed")]
    for nodeid, gap in [(n, gap) for n in skipped if (gap := _gap_of(n, gaps))][:1]:
        message = f"{nodeid} does not pass in the scratch copy, where the run {explain_gap(gap)}."
        yield Assessment(findings=(outcomes.sides.finding(UNCONFIRMED, message),))
    for gap in gaps[:1]:
        yield Assessment(not_checked=(f"{gap.nodeid or 'The suite'} {explain_gap(gap)}.",))


def _report_flaky(flaky: list[str], outcomes: Outcomes) -> Iterator[Assessment]:
    """Yield a note on tests that fail only at times, and a doubt if the change may be why."""
    sides, before = outcomes.sides, outcomes.before
    traced = replace(before, results=outcomes.now.results, calls=outcomes.now.calls)
    affected = affected_by(sides.to_source, traced).tests if flaky else ()
    if flaky:
        yield Assessment(
            notes=(f"These are flaky, so they do not count as broken: {some(flaky, 3)}.",)
        )
    if near := [n for n in flaky if affected is None or n in affected or sides.reaches(n)]:
        message = f"{some(near, 3)} failed once and then passed. The change may have made it flaky."
        yield Assessment(findings=(sides.finding(FLAKY, message),))
    unsteady = {nodeid for nodeid, aside in before.aside.items() if aside.stop == "not_reproduced"}
    if weak := [new for new, old in outcomes.excused.items() if old in unsteady]:
        message = f"{some(weak, 3)} fails now, and without the change does not always fail alike."
        yield Assessment(findings=(sides.finding(FLAKY, message),))


def _report_test_changes(outcomes: Outcomes) -> Iterator[Assessment]:
    """Yield notes on the tests that no longer run, and on those that a person accepted."""
    if dropped := outcomes.dropped:
        yield Assessment(notes=(f"These would still pass, and no longer run: {some(dropped, 3)}.",))
    sides = outcomes.sides
    known = [
        *sides.paths,
        *outcomes.before.results,
        *outcomes.as_written.results,
        *outcomes.now.results,
    ]
    for name in sides.accepted:
        if not any(map(replace(sides, accepted=(name,)).is_accepted, known)):
            yield Assessment(notes=(f"--accept {name} names no test and no changed file.",))
    if accepted := [*outcomes.accepted, *(p for p in sides.taken_as_new if p in sides.test_paths)]:
        yield Assessment(
            notes=(f"These changes are accepted, and judged as they stand: {some(accepted, 20)}.",)
        )
