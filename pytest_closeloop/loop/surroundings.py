"""What is known of a project beside its test results, and the evidence made from both."""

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
    calls_of: Callable[[SuiteState, Sequence[str], str], Mapping[str, Calls]]
    work: Work = field(default_factory=Work)
    installed: Installed = field(default_factory=Installed)

    def evidence(self, base: SuiteState, draft: Draft | None = None) -> Evidence:
        """What ran is known only up to a draft's last run: later edits have passed no guard."""
        state = draft.last_run if draft else base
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
    return Surroundings(verifier.calls_of, git.status(root, state.tree), installed)
