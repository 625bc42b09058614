"""Reads old commits from git, and describes what one of them changed."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.diagnosis import Commit
from ..core.ids import file_of
from ..core.text import clip, some
from ..core.tree import Tree
from ..patches import FileChange, Patch
from ..records import Excerpt
from ..runs import git
from ..runs.changes.from_git import Base, read_change
from ..verify.change.sides import split_change
from .scene import Scene

MOST_COMMITS, _MOST_PATHS, _MOST_SUSPECTS = 200, 200, 12
_LONGEST_DIFF, _LONGEST_MESSAGE = 2500, 600
# A changed definition gains this share of the best score: if the failing tests ran it, if they ran
# or read its file, and otherwise.
_RAN, _IN_A_USED_FILE, _ELSEWHERE = 1.0, 0.7, 0.5


def ask(root: Path, *args: str) -> str:
    return (git.output_of(root, *args) or b"").decode(errors="replace").strip()


def list_commits(root: Path, *revisions: str) -> list[str]:
    """Return the newest commits along the first parents, the newest first."""
    return ask(root, "rev-list", "--first-parent", f"-{MOST_COMMITS}", *revisions, "--").split()


def positions_that_touch(root: Path, commits: list[str], paths: Collection[str]) -> set[int]:
    """Return the positions of the commits that change one of these files."""
    span = f"{commits[-1]}..{commits[0]}"
    listing = ("--literal-pathspecs", "rev-list", "--first-parent", span, "--")
    touching = set(ask(root, *listing, *sorted(paths)[:_MOST_PATHS]).split())
    return {position for position, commit in enumerate(commits) if commit in touching}


def read_file(root: Path, commit: str, path: str) -> bytes | None:
    return git.output_of(root, "cat-file", "blob", f"{commit}:./{path}")


def read_tree(commit: str, scene: Scene) -> Tree:
    """Return the project as a commit has it, beside the user's git-ignored files."""
    change, state = read_change(scene.root, Base(commit, commit)), scene.state
    return split_change(
        change, state.tree, scene.reruns.runner.scratch.inventory, state.roles, ()
    ).old


def read_commit(root: Path, commit: str, before: Tree, after: Tree) -> tuple[Commit, str]:
    """Return a commit with its patch, and the rest of its message."""
    changes = (
        FileChange(path, old, new or b"", deleted=new is None)
        for path in sorted({*before.changed, *after.changed})
        if (old := before.read(path)) != (new := after.read(path))
    )
    subject, _, body = ask(root, "log", "-1", "--format=%s%n%b", commit, "--").partition("\n")
    return Commit(commit, clip(subject, 200), Patch(tuple(changes))), clip(body, _LONGEST_MESSAGE)


def describe_what_matters(patch: Patch, used: Collection[str]) -> str:
    """Return the part of a diff that is nearest to the failing tests.

    `used` holds the definitions that they ran and the files that they read. The part is the changes
    to those definitions or else to their files, and the whole diff only if there are neither.
    """
    files = set(map(file_of, used))
    text = [c for c in patch.changes if b"\0" not in c.after + (c.before or b"")]
    inside = [_only_within(change, used) for change in text if change.path in files]
    nearest = [c for c in inside if c.before != c.after] or [c for c in text if c.path in files]
    shown = nearest or text
    others = [c.path for c in patch.changes if c.path not in {one.path for one in shown}]
    diff = clip(Patch(tuple(shown)).diff.rstrip(), _LONGEST_DIFF)
    return "\n".join([diff, *[f"It also changes {some(others)}."] * bool(others)]).strip()


def _only_within(change: FileChange, used: Collection[str]) -> FileChange:
    """Return a change without the edits that touch only functions that the tests did not run."""
    if not change.new.is_python or change.before is None or change.deleted:
        return change
    functions = [d for d in change.touched if d.kind == "function"]
    lines = list(change.new.lines)
    for start, end, new_start, new_end in reversed(change.spans):
        near = [d for d in functions if d.start - 1 <= new_end and new_start <= d.end]
        if not near or any(f"{change.path}::{d.name}" in used for d in near):
            lines[new_start:new_end] = change.old.lines[start:end]
    old, new = (
        "\n".join([*side, ""]).encode(errors="replace") for side in (lines, change.new.lines)
    )
    return replace(change, before=old, after=new)


def list_suspects(commit: Commit, used: Collection[str], tree: Tree) -> tuple[Excerpt, ...]:
    """Return what a commit changed and the tree still has, nearest to the failing tests first."""
    files, reason = set(map(file_of, used)), f"changed by commit {commit.id[:9]}"

    def changed() -> Iterator[Excerpt]:
        for change in (change for change in commit.patch.edited if change.path in tree):
            if change.new.is_python or change.path in files:
                present = [d.name for d in change.touched if tree.source(change.path).named(d.name)]
                for name in present if change.touched else [""]:
                    score = _IN_A_USED_FILE if change.path in files else _ELSEWHERE
                    suspect = Excerpt(change.path, name, score, reason)
                    yield replace(suspect, score=_RAN) if suspect.target in used else suspect

    return tuple(sorted(changed(), key=lambda suspect: -suspect.score)[:_MOST_SUSPECTS])


def describe_undoing(commit: Commit, fix: Patch) -> str:
    """Return a sentence if a fix takes back or rewrites lines of a commit, or else nothing."""
    added, removed = _changed_lines(commit.patch)
    now_added, now_removed = _changed_lines(fix)
    name = f'commit {commit.id[:9]}, "{commit.subject}"'
    if now_added & removed or (now_removed & added and not now_added):
        return f"The fix undoes lines of {name}. If that was deliberate, change the test instead."
    return f"The fix rewrites lines of {name}." if now_removed & added else ""


def _changed_lines(patch: Patch) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """Return the path and text of each line that a patch adds, and of each that it removes."""
    added, removed = set[tuple[str, str]](), set[tuple[str, str]]()
    for change in patch.changes:
        for start, end, new_start, new_end in change.spans:
            old, new = change.old.lines[start:end], change.new.lines[new_start:new_end]
            removed.update((change.path, line.strip()) for line in old if len(line.strip()) > 2)
            added.update((change.path, line.strip()) for line in new if len(line.strip()) > 2)
    return added - removed, removed - added
