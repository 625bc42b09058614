"""The user's uncommitted changes: the likeliest cause of a new failure."""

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
    return {
        path: FileChange(path, git(root, "show", f"HEAD:./{path}"), tree.source(path).data)
        for path in paths
    }
