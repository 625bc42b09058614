"""This module defines what a child pytest process is asked, and what it reports.

The parent sends one `Job`, as a JSON file, and nothing more. The child appends its messages to
another file. `child/waiting` says how a child comes to be.

- A child sends `Alive` once it has its job, `Collected` as pytest collects, and `Began` and
  `Finished` for each test. The job's fields ask for the other messages. The parent's time limit
  counts from the last message of any kind.
- A `Screening` or `Comparing` job runs tests only in forks, which send nothing themselves. The
  child sends `Screened` or `TrialsMade` for them, and no `Began` or `Finished`. For a `Challenging`
  job it passes on its forks' usual messages.
- `Ended` says that pytest finished its session. If it is missing, the child crashed, was stopped,
  was interrupted or refused its arguments. The earlier messages still hold, but a test without a
  `Finished` has no result, and an exit status of 0 proves nothing.
- xdist's workers read the same job and append to the same file. Only the controller sends
  `Collected`, `Began`, `Finished` and `Ended`, from the reports that it receives. Other messages,
  such as `Loaded` and `Gap`, come from each process that has something to say.
- A message is one line of JSON, appended by one unbuffered write. So all that was sent survives a
  crash, and the parent can follow a run as it goes. Unlike a pickle, a line from a process that
  runs a candidate cannot make the parent run code. The parent skips a line that is no message.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..core.observations import Calls, Equality, Opened, Trial
from ..core.sensitive import Secret
from ..core.serialization import revive
from ..records import Failure

JOB_VARIABLE, SERVER_VARIABLE = "PYTEST_CLOSELOOP_JOB", "PYTEST_CLOSELOOP_SERVER"
# These stand for the exception of a test that hung or crashed, or that containment stopped.
UNFINISHED, BLOCKED = "Unfinished", "Blocked"

Status = Literal["passed", "failed", "skipped", "xfailed", "xpassed"]


@dataclass(frozen=True)
class Version:
    """A Version is another text of one file, to be swapped into a running process."""

    path: str
    text: str
    names: tuple[str, ...]  # These definitions differ.
    tests: tuple[str, ...] = ()  # Only these of the job's tests run with it, if any are given.
    line: int = 0  # Once a version passes, the others for the same line are not tried.


@dataclass(frozen=True)
class Watching:
    """Watching asks which files the tests open, and which framework objects are replaced."""

    test_files: tuple[str, ...]  # These Python files are not the source under test.
    # This maps each edited file to the names of its changed definitions.
    changed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    samples_calls: bool = False  # This asks for a `Sampled` message.


@dataclass(frozen=True)
class Recording:
    """Recording asks for the arguments and results of the calls in the source."""

    tests: tuple[str, ...]
    test_files: tuple[str, ...]
    functions: tuple[str, ...] = ()  # If any are given, only they are recorded, with their locals.


@dataclass(frozen=True)
class Screening:
    """Screening asks a child to try mutants in forks, in place of running the tests."""

    mutants: tuple[Version, ...]
    exceptions: Mapping[str, str]  # This maps each failing test to its exception's name.
    seconds: float
    enough: int = 0  # It stops once so many mutants pass; 0 is no limit.


@dataclass(frozen=True)
class PackedCall:
    """A PackedCall is a call that a test made, with the inputs that were invented from it."""

    path: str
    module: str
    name: str
    parameters: tuple[str, ...]
    test: str  # This test made the call.
    count: int  # There are this many inputs.
    inputs: str  # They are pickled, so only a contained fork reads them. The parent never does.


@dataclass(frozen=True)
class Comparing:
    """Comparing asks a child to run invented inputs in forks, in place of the tests."""

    tests: Mapping[str, int]  # This maps each node id to the most variants to run.
    calls: Mapping[str, PackedCall]  # The keys come back as `TrialsMade.subject`.
    test_files: tuple[str, ...]
    traced: tuple[str, ...]  # In these files, each line that a test runs is noted.
    seconds: float  # As a backstop, the tests get this much of a Meter's time, and so do the calls.


@dataclass(frozen=True)
class Challenging:
    """Challenging asks a child to run a model's test module in forks, in place of the tests."""

    path: str  # The child writes the module here. The job's tests must lie in the same folder.
    text: str
    is_contained: bool
    seconds: float = 0.0  # Each test gets this long, with its fixtures.


@dataclass(frozen=True)
class Job:
    """A Job tells a child which tests to run, how to run them, and what to report."""

    tests: tuple[str, ...] | None = None  # None runs the whole selection.
    without: tuple[str, ...] = ()  # These tests, or test functions, are left out.
    # "suite" ignores the command line's paths and -k. "as typed" insists that its paths exist.
    scope: Literal["selection", "suite", "as typed"] | None = None  # None is the session's.
    order: Literal["pytest", "files", "tests"] = "pytest"  # The last two follow `tests`.
    hash_seed: str | None = None  # None is the session's.
    most_failures: int = 0  # The run stops after so many; 0 is no limit.
    parallel: bool = False  # The user's xdist workers are used, if there are any.
    lists_all: bool = False  # The whole selection is listed, though only `tests` run.
    hides_cwd: bool = False  # The working folder is not importable, as under a plain `pytest`.
    trace: bool = False  # This asks for the call map.
    # This asks for `RanLines` about these lines of each file.
    lines: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    measures_coverage: bool = False  # The user's coverage limit then counts in the exit status.
    checks_reach: bool = False  # This asks for `Gap` and `Loaded` messages.
    lists_migrations: bool = False  # This asks for the migrations that Django finds missing.
    # This asks for `DeadImports` among these, each a module or `module:name`.
    imports: tuple[str, ...] = ()
    patched: tuple[str, ...] = ()  # This asks which of these Python files were `Imported`.
    is_contained: bool = False  # The whole child is contained, before it loads any project code.
    changes_schema: bool = False  # Django then gets a test database under another name.
    watching: Watching | None = None
    recording: Recording | None = None
    screening: Screening | None = None
    comparing: Comparing | None = None
    challenging: Challenging | None = None
    # The runner fills in the rest when it sends the job.
    random_seed: int | None = None
    may_name_new_tests: bool = False
    root: str = ""
    top: str = ""  # The copy's top lies above its root if more of the repository was copied.
    origin: str = ""  # This is the user's folder that `root` stands for.
    workspace: str = ""  # This holds the copy, and the folders of all children.
    folder: str = ""  # This holds the child's job, messages and temporary files.


