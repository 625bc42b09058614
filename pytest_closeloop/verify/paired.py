"""Runs the same tests with and without a patch, to see whether it is to blame for a result."""

from dataclasses import dataclass
from functools import cached_property

from ..core.tree import Tree
from ..runs.protocol import Job
from ..runs.results import Run
from .comparison import Comparison, compare
from .reruns import Reruns
from .state import SuiteState


@dataclass(frozen=True)
class PairedRun:
    """A PairedRun is one job on two trees. Each side runs once, when it is first looked at.

    Both sides get the same tests, order and hash seed, so only the patch or chance can make them
    differ. To rule out chance, a caller makes several pairs.
    """

    reruns: Reruns
    stage: str  # This names the runs in the live progress.
    job: Job
    state: SuiteState  # Its tree is the unpatched side.
    patched_tree: Tree
    is_timed: bool = True  # The state knows how long these tests take.
    waits_for_exit: bool = False  # pytest gets a long time to exit once its tests are done.

    @cached_property
    def patched(self) -> Run:
        return self._run(self.patched_tree)

    @cached_property
    def unpatched(self) -> Run:
        return self._run(self.state.tree)

    def _run(self, tree: Tree) -> Run:
        return self.reruns.run(
            self.stage,
            tree,
            self.job,
            self.state,
            is_timed=self.is_timed,
            must_exit=lambda run: self.waits_for_exit,
        )

    def compare(self, side: Run) -> Comparison:
        """Return how one side differs from the results that the state has for the job's tests."""
        scope = self.state.results if self.job.tests is None else self.job.tests
        return compare(self.state, side, scope)
