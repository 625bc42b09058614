"""What git knows of the project. Nothing here changes the repository."""

import os
import re
import subprocess
from pathlib import Path

from ..core.repository import from_root, is_outside, prefix_of
from ..core.tree import Tree
from ..core.work import Work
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


def status(root: Path, tree: Tree) -> Work:
    """What the user has done since the last commit, as far as a fixer may see it."""
    prefix = prefix_of(root)
    parts = {".", *(re.sub(r"(?<!\.\.)/.*", "", p) for p in tree.paths if is_outside(p))}
    listed = output_of(root, "status", "--porcelain", "-z", "-uall", "--renames", "--", *parts)
    words = iter(os.fsdecode(listed or b"").split("\0")[:-1])
    renamed: dict[str, str] = {}
    deleted, new, changed = list[str](), list[str](), list[str]()
    for entry in words:
        code, path = entry[:2], from_root(entry[3:], prefix)
        former = from_root(next(words), prefix) if {"R", "C"} & set(code) else ""
        if "D" in code and path not in tree:
            deleted.append(former or path)
        elif path in tree and "R" in code:
            renamed[former] = path
        elif path in tree:
            (new if {"?", "A", "C"} & set(code) else changed).append(path)
    sources = [path for path in (*changed, *renamed.values()) if path.endswith(".py")]
    changes = {
        path: FileChange(path, committed(root, path), tree.source(path).data)
        for path in (sources if len(sources) <= _MOST_FILES else ())
    }
    return Work(renamed, tuple(deleted), tuple(new), tuple(changed), changes)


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
