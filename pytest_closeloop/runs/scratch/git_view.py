"""Gives the scratch copy a git repository of its own, which reads the user's history.

Packages ask git for their version, and tests ask it for the top folder. The view borrows the real
objects through `alternates`, which git only reads. Its refs, index and settings are copies.
"""

import os
import shutil
from pathlib import Path

from ..git import ask_git, output_of
from .temp_folder import remove

_SHARED_BY_WORKTREES = ("config", "refs", "packed-refs", "reftable", "shallow", "info")
_OF_ONE_WORKTREE = ("HEAD", "index", "sharedindex.*")
# The last value of a setting wins. A remote may be the real repository, so none can be reached.
_SETTINGS = """
[core]
    bare = false
    worktree = ..
    fsmonitor = false
[gc]
    auto = 0
[protocol]
    allow = never
[protocol "file"]
    allow = never
"""


class GitView:
    """A GitView is the `.git` folder in the copy of one repository or submodule."""

    def __init__(self, repository: Path, copy: Path) -> None:
        """Make the view. There is none if git cannot read the repository."""
        found = output_of(repository, "rev-parse", "--git-dir", "--git-common-dir") or b""
        self._sources = [repository / name for name in os.fsdecode(found).splitlines()]
        self.folder = copy / ".git"
        self._as_made: list[tuple[str, int]] | None = None
        self._commit = ""
        self.restore()

    def move_to(self, commit: str) -> None:
        """Put HEAD and the index at a commit. With none, they are as the user has them."""
        if commit != self._commit:
            self._commit, self._as_made = commit, None
            self.restore()

    def restore(self) -> None:
        """Make the view anew if a run has changed it, for example by adding a tag."""
        if not self._sources or self._stamps() == self._as_made:
            return
        own, shared = self._sources
        remove(self.folder)
        (self.folder / "objects" / "info").mkdir(parents=True)
        (self.folder / "objects/info/alternates").write_bytes(os.fsencode(shared / "objects"))
        for source, patterns in ((shared, _SHARED_BY_WORKTREES), (own, _OF_ONE_WORKTREE)):
            for path in (path for pattern in patterns for path in source.glob(pattern)):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, self.folder / path.name)
        with (self.folder / "config").open("a") as settings:
            settings.write(_SETTINGS)
        for words in (("read-tree",), ("update-ref", "HEAD")) if self._commit else ():
            ask_git(self.folder.parent, "-c", f"core.hooksPath={os.devnull}", *words, self._commit)
        self._as_made = self._stamps()

    def _stamps(self) -> list[tuple[str, int]]:
        """Return the path and modification time of everything in the view."""
        return sorted((str(path), path.lstat().st_mtime_ns) for path in self.folder.rglob("*"))
