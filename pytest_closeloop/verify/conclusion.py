"""Turns a candidate that has passed its stages into a verdict, and into the suite's next state."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.ids import file_of, is_whole_file
from ..core.text import count, some
from ..guard import inspection
from ..records import Verdict, collectors_of
from ..runs.protocol import Job
from ..settings import Settings
from .candidate import UNCONFIRMED, Candidate, Judgement
from .regressions import ComparedRun
from .state import SuiteState

_MOST_TRACED = 40


def name_whole_run(settings: Settings) -> str:
    return f"whole {'suite' if settings.confirm == 'suite' else 'selection'}"


def conclude(candidate: Candidate, compared: ComparedRun, settings: Settings) -> Judgement:
    """Return the judgement on a fix. `compared` is the widest run that it has had."""
    whole = name_whole_run(settings)
    passed, skipped = (len(compared.run.tests_that(status)) for status in ("passed", "skipped"))
    tally = f"{count(passed, 'test')} passed" + f", {skipped:,} skipped" * bool(skipped)
    scope = f"the {whole}" if compared.is_whole else f"affected tests only, not the {whole}"
    _flag_open_questions(candidate, compared)
    fixed = tuple(nodeid for nodeid in compared.comparison.fixed if nodeid in candidate.proven)
    verdict = Verdict(
        fixed=fixed,
        uncovered=_count_uncovered(fixed, candidate.state, compared),
        findings=tuple(inspection.distinct(candidate.findings)),
        evidence=(f"{tally}, none broke: {scope}", *candidate.evidence),
    )
    # A pass in the copy proves nothing of a test whose failure the copy did not reproduce.
    after = _state_after(candidate, compared, [*candidate.state.unreproduced, *candidate.unproven])
    after = replace(
        after,
        unselected=after.unselected.union(compared.comparison.xpassed),
        exit_status=compared.run.exit_status if compared.is_whole else None,
        unimported=_list_unimported(after, compared),
        is_provisional=not compared.is_whole and settings.confirm != "affected",
    )
    return Judgement(verdict, after, candidate.history)


def _list_unimported(state: SuiteState, compared: ComparedRun) -> tuple[str, ...]:
    """Return the patched modules that a whole run did not load. A narrower run shows nothing."""
    if not compared.is_whole or compared.run.exit_status is None:
        return ()
    # A script that a test runs through `runpy` is in the call map, though it is no module.
    ran = {file_of(target) for targets in state.calls.by_test.values() for target in targets}
    paths = (change.path for change in state.tree.patch().edited if change.path.endswith(".py"))
    return tuple(path for path in paths if path not in compared.run.imported and path not in ran)


def trace_draft(candidate: Candidate, compared: ComparedRun) -> SuiteState:
    """Return the state with a patch that cures nothing but gets failures further.

    Those failures come first in it, and are run again to see which code they now reach.
    """
    further, state = candidate.further_in(compared.run), _state_after(candidate, compared, [])
    failures = {n: state.failures[n] for n in (*further, *state.failures) if n in state.failures}
    recording = state.recording_of(compared.run.failures[nodeid] for nodeid in further)
    job = Job(tuple(further[:_MOST_TRACED]), trace=True, recording=recording)
    traced = candidate.reruns.run("tracing", candidate.tree, job, state)
    known = (candidate.progress_from or candidate.state).calls
    state = replace(state, failures=failures, calls=known, moved=tuple(further))
    return state.with_calls(traced.calls)


def _state_after(candidate: Candidate, compared: ComparedRun, unchanged: list[str]) -> SuiteState:
    """Return the state with the run's results, except for `unchanged` and the unjudged tests."""
    before, run = candidate.state, compared.run
    kept = {nodeid: before.results[nodeid] for nodeid in (*compared.unjudged, *unchanged)}
    run = replace(run, results={**run.results, **kept})
    return before.after_run(candidate.tree, run, compared.scope)


def _count_uncovered(fixed: Sequence[str], before: SuiteState, compared: ComparedRun) -> int:
    """Count the passing tests that the cured collection errors had hidden."""
    collectors = set(filter(is_whole_file, fixed))
    new = (nodeid for nodeid in compared.run.tests_that("passed") if nodeid not in before.results)
    return sum(not collectors.isdisjoint(collectors_of(nodeid)) for nodeid in new)


def _flag_open_questions(candidate: Candidate, compared: ComparedRun) -> None:
    """Flag what the run could not settle, and what the user still has to do."""
    if compared.run.exit_status is None:
        candidate.flag(UNCONFIRMED, "pytest does not exit by itself, even without the patch.")
    if compared.unjudged and compared.is_whole:
        candidate.flag(
            UNCONFIRMED,
            f"{some(compared.unjudged, 3)} does not always pass in the copy, and the patch is not "
            "the cause. It is flaky, or needs something that the setting include could add.",
        )
    for nodeid in compared.comparison.renamed[:1]:
        candidate.flag("shrink-parameters", f"{nodeid} passes, but with other parameters.")
    if xpassed := compared.comparison.xpassed:
        candidate.flag(
            "strict-xfail",
            f"This also cures {some(xpassed, 3)}, marked as a strict expected failure. "
            "Remove the mark, or pytest will fail it.",
        )
