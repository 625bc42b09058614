"""What a child pytest process is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

JOB_VARIABLE = "PYTEST_CLOSELOOP_JOB"


@dataclass(frozen=True)
class Variant:
    """Another version of one file, to be swapped into a running process."""

    path: str
    text: str
    names: tuple[str, ...]  # The definitions that differ.


@dataclass(frozen=True)
class Job:
    tests: tuple[str, ...] | None = None  # None runs the whole selection.
    suite: bool = False  # Without the command line's paths and -k.
    as_typed: bool = False  # Just what the command line selects, and with its coverage limit.
    hash_seed: str | None = None  # None is the session's.
    order: Literal["pytest", "files", "tests"] = "pytest"  # The last two follow `tests`.
    most_failures: int = 0  # The run stops after so many; 0 is no limit.
    parallel: bool = False  # With the user's xdist workers, if there are any.
    trace: bool = False
    watch: bool = False  # Note opened files and replaced framework objects.
    test_files: tuple[str, ...] = ()  # Python files that are not the source under test.
    changed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Names, by path.
    replay: tuple[Variant, ...] = ()  # The old code, to compare on nearby inputs.
    screen: tuple[Variant, ...] = ()  # Mutants, to try in forks.
    screen_for: Mapping[str, str] = field(default_factory=dict)  # Failing tests' exceptions.
    screen_seconds: float = 0.0
    random_seed: int | None = None
    root: str = ""  # These three are filled in when the job is sent.
    origin: str = ""
    folder: str = ""
