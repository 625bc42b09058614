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
    changed: Mapping[str, bytes] = field(default_factory=dict)
    _sources: dict[tuple[str, bytes | None], Source] = field(default_factory=dict, repr=False)

    def __contains__(self, path: str) -> bool:
        return path in self.original_paths or path in self.changed

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.original_paths | self.changed.keys())

    def read(self, path: str) -> bytes | None:
        if path not in self:
            return None
        return self.changed[path] if path in self.changed else self.read_original(path)

    def source(self, path: str) -> Source:
        """The file, parsed at most once; empty if it is not in the tree."""
        key = path, self.changed.get(path)
        if key not in self._sources:
            self._sources[key] = Source(path, self.read(path) or b"")
        return self._sources[key]

    def after(self, patch: Patch) -> "Tree":
        return replace(self, changed={**self.changed, **{c.path: c.after for c in patch.changes}})

    def patch(self) -> Patch:
        """All that differs from the user's files."""
        original = replace(self, changed={})
        changes = (FileChange(p, original.read(p), data) for p, data in self.changed.items())
        return Patch(tuple(change for change in changes if change.before != change.after))
