"""The project's files as fixers may see them, with the fixes verified so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..patches import FileChange, Patch
from .source import Source


@dataclass(frozen=True)
class Tree:
    """A read-only view. Private, git-ignored and outside files are not in it."""

    original_paths: frozenset[str]
    read_original: Callable[[str], bytes]
    hidden: Callable[[str], bool] = lambda path: False  # Paths that must not be created.
    changed: Mapping[str, bytes | None] = field(default_factory=dict)  # None is a deleted file.
    moved: Mapping[str, str] = field(default_factory=dict)  # The first path of each, by its last.
    original_mode: Callable[[str], int | None] = lambda path: None
    _sources: dict[tuple[str, bytes | None], Source] = field(default_factory=dict, repr=False)

    def __contains__(self, path: str) -> bool:
        if path in self.changed:
            return self.changed[path] is not None
        return path in self.original_paths

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in self.original_paths | self.changed.keys() if path in self)

    def read(self, path: str) -> bytes | None:
        if path not in self:
            return None
        return self.changed[path] if path in self.changed else self.read_original(path)

    def mode(self, path: str) -> int | None:
        """A file's permissions, which move with it. None for a new file."""
        return self.original_mode(self.moved.get(path, path))

    def source(self, path: str) -> Source:
        """The file, parsed at most once; empty if it is not in the tree."""
        key = path, (self.changed[path] or b"") if path in self.changed else None
        if key not in self._sources:
            self._sources[key] = Source(path, self.read(path) or b"")
        return self._sources[key]

    def after(self, patch: Patch) -> "Tree":
        changed = {**self.changed, **{change.path: change.content for change in patch.changes}}
        moved = {new: self.moved.get(old.path, old.path) for new, old in patch.moves.items()}
        kept = {new: old for new, old in self.moved.items() if changed[new] is not None}
        return replace(self, changed=changed, moved=kept | moved)

    def patch(self) -> Patch:
        """All that differs from the user's files."""
        return self.since(replace(self, changed={}, moved={}))

    def since(self, base: "Tree") -> Patch:
        """All that differs from an earlier tree."""
        in_base = {first: last for last, first in base.moved.items()}
        changes = []
        for path, data in self.changed.items():
            if (before := base.read(path)) == data:
                continue
            first = self.moved.get(path, "") if before is None else ""
            origin = in_base.get(first, first)
            mode = base.mode(origin or path) if origin or data is None else None
            changes.append(FileChange(path, before, data or b"", data is None, origin, mode))
        return Patch(tuple(changes))
