"""What git knows of the project. Nothing here changes the repository."""

import os
import subprocess
from pathlib import Path

from ..core.tree import Tree
from ..patches import FileChange

_MOST_FILES = 40  # More is a large rewrite, which points nowhere.


def output_of(root: Path, *args: str) -> bytes | None:
    """The output of a read-only git command, or None where git or a repository is missing."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None
    try:
        command = ["git", "--no-optional-locks", *args]
        return subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return None


def prefix(root: Path) -> str:
    """The project's folder within its repository, with a closing slash; empty at the top."""
    return os.fsdecode(output_of(root, "rev-parse", "--show-prefix") or b"").rstrip("\n")


def uncommitted(root: Path, tree: Tree) -> dict[str, FileChange]:
    """The Python files that differ from the last commit: a likely cause of a new failure."""
    listed = output_of(root, "diff", "--name-only", "--relative", "-z", "HEAD", "--", "*.py") or b""
    paths = [path for path in os.fsdecode(listed).split("\0") if path in tree]
    if len(paths) > _MOST_FILES:
        return {}
    return {path: FileChange(path, committed(root, path), tree.source(path).data) for path in paths}


def committed(root: Path, path: str) -> bytes | None:
    """A file as the last commit has it, perhaps under the name that it had then."""
    if (data := output_of(root, "cat-file", "blob", f"HEAD:./{path}")) is not None:
        return data
    renames = output_of(
        root, "diff", "--name-status", "-M", "--diff-filter=R", "--relative", "-z", "HEAD"
    )
    words = os.fsdecode(renames or b"").split("\0")  # A score, the old name, the new one.
    former = dict(zip(words[2::3], words[1::3], strict=True)).get(path)
    return output_of(root, "cat-file", "blob", f"HEAD:./{former}") if former else None
