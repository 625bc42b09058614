"""Asks git about the project. No caller may use this to change the user's repository."""

import os
import re
import subprocess
from pathlib import Path

from ..core.repository import from_root, is_outside, prefix_of, top_of
from ..core.text import clip
from ..core.tree import Tree
from ..core.work import Work
from ..patches import FileChange
from ..records import Halt

# git sets these for its hooks. They would lead a later git command to the wrong repository.
HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX", "GIT_COMMON_DIR")
LIST_IGNORED = ("ls-files", "-z", "-oi", "--exclude-standard", "--directory")
_MOST_FILES = 40  # More is a large rewrite, which points nowhere.


def ask_git(
    folder: Path, *args: str, index: str = "", given: bytes = b"", seconds: float = 300
) -> bytes:
    """Return the output of a git command, or raise Halt with git's own reason.

    `index` is the path of an index file to use in place of the usual one.
    """
    env = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    env |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
    env |= {"GIT_INDEX_FILE": index} if index else {}
    command = ["git", "--no-optional-locks", *args]
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, input=given, capture_output=True, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Halt("error", f"git could not be run: {error}") from None
    # When a filter that is not marked as required fails, git exits with 0 and the wrong content.
    if done.returncode or re.search(rb"(?m)^error: .*filter", done.stderr):
        reason = clip(done.stderr.decode(errors="replace").strip(), 1000)
        raise Halt("error", f"`git {args[0]}` failed, so the change cannot be read:\n{reason}")
    return done.stdout


def output_of(root: Path, *args: str, given: bytes = b"") -> bytes | None:
    """Return the output of a read-only git command, or None if there is none to be had."""
    if not (top_of(root) / ".git").exists():
        return None
    try:
        return ask_git(root, *args, given=given, seconds=20)
    except Halt:
        return None


def other_checkouts(root: Path) -> tuple[Path, ...]:
    """Return the top folders of the repository's other worktrees."""
    listing = os.fsdecode(output_of(root, "worktree", "list", "--porcelain") or b"")
    tops = (Path(name).resolve() for name in re.findall(r"(?m)^worktree (.+)\n(?!bare)", listing))
    return tuple(top for top in tops if top != top_of(root))


def status(root: Path, tree: Tree) -> Work:
    """Return what the user has done since the last commit, as far as a fixer may see it."""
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


def messages_since(root: Path, commit: str) -> str:
    """Return the messages of the commits between one and HEAD, oldest first."""
    log = commit and output_of(
        root, "log", "--reverse", "--no-merges", "--format=%B", f"{commit}.."
    )
    return (log or b"").decode(errors="replace").strip()


def committed(root: Path, path: str) -> bytes | None:
    """Return a file as the last commit has it, perhaps under the name that it had then."""
    if (data := output_of(root, "cat-file", "blob", f"HEAD:./{path}")) is not None:
        return data
    renames = output_of(
        root, "diff", "--name-status", "-M", "--diff-filter=R", "--relative", "-z", "HEAD"
    )
    words = os.fsdecode(renames or b"").split("\0")  # A score, the old name, the new one.
    former = dict(zip(words[2::3], words[1::3], strict=True)).get(path)
    return output_of(root, "cat-file", "blob", f"HEAD:./{former}") if former else None
