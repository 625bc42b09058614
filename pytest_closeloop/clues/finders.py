"""Lists the finders, and decides when each is asked."""

from collections.abc import Sequence
from dataclasses import replace

from ..context.evidence import Evidence
from ..core.diagnosis import Clue
from ..records import Failure
from . import chance, files, history, namesakes, order, remarks, upgrades
from .scene import Scene

# These run the failing tests many times. The first that explains a test keeps it.
_ONCE_A_SESSION = (order.find_polluters, chance.find_flaky, history.find_bad_commits)
# These are cheap, and are asked about each group of failures as it comes up.
_FOR_EACH_GROUP = (
    upgrades.find_dead_imports,
    namesakes.find_namesakes,
    remarks.find_suggestion,
    remarks.find_warnings,
    files.find_files_read,
    files.find_django_settings,
)
_MOST_FAILURES = 50  # Of a larger group, only so many are looked at.


class Finders:
    """Finders gathers the clues of one session."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.from_reruns: list[Clue] = []
        self._by_group: dict[tuple[object, ...], list[Clue]] = {}

    def rerun(self) -> None:
        """Ask the finders that run the failing tests many times. If one raises, earlier clues stay.

        A test that one of them explains is not put to the next: the history of a flaky test, for
        one, would blame some commit at random.
        """
        failures = list(self.scene.state.failures.values())
        for find in _ONCE_A_SESSION:
            explained = {nodeid for clue in self.from_reruns for nodeid in clue.tests}
            for clue in find([f for f in failures if f.nodeid not in explained], self.scene):
                self.from_reruns.append(clue)

    def about(self, failures: Sequence[Failure], evidence: Evidence) -> list[Clue]:
        """Return the clues for a group of failures."""
        sample = failures[:_MOST_FAILURES]
        key = evidence.tree.revision, *((failure.nodeid, failure.headline) for failure in sample)
        if key not in self._by_group:
            scene = replace(self.scene, evidence=evidence)
            self._by_group[key] = [c for find in _FOR_EACH_GROUP for c in find(sample, scene)]
        tests = {failure.nodeid for failure in failures}
        own = [clue for clue in self.from_reruns if not tests.isdisjoint(clue.tests)]
        return own + self._by_group[key]
