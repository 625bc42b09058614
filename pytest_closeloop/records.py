"""The data that passes between stages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

Stage = Literal["endpoint", "reply form", "edit", "guard", "approval", "tests", "checks"]
Outcome = Literal["fixed", "partial", "unfixed", "green"]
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


class Halt(Exception):
    """Ends the loop. The message says what happened and what the user can do."""

    def __init__(self, stop: Stop, message: str) -> None:
        super().__init__(message)
        self.stop: Stop = stop


@dataclass(frozen=True)
class Invocation:
    """How the user ran pytest: enough to run it the same way elsewhere."""

    root: Path
    cwd: Path
    args: tuple[str, ...] = ()
    command: str = "pytest"  # For the user to run the same tests again, without our flags.
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    ini: Path | None = None
    cwd_importable: bool = False  # As with `python -m pytest`.
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    testpaths: tuple[str, ...] = ()
    plugin_files: tuple[str, ...] = ()
    plugins_import_project: bool = False  # Before any conftest does.
    has_cache: bool = True
    named_paths: tuple[str, ...] = ()  # On the command line; from the root.
    has_keyword: bool = False  # -k
    has_coverage_gate: bool = False  # pytest-cov fails the run below some percentage.
    takes_a_short_cut: bool = False  # --lf or --sw
    random_seed: int | None = None
    started: float = 0.0
    seconds: float = 0.0  # That the run took.
    used_outside: tuple[str, ...] = ()  # Files elsewhere in the repository that the tests opened.
    hint: str = ""  # For the model.
    # Only `closeloop verify` sets the rest.
    needs: tuple[str, ...] = ()  # These paths are copied if they fit, though ignored or outside.
    other_checkouts: tuple[Path, ...] = ()  # Imports from these worktrees go to the copy too.
    may_name_new_tests: bool = False  # A path in `args` may not exist in the old tree.


@dataclass(frozen=True)
class Frame:
    """One traceback entry inside the project. `path` is relative to the root."""

    path: str
    line: int
    function: str
    code: str = ""
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """Why one test, or the collection of one file, failed."""

    nodeid: str
    phase: str  # collect, setup, call or teardown
    exception: str
    message: str
    frames: tuple[Frame, ...] = ()
    lineage: tuple[str, ...] = ()  # The exception's class and its bases.
    compared: tuple[str, ...] = ()  # A failed comparison: left, operator, right.
    missing_name: str = ""  # Of a NameError, AttributeError or ImportError.
    similar_names: tuple[str, ...] = ()
    output: str = ""
    test: str = ""  # path::Qualified.name
    fixtures: tuple[str, ...] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    hint: str = ""
    exempt: bool = False  # Marked to stay out of repair.
    cause_frames: tuple[Frame, ...] = ()  # Where a chain of errors began.
    raised_in: str = ""  # As `module::name`, if that is installed code.
    signature: str = ""  # Of a function that was called wrongly, after its `module::name`.

    @property
    def headline(self) -> str:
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
    """Source that a fixer may see, and why it was chosen."""

    path: str
    name: str  # Empty for the whole file.
    score: float = 0.0
    reason: str = ""
    is_partial: bool = False  # Only some of its lines were shown.

    @property
    def target(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path


@dataclass(frozen=True)
class Brief:
    """A task for a model."""

    text: str
    shown: tuple[Excerpt, ...]


@dataclass(frozen=True)
class Block:
    """Whole definitions. `path` and `name` are empty where the reply gave none."""

    path: str
    name: str
    code: str


@dataclass(frozen=True)
class Replacement:
    """With no old text, it creates the file."""

    path: str
    old: str
    new: str
    # For a hunk of a diff. Its other two fields only decide between places that are alike.
    whole_lines: bool = False
    below: tuple[str, ...] = ()  # Lines that stand somewhere above it, in this order.
    line: int = 0


@dataclass(frozen=True)
class Deletion:
    path: str
    name: str = ""  # Of a definition; empty for the whole file.


@dataclass(frozen=True)
class Move:
    path: str
    to: str


Edit = Block | Replacement | Deletion | Move


@dataclass(frozen=True)
class Finding:
    """A guard's doubt. A flag keeps the patch for review; `reject` drops it."""

    rule: str
    path: str
    line: int
    message: str
    reject: bool = False


@dataclass(frozen=True)
class Proposal:
    """Edits that a fixer wants tried."""

    edits: tuple[Edit, ...] = ()
    explanation: str = ""
    shown: tuple[Excerpt, ...] = ()  # What a block with no heading may refer to.
    doubts: tuple[Finding, ...] = ()  # The fixer's own.
    must_fix_all: bool = False  # A guess that cures only part of its group is no base to build on.
    more: bool = False  # More edits follow, so it joins the draft unrun.
    is_guess: bool = False  # Its author is more likely to hide an error than to cure it.


@dataclass(frozen=True)
class Verdict:
    """What came of one attempt. With no `fault`, the candidate is strictly better."""

    fault: Stage | None = None
    message: str = ""
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()  # Those that explain a miss.
    findings: tuple[Finding, ...] = ()
    evidence: tuple[str, ...] = ()
    calls: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Of failures that moved.
    inconclusive: bool = False  # The miss may not be the patch's fault, so it is not remembered.
    uncovered: int = 0  # Tests that pass now, and that a collection error in `fixed` had hidden.


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """One question to a model. Secrets are already redacted."""

    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float
    seconds: float  # The time that the session has left.
    needs_temperature: bool = False  # Else an endpoint is left to its own.

    @property
    def characters(self) -> int:
        return sum(len(message.content) for message in self.messages)


@dataclass(frozen=True)
class Reply:
    """A model's answer. Token counts that are None are estimated."""

    text: str
    cut_off: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0
    cost_usd: float | None = None
    cache_write_tokens: int = 0  # These and the cached ones are among the prompt's.


class Model(Protocol):
    """What `pytest_closeloop_model` returns. An attribute `window` may give its size in tokens."""

    def complete(self, request: Request) -> Reply | str: ...


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float
    cache_write: float = 0.0  # If it is less than `input`, that counts.

    @property
    def dearest_input(self) -> float:
        return max(self.input, self.cache_write)


def function_of(nodeid: str) -> str:
    """The node id without its parameters."""
    path, separator, name = nodeid.partition("::")
    return path + separator + name.partition("[")[0]


def collectors_of(nodeid: str) -> list[str]:
    """The node itself, and every id that it could have been collected from."""
    ends = [found.start() for found in re.finditer("::|/", nodeid)]
    return ["", ".", *(nodeid[:end] for end in ends), nodeid]
