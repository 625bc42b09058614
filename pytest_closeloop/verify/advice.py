"""Tries a model's edit of frozen files once, to tell the user what it does. It is no verdict."""

from collections.abc import Sequence

from ..core.ids import file_of
from ..core.text import count, some
from ..patches import Patch
from ..runs.protocol import Job
from . import baseline
from .comparison import compare
from .dependencies import changes_dependencies
from .reruns import Reruns
from .state import SuiteState


def describe_effect(patch: Patch, tests: Sequence[str], state: SuiteState, reruns: Reruns) -> str:
    """Return a sentence on how the failing `tests` and the others end with the patch.

    A changed fixture or data file could reach any test, so then all of them run.
    """
    if any(map(changes_dependencies, patch.changes)):
        return "It was not tried, since it changes a dependency and nothing is installed for it."
    paths = [change.path for change in patch.changes]
    nearby = [n for n in state.results if file_of(n) in paths]
    is_local = all(map(state.roles.is_test_module, paths))
    if state.is_partial and not is_local:
        state = baseline.run_full_baseline(state, reruns)
    scope = state.with_earlier((*dict.fromkeys([*tests, *nearby]),)) if is_local else None
    job = Job(scope and (*scope, *paths))
    run = reruns.run("trying the advice", state.tree.after(patch), job, state)
    if run.trouble:
        return f"With it, the tests did not finish. {run.trouble}"
    found = compare(state, run, scope or state.results)
    passing = [nodeid for nodeid in tests if nodeid in found.fixed]
    parts = [
        f"{len(passing)} of {count(len(tests), 'failing test')} would pass",
        f"{some(found.broken, 3)} would break" if found.broken else "none would break",
        *([f"{some(found.lost, 3)} would no longer run"] if found.lost else []),
    ]
    return f"Tried once in the copy: {', '.join(parts)}."
