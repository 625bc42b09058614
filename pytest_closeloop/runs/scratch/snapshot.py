"""Tells whether the user has saved anything since the project was copied."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...settings import Settings
from . import inventory
from .inventory import Inventory


@dataclass(frozen=True)
class Snapshot:
    """A Snapshot remembers the user's files as they were when they were copied."""

    root: Path
    settings: Settings
    copied: Inventory
    outputs: frozenset[str]  # Files that pytest's own run was writing, such as a log.
    temp_folder: Path

    def changed_since(self) -> list[str]:
        """Return the files that were saved, added or removed since the copy.

        An ignored file counts only if it is Python code, or private like `.env`.
        """
        then = _stamps(self.copied)
        settings = replace(self.settings, max_copy_mb=math.inf)
        beside = self.copied.neighbours
        now = _stamps(inventory.take(self.root, settings, skip=self.temp_folder, neighbours=beside))
        changed = {path for path, _ in then.items() ^ now.items()}
        return sorted(p for p in changed if p not in self.outputs or p.endswith(".py"))


def _stamps(listed: Inventory) -> Mapping[str, tuple[int, int]]:
    """Return the size and modification time of each file whose change would count."""
    return {
        path: (status.st_size, status.st_mtime_ns)
        for path, status in listed.files.items()
        if path in listed.visible or path.endswith(".py") or inventory.is_private(path)
    }
