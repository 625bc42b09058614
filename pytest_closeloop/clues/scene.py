"""Holds what a finder may use."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..context.evidence import Evidence
from ..settings import Settings
from ..verify.reruns import Reruns
from ..verify.state import SuiteState


@dataclass(frozen=True)
class Scene:
    """A Scene is the project as its failures were reproduced, and the means to run it again."""

    root: Path
    settings: Settings
    reruns: Reruns
    state: SuiteState  # Its tree holds the user's own files.
    evidence: Evidence  # Its tree may also hold fixes and a draft.
    # This asks whether failures that did recur are flaky all the same, which takes more runs.
    doubts_all: bool = False
    # This remembers of each import that was tried whether it is dead.
    tried_imports: dict[str, bool] = field(default_factory=dict)

    def start_search(self) -> Callable[[Iterable[str]], bool]:
        """Return a function that says whether there is still time to run some tests.

        A search gets `bisect_seconds`, but at most a quarter of the time that the session has left.
        """
        clock = self.reruns.runner.clock
        deadline = clock.elapsed + min(self.settings.bisect_seconds, clock.remaining() / 4)
        return lambda tests: clock.elapsed + sum(self.state.seconds(tuple(tests))) < deadline
