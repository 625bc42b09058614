"""What a child pytest process is asked, and what it reports.

The job is a JSON file. The child appends its messages to another file, one JSON line each, so
that all it has said survives a crash.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..core.observations import Calls, Equality, Opened, Trial
from ..core.sensitive import Secret
from ..core.serialization import revive
from ..records import Failure

JOB_VARIABLE = "PYTEST_CLOSELOOP_JOB"
Status = Literal["passed", "failed", "skipped", "xfailed", "xpassed"]


@dataclass(frozen=True)
class Version:
    """Another version of one file, to be swapped into a running process."""

    path: str
    text: str
    names: tuple[str, ...]  # The definitions that differ.


@dataclass(frozen=True)
class Watching:
    """Note the files that are opened, and the framework's objects that are replaced."""

    test_files: tuple[str, ...]  # Python files that are not the source under test.
    changed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Names, by path.
    samples_calls: bool = False  # Asks for a `Sampled` message.


@dataclass(frozen=True)
class Recording:
    """Note the arguments and results of calls in the source."""

    tests: tuple[str, ...]
    test_files: tuple[str, ...]
    functions: tuple[str, ...] = ()  # If given, only these, and with their local variables.


@dataclass(frozen=True)
class Screening:
    """Try mutants in forks, in place of running the tests."""

    mutants: tuple[Version, ...]
    exceptions: Mapping[str, str]  # By failing test: how it fails with no mutant.
    seconds: float


@dataclass(frozen=True)
class PackedCall:
    """A PackedCall is a call that a test made, with the inputs that were invented from it."""

    path: str
    module: str
    name: str
    parameters: tuple[str, ...]
    count: int  # The number of inputs.
    inputs: str  # They are pickled, so only a contained fork reads them. The parent never does.


@dataclass(frozen=True)
class Comparing:
    """Comparing asks a child to run invented inputs in forks, in place of the tests."""

    tests: Mapping[str, int]  # The most variants to run, by node id.
    calls: Mapping[str, PackedCall]  # The keys come back as `Tried.subject`.
    test_files: tuple[str, ...]
    traced: tuple[str, ...]  # In these files, each line that a test runs is noted.
    seconds: float  # The tests get this long, and the calls half as long.


@dataclass(frozen=True)
class Job:
    tests: tuple[str, ...] | None = None  # None runs the whole selection.
    without: tuple[str, ...] = ()  # These tests, or test functions, are left out.
    # "suite" ignores the command line's paths and -k. "as typed" insists that its paths exist.
    scope: Literal["selection", "suite", "as typed"] | None = None  # None is the session's.
    order: Literal["pytest", "files", "tests"] = "pytest"  # The last two follow `tests`.
    hash_seed: str | None = None  # None is the session's.
    most_failures: int = 0  # The run stops after so many; 0 is no limit.
    parallel: bool = False  # With the user's xdist workers, if there are any.
    lists_all: bool = False  # Collects the whole selection and lists it, but runs only `tests`.
    trace: bool = False
    measures_coverage: bool = False  # The user's coverage limit then counts in the exit status.
    checks_reach: bool = False  # Asks for `Gap` and `Loaded` messages.
    lists_migrations: bool = False  # Asks for the migrations that Django finds missing.
    changes_schema: bool = False  # Django then gets a test database under another name.
    watching: Watching | None = None
    recording: Recording | None = None
    screening: Screening | None = None
    comparing: Comparing | None = None
    # The runner fills in the rest when it sends the job.
    random_seed: int | None = None
    may_name_new_tests: bool = False
    root: str = ""
    top: str = ""  # Of the copy. It lies above the root if more of the repository was copied.
    origin: str = ""
    folder: str = ""


@dataclass(frozen=True)
class Alive:
    """It says nothing else, but the time limit counts from the last message."""


@dataclass(frozen=True)
class WorkersStarted:
    number: int


@dataclass(frozen=True)
class Collected:
    nodeid: str  # Of a file or a folder.


@dataclass(frozen=True)
class Listed:
    nodeids: tuple[str, ...]  # The whole selection.


@dataclass(frozen=True)
class Began:
    nodeid: str
    seconds_since_start: float


