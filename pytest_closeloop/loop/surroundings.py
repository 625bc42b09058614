"""Joins the test results with what else is known of a project, as the evidence for a brief."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..context.evidence import Evidence
from ..context.installed import Installed
from ..core.observations import Calls
from ..core.repository import top_of
from ..core.work import Work
from ..runs import git
from ..verify.state import SuiteState
from ..verify.verifier import Verifier
from .drafts import Draft


@dataclass(frozen=True)
class Surroundings:
    """Surroundings are what stays the same all session: uncommitted work, installed packages."""

    calls_of: Callable[[SuiteState, Sequence[str], str], Mapping[str, Calls]]
    work: Work = field(default_factory=Work)
    installed: Installed = field(default_factory=Installed)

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
        )


def surroundings_of(root: Path, verifier: Verifier, state: SuiteState) -> Surroundings:
    installed = Installed(tuple(sys.path), top_of(root))
    return Surroundings(verifier.record_calls, git.status(root, state.tree), installed)
