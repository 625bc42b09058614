"""Defines the record of what the user has done since the last commit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..patches import FileChange


@dataclass(frozen=True)
class Work:
    """Work lists the user's uncommitted changes. Paths start at pytest's root."""

    renamed: Mapping[str, str] = field(default_factory=dict)  # Maps each old path to the new one.
    deleted: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    # The edits to changed and renamed Python files, by path. It is empty if there are very many.
    changes: Mapping[str, FileChange] = field(default_factory=dict)
