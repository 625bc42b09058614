"""Joins the test results with what else is known of a project, as the evidence for a brief."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..clues.finders import Finders
from ..clues.scene import Scene
from ..context.evidence import Evidence
from ..context.installed import Installed
from ..core.observations import Calls
from ..core.repository import top_of
from ..core.work import Work
from ..runs import git
from ..settings import Settings
from ..verify.state import SuiteState
from ..verify.verifier import Verifier
from .drafts import Draft


@dataclass(frozen=True)
class Surroundings:
    """Surroundings are what stays the same all session: uncommitted work, installed packages."""

    calls_of: Callable[[SuiteState, Sequence[str], str], Mapping[str, Calls]]
    work: Work = field(default_factory=Work)
    installed: Installed = field(default_factory=Installed)
    finders: Finders | None = None

    def gather_evidence(self, base: SuiteState, draft: Draft | None = None) -> Evidence:
        """Return the evidence on the base, or on a draft.

        The calls are those of the draft's latest run. Later edits have passed no guard, so they
        are shown but not run.
        """
        state = draft.last_seen if draft else base
        tree = draft.tree if draft else base.tree
        return Evidence(
            tree,
            state.calls.by_test,
            base.passing_calls,
            lambda path: path in tree and not base.roles.why_frozen(path),
            self.work,
            self.installed,
            state.calls.values,
            partial(self.calls_of, state),
            self.finders.about if self.finders else lambda *_: (),
        )


def surroundings_of(root: Path, verifier: Verifier, state: SuiteState) -> Surroundings:
    installed = Installed(tuple(sys.path), top_of(root))
    return Surroundings(verifier.record_calls, git.status(root, state.tree), installed)


def with_finders(
    root: Path, verifier: Verifier, state: SuiteState, settings: Settings, *, doubts_all: bool
) -> tuple[Surroundings, Finders]:
    """Return surroundings whose evidence also has clues, and the finders that supply them."""
    plain = surroundings_of(root, verifier, state)
    scene = Scene(root, settings, verifier.reruns, state, plain.gather_evidence(state), doubts_all)
    finders = Finders(scene)
    return replace(plain, finders=finders), finders
