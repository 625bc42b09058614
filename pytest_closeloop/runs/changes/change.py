"""Defines a change that someone else made, as two versions of the working tree."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...core.repository import from_root
from ...core.tree import LINK, Blob
from ...patches import digest

Blobs = dict[str, Blob | None]  # The key is a path, and None means that there is no such file.


class BadChange(Exception):
    """The base or the patch cannot be used. The message says why."""


@dataclass(frozen=True)
class Change:
    """A Change lists the files in which either of its two sides differs from the working tree.

    `old` and `new` have the same paths, which start at pytest's root. A path can be alike in
    both: with `--staged`, an untracked file is absent from both sides.
    """

    base: str  # Names the old side in a report.
    old: Mapping[str, Blob | None]
    new: Mapping[str, Blob | None]
    is_in_working_tree: bool = True  # The new side is exactly the user's files.
    absent: tuple[str, ...] = ()  # These changed, but are not checked out on either side.
    unrestorable: tuple[str, ...] = ()  # These were there before, and the old side lacks them.
    notes: tuple[str, ...] = ()
    commit: str = ""  # The old side is this commit's tree, unless the change is a patch file.

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """Return the files that differ between the two sides."""
        return tuple(sorted(path for path in self.new if self.old[path] != self.new[path]))

    @property
    def names(self) -> tuple[str, ...]:
        """Return all that a report lists as changed."""
        return tuple(sorted({*self.paths, *self.absent, *self.unrestorable}))

    @property
    def fingerprint(self) -> str:
        """Return a digest that differs for any two changes."""
        blobs = (side[path] for path in self.paths for side in (self.old, self.new))
        parts = [blob and (digest(blob.data), blob.mode) for blob in blobs]
        return digest(ascii((self.commit, self.names, parts)).encode())


def is_present(top: Path, path: str) -> bool:
    """Say whether git would see a file or a link at this path. It sees none behind a link."""
    file = top / path
    is_direct = os.path.realpath(file.parent) == str(file.parent)
    return is_direct and (file.is_symlink() or file.is_file())


def read_blob(top: Path, path: str) -> Blob | None:
    """Return a file or a link as it is on disk, or None if there is neither."""
    if not is_present(top, path):
        return None
    file = top / path
    if file.is_symlink():
        return Blob(os.fsencode(os.readlink(file)), LINK)
    return Blob(file.read_bytes())


def rebased(blobs: Blobs, prefix: str) -> Blobs:
    """Return the files with paths that start at pytest's root, not at the repository's top."""
    return {from_root(path, prefix): blob for path, blob in blobs.items()}
