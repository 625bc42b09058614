"""What the user has done since the last commit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..patches import FileChange


@dataclass(frozen=True)
class Work:
    renamed: Mapping[str, str] = field(default_factory=dict)  # The new path of each, by its old.
    deleted: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    changes: Mapping[str, FileChange] = field(default_factory=dict)  # Of Python files.