@dataclass(frozen=True)
class Subtests:
    """Subtests holds a digest of the description of each subtest, by how it ended."""

    passed: tuple[int, ...] = ()
    failed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Finished:
    """A test has ended, or a collector has failed or skipped itself."""

    nodeid: str
    status: Status
    seconds: float = 0.0
    failure: Failure | None = None
    case: int = 0  # A digest of its parameters.
    calls: tuple[str, ...] | None = None  # None in a run that is not traced.
    calls_at_import: tuple[str, ...] = ()
    subtests: Subtests | None = None  # They are sent only for a test that fails.


@dataclass(frozen=True)
class SecretsFound:
    secrets: tuple[Secret, ...]


@dataclass(frozen=True)
class UsedOutside:
    paths: tuple[str, ...]  # Of files elsewhere in the repository.


@dataclass(frozen=True)
class Watched:
    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Framework objects and tests that changed code replaced.


@dataclass(frozen=True)
class Loaded:
    """Loaded lists the code that a process ran from outside the copy."""

    strays: tuple[str, ...] = ()  # These are the user's own files, run in place of the copy's.
    foreign: Mapping[str, str] = field(default_factory=dict)  # Maps other modules to their files.


@dataclass(frozen=True)
class Gap:
    """A Gap is something that a test got otherwise in the copy than it would for the user.

    A "missing" path was left out of the copy. An "original" one was read from the user's files.
    A "subprocess" is a Python that imports them. A "database" could not be created.
    An "unchanged" path is part of a change, but the copy cannot switch between its versions.
    """

    nodeid: str  # It is empty if any test may be affected, as during collection.
    kind: Literal["missing", "original", "subprocess", "database", "unchanged"]
    name: str


@dataclass(frozen=True)
class DjangoFound:
    """This message says that pytest-django has set Django up."""

    has_own_database: bool  # pytest drops that database at its end, so it must not be killed.
    missing_migrations: tuple[str, ...] = ()  # They are listed only if the job asks.


@dataclass(frozen=True)
class Recorded:
    nodeid: str
    calls: Mapping[str, Calls]  # By `path::Qualified.name`.


@dataclass(frozen=True)
class Sampled:
    """Sampled follows watched tests that have all passed, if they made calls worth altering."""

    calls: tuple[PackedCall, ...] = ()
    equalities: tuple[Equality, ...] = ()


@dataclass(frozen=True)
class Screened:
    """Sent after each mutant, with the totals so far."""

    tried: int = 0
    passing: tuple[int, ...] = ()  # Positions among the mutants.
    blocked: int = 0  # Mutants that reached outside their process.
    uncontainable: tuple[str, ...] = ()  # Failing tests that do so as they are.


@dataclass(frozen=True)
class Tried:
    """Tried holds the trials of one test or one call of a `Comparing` job."""

    subject: str
    trials: tuple[Trial, ...]  # The first has the unaltered input. If that failed to run, none.
    is_complete: bool  # There was time for all the inputs.
    was_blocked: bool  # Some input reached outside its process.


@dataclass(frozen=True)
class Ended:
    """pytest has finished its session in the usual way."""

    cut_short: bool  # By `most_failures`.


ChildMessage = (
    Alive
    | WorkersStarted
    | Collected
    | Listed
    | Began
    | Finished
    | SecretsFound
    | UsedOutside
    | Watched
    | Loaded
    | Gap
    | DjangoFound
    | Recorded
    | Sampled
    | Screened
    | Tried
    | Ended
)
Send = Callable[[ChildMessage], None]
_KINDS: dict[str, type[ChildMessage]] = {kind.__name__: kind for kind in get_args(ChildMessage)}
_encode = json.JSONEncoder(default=vars).encode  # Made now: a test may mock `json.dumps`.


def encoded(message: ChildMessage) -> bytes:
    return _encode([type(message).__name__, message]).encode() + b"\n"


def decoded(line: bytes) -> ChildMessage:
    """Raises ValueError for a line that is no message."""
    try:
        kind, fields = json.loads(line)
        return revive(_KINDS[kind], fields)
    except (KeyError, TypeError) as error:
        raise ValueError(error) from None
