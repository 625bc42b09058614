"""Adds to a session's result what was found out about its failures, and what its patch leaves."""

from collections.abc import Iterator
from dataclasses import replace

from ..clues.commits import describe_undoing
from ..clues.finders import Finders
from ..clues.upgrades import list_dead_imports, list_upgraded
from ..context.grouping import group_by_cause
from ..core.text import some
from ..sessions.result import BrokeAt, SavedClue, SessionResult
from .state import LoopState
from .surroundings import Surroundings

_MOST_GROUPS = 10


def list_clues(finders: Finders) -> tuple[SavedClue, ...]:
    """Return the clues for the session's first failures, each text once."""
    scene, found = finders.scene, dict[tuple[str, str], tuple[str, ...]]()
    groups = group_by_cause(scene.state.to_repair, scene.evidence)[:_MOST_GROUPS]
    for clue in [
        *finders.from_reruns,
        *(c for g in groups for c in finders.about(g, scene.evidence)),
    ]:
        if clue.text:
            tests = found.get((clue.text, clue.detail), ())
            found[clue.text, clue.detail] = tuple(dict.fromkeys([*tests, *clue.tests]))
    return tuple(SavedClue(tests, *texts) for texts, tests in found.items())


def with_clues(
    result: SessionResult, state: LoopState, surroundings: Surroundings
) -> SessionResult:
    """Return the result with its clues, its first bad commits and the notes on its patch."""
    if not (finders := surroundings.finders):
        return result
    bad = [(clue.commit, clue.tests) for clue in finders.from_reruns if clue.commit]
    patch = state.base.tree.patch()
    notes = [describe_undoing(commit, patch) for commit, _ in bad]
    notes += _describe_leftovers(state, surroundings, finders) if state.kept else ()
    return replace(
        result,
        broke_at=tuple(BrokeAt(commit.id, commit.subject, tests) for commit, tests in bad),
        clues=list_clues(finders),
        notes=(*filter(None, notes), *result.notes),
    )


def _describe_leftovers(
    state: LoopState, surroundings: Surroundings, finders: Finders
) -> Iterator[str]:
    """Yield a note on the patched files that no test runs, and on the imports that stay dead."""
    if unrun := list(dict.fromkeys([*state.base.unimported, *state.coverage.unrun_files])):
        unless = ", unless in a process that it starts" * bool(state.base.calls.opaque)
        yield f"No test runs what the patch changes in {some(unrun)}{unless}."
    scene = replace(finders.scene, evidence=surroundings.gather_evidence(state.base))
    met = [failure for fix in state.kept for failure in fix.before.failures.values()]
    packages = {*list_upgraded(met, scene.evidence)}
    packages |= {name.replace(":", ".").partition(".")[0] for name in scene.tried_imports}
    if lines := list_dead_imports(sorted(packages), scene):
        yield f"With the patch, these imports still do not resolve:\n{lines}"