@dataclass(frozen=True)
class Alive:
    """Alive says only that the child still works, which restarts the parent's time limit."""


@dataclass(frozen=True)
class WorkersStarted:
    """WorkersStarted gives the number of xdist workers, which raises the memory limit."""

    number: int


@dataclass(frozen=True)
class Collected:
    """Collected says that a file, a folder or a class was collected without an error."""

    nodeid: str


@dataclass(frozen=True)
class Listed:
    """Listed names every test of the selection, including those that the job does not run."""

    nodeids: tuple[str, ...]


@dataclass(frozen=True)
class Began:
    """Began says that a test is starting, so that a hang or a crash can be placed."""

    nodeid: str
    seconds_since_start: float


@dataclass(frozen=True)
class Subtests:
    """Subtests holds a digest of the description of each subtest, by how it ended."""

    passed: tuple[int, ...] = ()
    failed: tuple[int, ...] = ()


NO_SUBTESTS = Subtests()


@dataclass(frozen=True)
class Finished:
    """A test has ended, or a collector has failed or skipped itself."""

    nodeid: str
    status: Status
    seconds: float = 0.0
    failure: Failure | None = None
    case: int = 0  # This is a digest of its parameters.
    calls: tuple[str, ...] | None = None  # It is None in a run that is not traced.
    calls_at_import: tuple[str, ...] = ()
    subtests: Subtests | None = None  # They are sent only for a test that fails.
    failed_phases: tuple[str, ...] = ()  # These are "setup", "call", "subtest" or "teardown".


@dataclass(frozen=True)
class Warned:
    """Warned follows the `Finished` of a failing test, once for each warning that it issued."""

    nodeid: str
    text: str


@dataclass(frozen=True)
class DeadImports:
    """DeadImports holds those of the job's `imports` that no longer resolve."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Imported:
    """Imported holds those of the job's `patched` files that a process imported."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class SecretsFound:
    """SecretsFound holds values that the parent must redact from now on."""

    secrets: tuple[Secret, ...]


@dataclass(frozen=True)
class UsedOutside:
    """UsedOutside names files that the tests used in the repository, beyond pytest's root."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Watched:
    """Watched answers a `Watching` job, at the end of the session."""

    opened: tuple[Opened, ...] = ()
    tampered: tuple[str, ...] = ()  # Changed code replaced these framework objects and tests.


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
    """Recorded holds the calls of one test of a `Recording` job."""

    nodeid: str
    calls: Mapping[str, Calls]  # The keys are `path::Qualified.name`.


@dataclass(frozen=True)
class RanLines:
    """RanLines says which of the job's `lines` a test ran, by path."""

    nodeid: str  # It is empty for the lines that ran during collection.
    lines: Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Sampled:
    """Sampled follows the watched tests, if they made calls worth altering."""

    calls: tuple[PackedCall, ...] = ()
    equalities: tuple[Equality, ...] = ()


@dataclass(frozen=True)
class Screened:
    """Screened follows each mutant of a `Screening` job, and holds the totals so far."""

    tried: int = 0
    passing: tuple[int, ...] = ()  # These are positions among the mutants.
    blocked: tuple[int, ...] = ()  # These mutants reached outside their process.
    uncontainable: tuple[str, ...] = ()  # These tests end otherwise when they are contained.


@dataclass(frozen=True)
class TrialsMade:
    """TrialsMade holds the trials of one test or one call of a `Comparing` job."""

    subject: str
    trials: tuple[Trial, ...]  # The first has the unaltered input. Without it, there are none.
    is_complete: bool  # There was time for all the inputs.
    was_blocked: bool  # Some input reached outside its process.


@dataclass(frozen=True)
class Ended:
    """Ended says that pytest has finished its session in the usual way."""

    cut_short: bool  # The run stopped at `most_failures`.


ChildMessage = (
    Alive
    | WorkersStarted
    | Collected
    | Listed
    | Began
    | Finished
    | Warned
    | DeadImports
    | Imported
    | SecretsFound
    | UsedOutside
    | Watched
    | Loaded
    | Gap
    | DjangoFound
    | Recorded
    | RanLines
    | Sampled
    | Screened
    | TrialsMade
    | Ended
)
Send = Callable[[ChildMessage], None]
_KINDS: dict[str, type[ChildMessage]] = {kind.__name__: kind for kind in get_args(ChildMessage)}
_encode = json.JSONEncoder(default=vars).encode  # A test may mock `json.dumps` later.


def encoded(message: ChildMessage) -> bytes:
    """Return a message as one line of JSON."""
    return _encode([type(message).__name__, message]).encode() + b"\n"


def decoded(line: bytes) -> ChildMessage:
    """Return the message that a line holds, or raise ValueError."""
    try:
        kind, fields = json.loads(line)
        return revive(_KINDS[kind], fields)
    except (KeyError, TypeError) as error:
        raise ValueError(error) from None
