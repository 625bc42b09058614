"""Defines the data that passes between stages. docs/architecture.md explains the terms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

# A Stage names the step at which an attempt missed.
Stage = Literal[
    "endpoint", "reply form", "edit", "guard", "approval", "tests", "checks", "challenge"
]
# An Ending says how a challenge test ended on one version of the code.
Ending = Literal["passed", "failed", "not run"]
# An Outcome says how much a session fixed. "green" means that there was nothing to fix.
Outcome = Literal["fixed", "partial", "unfixed", "green"]
# A Stop says why a session ended.
Stop = Literal[
    "success",
    "max_iterations",
    "no_progress",
    "degradation",
    "time",
    "budget",
    "cancelled",
    "gave_up",
    "endpoint_error",
    "not_reproduced",
    "exhausted",
    "error",
]


UNTESTED = "untested"  # With `--require-tests`, an untested line is a flag of this rule.


class Halt(Exception):
    """A Halt ends the loop. Its message says what happened and what the user can do."""

    def __init__(self, stop: Stop, message: str) -> None:
        super().__init__(message)
        self.stop: Stop = stop


@dataclass(frozen=True)
class Invocation:
    """An Invocation records how the user ran pytest, so that a child can run the same way."""

    root: Path
    cwd: Path
    args: tuple[str, ...] = ()
    command: str = "pytest"  # The command that runs the same tests again, without our flags.
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    ini: Path | None = None
    cwd_importable: bool = False  # Whether `cwd` is on sys.path, as with `python -m pytest`.
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    testpaths: tuple[str, ...] = ()
    plugin_files: tuple[str, ...] = ()  # The project's own pytest plugins.
    plugins_import_project: bool = False  # Whether project code is imported before any conftest.
    has_cache: bool = True  # Whether pytest's cache plugin is enabled.
    named_paths: tuple[str, ...] = ()  # The command line's paths and node ids, from the root.
    has_keyword: bool = False  # Whether `-k` was given.
    has_coverage_gate: bool = False  # pytest-cov fails the run below some percentage.
    takes_a_short_cut: bool = False  # Whether `--lf` or `--sw` was given.
    random_seed: int | None = None  # The seed that pytest-randomly used.
    started: float = 0.0  # When the run began, as `time.time()` gives it.
    seconds: float = 0.0  # How long the run took.
    used_outside: tuple[str, ...] = ()  # Files elsewhere in the repository that the tests opened.
    hint: str = ""  # The text of `--closeloop-hint`, for the model.
    # Only `closeloop verify` sets the rest.
    needs: tuple[str, ...] = ()  # These paths are copied if they fit, though ignored or outside.
    other_checkouts: tuple[Path, ...] = ()  # Imports from these worktrees go to the copy too.
    may_name_new_tests: bool = False  # A path in `args` may not exist in the old tree.


@dataclass(frozen=True)
class Frame:
    """A Frame is one traceback entry inside the project. `path` is relative to the root."""

    path: str
    line: int
    function: str
    code: str = ""
    values: Mapping[str, str] = field(default_factory=dict)  # Printed values, by name.


@dataclass(frozen=True)
class Failure:
    """A Failure says why one test, or the collection of one file, failed."""

    nodeid: str
    phase: str  # This is "collect", "setup", "call" or "teardown".
    exception: str
    message: str
    frames: tuple[Frame, ...] = ()
    lineage: tuple[str, ...] = ()  # The names of the exception's class and its bases.
    compared: tuple[str, ...] = ()  # A failed comparison's left side, operator and right side.
    missing_name: str = ""  # The name that a NameError, AttributeError or ImportError did not find.
    similar_names: tuple[str, ...] = ()  # Existing names that resemble `missing_name`.
    output: str = ""
    test: str = ""  # The test's definition, as `path::Qualified.name`.
    fixtures: tuple[str, ...] = ()  # The definitions of its fixtures, in the same form.
    parameters: Mapping[str, str] = field(default_factory=dict)
    hint: str = ""
    exempt: bool = False  # Whether the test is marked to stay out of repair.
    cause_frames: tuple[Frame, ...] = ()  # The frames of the error that began a chain of errors.
    raised_in: str = ""  # The installed code that raised the error, if any, as `module::name`.
    signature: str = ""  # The `module::name` and signature of a function that was called wrongly.
    suggestion: str = ""  # Python's own question about a missing name, as in "Did you mean: 'a'?"
    warnings: tuple[str, ...] = ()  # The warnings that the test issued, each with its place.

    @property
    def headline(self) -> str:
        """Return the exception's name and the first line of its message."""
        first = self.message.strip().partition("\n")[0]
        return f"{self.exception}: {first}" if first else self.exception

    @property
    def place(self) -> tuple[str, ...]:
        """Return what stays the same when one failure recurs, whatever values it prints."""
        if self.strikes_anywhere:
            return (self.exception, *(frame.path for frame in self.frames[:1]))
        return (self.exception, *(f"{f.path}:{f.code}" for f in self.frames[-1:]))

    @property
    def strikes_anywhere(self) -> bool:
        """Say whether a limit ended the test, at whichever line happened to be running."""
        is_timeout = self.exception == "Failed" and self.message.startswith("Timeout")
        return is_timeout or self.exception in ("RecursionError", "MemoryError")


