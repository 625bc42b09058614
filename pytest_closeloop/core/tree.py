"""Describes one version of the project's files, as the difference from the user's own."""

import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from ..patches import FileChange, Patch
from .source import Source

LINK = stat.S_IFLNK
_REVISIONS = count(1)


@dataclass(frozen=True)
class Blob:
    """A Blob is one version of a file, or of a symbolic link."""

    data: bytes  # For a link, this is its target.
    mode: int | None = None  # Permission bits, or LINK. None keeps those of the user's file.


@dataclass(frozen=True)
class Tree:
    """A Tree is a read-only view of the project: the user's files, with some of them replaced.

    Fixers, rules and reports read the project only through a tree, so key files, git-ignored
    files and links are not `in` it. A tree can still replace one of those: the path is then in
    `changed` and in `unlisted`, and only the scratch copy gets its content.
    """

    original_paths: frozenset[str]
    read_original: Callable[[str], bytes]
    hidden: Callable[[str], bool] = lambda path: False  # Says which paths must not be created.
    changed: Mapping[str, bytes | None] = field(default_factory=dict)  # None is a deleted file.
    moved: Mapping[str, str] = field(default_factory=dict)  # Maps a file's new path to its first.
    original_mode: Callable[[str], int | None] = lambda path: None
    # Modes that replace the original ones.
    modes: Mapping[str, int | None] = field(default_factory=dict)
    unlisted: frozenset[str] = frozenset()
    # Each edit gives the tree a new number, so two trees with the same number hold the same files.
    revision: int = field(default=0, compare=False)
    commit: str = ""  # If the tree is a commit's, git in the scratch copy stands at that commit.
    _sources: dict[tuple[str, bytes | None], Source] = field(default_factory=dict, repr=False)

    def __contains__(self, path: str) -> bool:
        if path in self.changed:
            return self.changed[path] is not None and path not in self.unlisted
        return path in self.original_paths

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in self.original_paths | self.changed.keys() if path in self)

    def read(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if the tree lacks it."""
        if path not in self:
            return None
        return self.changed[path] if path in self.changed else self.read_original(path)

    def lacks(self, path: str) -> bool:
        """Say whether this tree is known not to have a path that another version of it has."""
        return path in self.changed and self.changed[path] is None

    def mode(self, path: str) -> int | None:
        """Return a file's permissions, which move with it, or None for a new file."""
        return self.modes.get(path) or self.original_mode(self.moved.get(path, path))

    def source(self, path: str) -> Source:
        """Return the file, which is parsed at most once. It is empty if the tree lacks it."""
        key = path, (self.read(path) or b"") if path in self.changed else None
        if key not in self._sources:
            self._sources[key] = Source(path, self.read(path) or b"")
        return self._sources[key]

    def blobs(self, paths: Iterable[str]) -> dict[str, Blob | None]:
        """Return these `changed` files as the scratch copy must hold them. None is no file."""
        contents = {path: self.changed[path] for path in paths}
        return {p: None if d is None else Blob(d, self.mode(p)) for p, d in contents.items()}

    def with_blobs(self, blobs: Mapping[str, Blob | None]) -> "Tree":
        """Return the tree with these files replaced, added or, for None, deleted."""
        contents = {path: blob.data if blob else None for path, blob in blobs.items()}
        modes = {path: blob.mode if blob else None for path, blob in blobs.items()}
        changed, modes = {**self.changed, **contents}, {**self.modes, **modes}
        return replace(self, changed=changed, modes=modes, commit="", revision=next(_REVISIONS))

    def after(self, patch: Patch) -> "Tree":
        """Return the tree with a patch applied."""
        changed = {**self.changed, **{change.path: change.content for change in patch.changes}}
        moved = {new: self.moved.get(old.path, old.path) for new, old in patch.moves.items()}
        moved = {new: old for new, old in self.moved.items() if changed[new] is not None} | moved
        return replace(self, changed=changed, moved=moved, commit="", revision=next(_REVISIONS))

    def patch(self) -> Patch:
        """Return the patch that turns the user's files into this tree."""
        return self.since(replace(self, changed={}, moved={}, revision=0))

    def since(self, base: "Tree") -> Patch:
        """Return the patch that turns an earlier tree into this one. It has no unlisted file."""
        in_base = {first: last for last, first in base.moved.items()}
        changes = []
        for path, data in self.changed.items():
            if path in self.unlisted or (before := base.read(path)) == data:
                continue
            first = self.moved.get(path, "") if before is None else ""
            origin = in_base.get(first, first)
            mode = base.mode(origin or path) if origin or data is None else None
            changes.append(FileChange(path, before, data or b"", data is None, origin, mode))
        return Patch(tuple(changes))
