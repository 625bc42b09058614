"""This module builds the record of one pytest run from that run's messages."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.observations import Calls
from ..core.sensitive import Secret
from ..records import Failure, function_of
from . import protocol
from .capture.tracer import SPAWNED
from .protocol import ChildMessage, Ended, Finished, Sampled, Screened, Status, TrialsMade, Watched

_MOST_WARNINGS = 10


@dataclass(frozen=True, slots=True)
class Result:
    """A Result says how one test ended. Equal parameter values give an equal `case`."""

    status: Status
    seconds: float = 0.0
    case: int = 0
    subtests: protocol.Subtests = protocol.NO_SUBTESTS
    failed_phases: tuple[str, ...] = ()

    def fails_more_than(self, other: "Result") -> bool:
        """Say whether a failing test fails in more of its parts than it did in another run.

        Its parts are its body, its teardown and each subtest. pytest blames a shared fixture's
        teardown on whichever test is last, so that error says nothing about the body.
        """
        had = set(other.failed_phases)
        if "call" in had:  # The body may not have reached its subtests.
            had |= {"setup", "subtest"}
        # After a failed set-up, nothing is known of the other parts. A hang has no phase.
        is_known = other.failed_phases and "setup" not in other.failed_phases
        if is_known and self.status == "failed" and not had >= set(self.failed_phases or ["call"]):
            return True
        return len(self.subtests.failed) > len(other.subtests.failed) > 0

    def is_worse_than(self, before: "Result") -> bool:
        """Say whether a test that failed before now fails in a part of it that used to pass."""
        has_lost_a_subtest = not set(self.subtests.failed).isdisjoint(before.subtests.passed)
        return has_lost_a_subtest or self.fails_more_than(before)


@dataclass(frozen=True)
class CallMap:
    """A CallMap names the definitions that each test ran, as `path::Qualified.name`."""

    by_test: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    at_import: frozenset[str] = frozenset()
    opaque: frozenset[str] = frozenset()  # These tests spawned a process or lost the tracer.
    # Some failing tests also have their calls' arguments and results recorded.
    values: Mapping[str, Mapping[str, Calls]] = field(default_factory=dict)

    def merged_with(self, newer: "CallMap") -> "CallMap":
        """Return both maps together. Of a test that is in both, only the newer entry stays."""
        values = {test: calls for test, calls in self.values.items() if test not in newer.by_test}
        return CallMap(
            {**self.by_test, **newer.by_test},
            self.at_import | newer.at_import,
            self.opaque | newer.opaque,
            {**values, **newer.values},
        )


@dataclass(frozen=True)
class Run:
    """A Run holds all that one pytest process reported, and how that process ended."""

    results: Mapping[str, Result] = field(default_factory=dict)
    failures: Mapping[str, Failure] = field(default_factory=dict)
    collected: frozenset[str] = frozenset()  # These files and folders were collected.
    listed: tuple[str, ...] = ()  # This is the whole selection, if the job asked for it.
    calls: CallMap = field(default_factory=CallMap)
    startup_seconds: float = 0.0
    secrets: tuple[Secret, ...] = field(default=(), repr=False)  # The redactor learns these.
    used_outside: tuple[str, ...] = ()
    watched: Watched = field(default_factory=Watched)
    loaded: protocol.Loaded = field(default_factory=protocol.Loaded)
    gaps: tuple[protocol.Gap, ...] = ()
    django: protocol.DjangoFound | None = None
    lines: Mapping[str, Mapping[str, tuple[int, ...]]] = field(default_factory=dict)  # By test.
    dead_imports: tuple[str, ...] = ()
    imported: frozenset[str] = frozenset()  # The tests imported these of the patched files.
    sampled: Sampled | None = None
    screened: Screened = field(default_factory=Screened)
    trials: tuple[TrialsMade, ...] = ()
    ended: Ended | None = None
    # The rest is what the runner saw from outside.
    trouble: str = ""  # This says why the run did not reach its end.
    timed_out: bool = False
    unfinished: str = ""  # This test was running when the trouble came.
    stuck_at: tuple[tuple[str, int], ...] = ()  # These project lines were on its last stack.
    exit_status: int | None = None  # It is None if the process did not exit by itself.
    last_words: str = ""  # If pytest failed though no test did, this is the end of its output.
    longest_wait: float = 0.0  # This is the longest time between two of its messages.
    altered: tuple[str, ...] = ()  # It changed these files of the copy.

    def tests_that(self, *statuses: Status) -> list[str]:
        """Return the tests that ended in one of these ways, in the order in which they ran."""
        return [nodeid for nodeid, result in self.results.items() if result.status in statuses]

    @property
    def was_cut_short(self) -> bool:
        return self.ended is not None and self.ended.cut_short

    @cached_property
    def failures_by_function(self) -> dict[str, list[Failure]]:
        found: dict[str, list[Failure]] = {}
        for nodeid, failure in self.failures.items():
            found.setdefault(function_of(nodeid), []).append(failure)
        return found


class RunBuilder:
    """A RunBuilder takes a run's messages as they come, and builds the Run at any time."""

    def __init__(self) -> None:
        self._running: dict[str, None] = {}  # These tests have begun, the oldest first.
        self._gaps: list[protocol.Gap] = []
        self.processes = 1  # With xdist, this counts the controller and its workers.
        self._run = Run()
        self._results: dict[str, Result] = {}
        self._failures: dict[str, Failure] = {}
        self._collected: set[str] = set()
        self._calls: dict[str, tuple[str, ...]] = {}
        self._values: dict[str, Mapping[str, Calls]] = {}
        self._at_import: set[str] = set()
        self._lines: dict[str, Mapping[str, tuple[int, ...]]] = {}
        self._secrets: list[Secret] = []
        self._outside: set[str] = set()

    @property
    def has_ended(self) -> bool:
        return self._run.ended is not None

    @property
    def must_clean_up(self) -> bool:
        """Say whether killing the child now would leave a test database behind."""
        return bool(self._run.django and self._run.django.has_own_database) and not self.has_ended

    @property
    def steps_done(self) -> int:
        """Return how many mutants, or else how many tests, have been run."""
        return self._run.screened.tried or len(self._results)

    def add(self, message: ChildMessage) -> None:
        match message:
            case Finished():
                self._add_test(message)
            case protocol.Began(nodeid, seconds):
                self._running[nodeid] = None
                if not self._run.startup_seconds:
                    self._run = replace(self._run, startup_seconds=seconds)
            case protocol.Collected(nodeid):
                self._collected.add(nodeid)
            case protocol.Listed(nodeids):
                self._run = replace(self._run, listed=nodeids)
            case protocol.Warned(nodeid, text) if failure := self._failures.get(nodeid):
                if text not in failure.warnings and len(failure.warnings) < _MOST_WARNINGS:
                    self._failures[nodeid] = replace(failure, warnings=(*failure.warnings, text))
            case protocol.DeadImports(names):
                self._run = replace(self._run, dead_imports=names)
            case protocol.Imported(paths):
                self._run = replace(self._run, imported=self._run.imported.union(paths))
            case protocol.SecretsFound(secrets):
                self._secrets += secrets
            case protocol.Recorded(nodeid, calls):
                self._values[nodeid] = calls
            case protocol.RanLines(nodeid, lines):
                self._lines[nodeid] = lines
            case protocol.UsedOutside(paths):
                self._outside.update(paths)
            case protocol.WorkersStarted(number):
                self.processes = 1 + number
            case protocol.Loaded(strays, foreign):  # Each xdist worker sends its own.
                known = self._run.loaded
                loaded = protocol.Loaded((*known.strays, *strays), {**known.foreign, **foreign})
                self._run = replace(self._run, loaded=loaded)
            case protocol.Gap():
                self._gaps.append(message)
            case protocol.DjangoFound():
                self._run = replace(self._run, django=message)
            case Watched():
                self._run = replace(self._run, watched=message)
            case Sampled():
                self._run = replace(self._run, sampled=message)
            case Screened():
                self._run = replace(self._run, screened=message)
            case TrialsMade():
                self._run = replace(self._run, trials=(*self._run.trials, message))
            case Ended():
                self._run = replace(self._run, ended=message)

    def _add_test(self, test: Finished) -> None:
        self._running.pop(test.nodeid, None)
        if test.nodeid not in self._failures:  # A test that runs twice must pass twice.
            parts = test.subtests or protocol.NO_SUBTESTS, test.failed_phases
            self._results[test.nodeid] = Result(test.status, test.seconds, test.case, *parts)
        if test.failure:
            self._failures[test.nodeid] = test.failure
        if test.calls is not None:
            self._calls[test.nodeid] = tuple(map(sys.intern, test.calls))
            self._at_import.update(test.calls_at_import)

    def build(self, trouble: str = "") -> Run:
        """Return the run so far. `trouble` says why it did not reach its end."""
        opaque = frozenset(test for test, calls in self._calls.items() if SPAWNED in calls)
        values = {test: calls for test, calls in self._values.items() if test in self._failures}
        return replace(
            self._run,
            results=self._results,
            failures=self._failures,
            collected=frozenset(self._collected),
            calls=CallMap(self._calls, frozenset(self._at_import), opaque, values),
            secrets=tuple(self._secrets),
            used_outside=tuple(sorted(self._outside)),
            lines=self._lines,
            gaps=tuple(self._gaps),
            trouble=trouble,
            unfinished=next(iter(self._running), ""),
        )
