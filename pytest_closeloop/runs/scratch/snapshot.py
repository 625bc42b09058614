"""The project as it was copied, to tell whether the user has saved anything since."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...settings import Settings
from . import inventory
from .inventory import Inventory


@dataclass(frozen=True)
class Snapshot:
    root: Path
    settings: Settings
    copied: Inventory
    outputs: frozenset[str]  # Files that pytest's own run was writing, such as a log.
    temp_folder: Path

    def changed_since(self) -> list[str]:
        """Files that were saved, added or removed. Ignored ones count if code or `.env`."""
        then = _stamps(self.copied)
        settings = replace(self.settings, max_copy_mb=math.inf)
        beside = self.copied.neighbours
        now = _stamps(inventory.take(self.root, settings, skip=self.temp_folder, neighbours=beside))
        changed = {path for path, _ in then.items() ^ now.items()}
        return sorted(p for p in changed if p not in self.outputs or p.endswith(".py"))


def _stamps(listed: Inventory) -> Mapping[str, tuple[int, int]]:
    return {
        path: (status.st_size, status.st_mtime_ns)
        for path, status in listed.files.items()
        if path in listed.visible or path.endswith(".py") or inventory.is_private(path)
    }
