"""The user's uncommitted changes: a likely cause of a new failure, and work to be spared."""

import os
from pathlib import Path

from ..patches import FileChange
from ..tree import Tree
from .inventory import git

_MOST_FILES = 40  # More is a large rewrite, which points nowhere.


def uncommitted(root: Path, tree: Tree) -> dict[str, FileChange]:
    listed = git(root, "diff", "--name-only", "--relative", "-z", "HEAD", "--", "*.py") or b""
    paths = [path for path in os.fsdecode(listed).split("\0") if path in tree]
    if len(paths) > _MOST_FILES:
        return {}
    return {path: FileChange(path, committed(root, path), tree.source(path).data) for path in paths}


def committed(root: Path, path: str) -> bytes | None:
    """A file as the last commit has it, perhaps under the name that it had then."""
    if (data := git(root, "cat-file", "blob", f"HEAD:./{path}")) is not None:
        return data
    renames = git(
        root, "diff", "--name-status", "-M", "--diff-filter=R", "--relative", "-z", "HEAD"
    )
    words = os.fsdecode(renames or b"").split("\0")  # A score, the old name, the new one.
    former = dict(zip(words[2::3], words[1::3], strict=True)).get(path)
    return git(root, "cat-file", "blob", f"HEAD:./{former}") if former else None