@dataclass(frozen=True)
class Excerpt:
    """An Excerpt names source that a fixer may see, and says why it was chosen."""

    path: str
    name: str  # The qualified name of a definition; empty for the whole file.
    score: float = 0.0
    reason: str = ""
    is_partial: bool = False  # Only some of its lines were shown.

    @property
    def target(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


@dataclass(frozen=True)
class Brief:
    """A Brief is a task written out for a model, with the excerpts that it shows."""

    text: str
    shown: tuple[Excerpt, ...]


@dataclass(frozen=True)
class Block:
    """A Block is an edit made of whole definitions. `path` and `name` may be empty if unstated."""

    path: str
    name: str
    code: str


@dataclass(frozen=True)
class Replacement:
    """A Replacement is an edit that swaps old text for new. With no old text it creates a file."""

    path: str
    old: str
    new: str
    # The last three fields are set for a hunk of a diff. `below` and `line` only decide between
    # several places that match `old`.
    whole_lines: bool = False
    below: tuple[str, ...] = ()  # Lines that stand somewhere above the hunk, in this order.
    line: int = 0


@dataclass(frozen=True)
class Deletion:
    """A Deletion is an edit that removes a definition or a file."""

    path: str
    name: str = ""  # The name of the definition; empty for the whole file.


@dataclass(frozen=True)
class Move:
    """A Move is an edit that gives a file another path."""

    path: str
    to: str


Edit = Block | Replacement | Deletion | Move


@dataclass(frozen=True)
class Finding:
    """A Finding is an objection to a patch. With `reject` it drops the patch, else it flags it."""

    rule: str
    path: str
    line: int
    message: str
    reject: bool = False


@dataclass(frozen=True)
class Proposal:
    """A Proposal holds the edits that a fixer wants tried."""

    edits: tuple[Edit, ...] = ()
    explanation: str = ""
    shown: tuple[Excerpt, ...] = ()  # The excerpts that a block with no heading may refer to.
    doubts: tuple[Finding, ...] = ()  # The fixer's own doubts about its edits.
    # Whether the edits are refused if they cure only part of their group. A guess that does so is
    # no base to build on.
    must_fix_all: bool = False
    more: bool = False  # More edits follow, so these join the draft without being run.
    is_guess: bool = False  # The fixer is more likely to hide an error than to cure it.


@dataclass(frozen=True)
class Verdict:
    """A Verdict is the result of one attempt. With no `fault`, the candidate is an improvement."""

    fault: Stage | None = None
    message: str = ""
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()  # The failures that explain a miss.
    findings: tuple[Finding, ...] = ()
    evidence: tuple[str, ...] = ()
    # The functions that each test ran, for the tests that now fail in another way.
    calls: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    inconclusive: bool = False  # The miss may not be the patch's fault, so it is not remembered.
    uncovered: int = 0  # Tests that pass now, and that a collection error in `fixed` had hidden.


@dataclass(frozen=True)
class ChallengeTest:
    """A ChallengeTest is a test that a model wrote, and how it ends without and with a patch."""

    name: str  # The name of its function.
    before: Ending
    after: Ending
    source: str
    detail: str = ""  # How it fails with the patch, or why it was not run.
    objection: str = ""  # Why the fixer holds the test to be wrong.
    changed_patch: bool = False  # The fixer changed its patch so that this test would pass.


@dataclass(frozen=True)
class Untested:
    """Untested names a changed line that no test runs, or that can be altered unnoticed."""

    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Message:
    """A Message is one turn of a conversation with a model."""

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """A Request is one question to a model. Secrets are already redacted."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float
    seconds: float  # The time that the session has left.
    needs_temperature: bool = False  # If False, an endpoint may use its own default temperature.

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)


@dataclass(frozen=True)
class Reply:
    """A Reply is a model's answer. Token counts that are None are estimated."""

    text: str
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0
    cost_usd: float | None = None
    cache_write_tokens: int = 0  # `prompt_tokens` includes these and `cached_tokens`.


class Model(Protocol):
    """A Model is what `pytest_closeloop_model` returns.

    It may have an attribute `window`, which gives its context window in tokens.
    """

    def complete(self, request: Request) -> Reply | str: ...


@dataclass(frozen=True)
class Price:
    """A Price gives a model's rates in dollars per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float = 0.0  # A rate below `input` is charged as `input`.

    @property
    def dearest_input(self) -> float:
        """Return the most that a million tokens of a prompt can cost."""
        return max(self.input, self.cache_write)


def function_of(nodeid: str) -> str:
    """Return a node id without its parameters: `t.py::test_a[1]` gives `t.py::test_a`."""
    path, separator, name = nodeid.partition("::")
    return path + separator + name.partition("[")[0]


def collectors_of(nodeid: str) -> list[str]:
    """Return the node id itself, and the id of every folder, file and class above it."""
    ends = [found.start() for found in re.finditer("::|/", nodeid)]
    return ["", ".", *(nodeid[:end] for end in ends), nodeid]
