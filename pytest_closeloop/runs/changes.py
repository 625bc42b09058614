"""Someone else's change, read from git or from a patch file. Neither is altered."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.repository import from_root, prefix_of, top_of
from ..patches import FileChange, Patch
from .git import output_of


class BadChange(Exception):
    """The base or the patch cannot be used. The message says why."""


@dataclass(frozen=True)
class Change:
    patch: Patch  # Paths are from pytest's root.
    is_applied: bool  # The working tree holds it.


def commit_of(root: Path, ref: str) -> str:
    if output_of(root, "rev-parse", "--git-dir") is None:
        raise BadChange(f"{root} is in no git repository. Without one, give --patch.")
    found = output_of(root, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")
    if not found:
        raise BadChange(f"git knows no commit {ref!r}. In a shallow clone, fetch it first.")
    return found.decode().strip()


def since(root: Path, commit: str) -> Change:
    """The working tree, untracked files included, against a commit."""
    top = top_of(root)
    tracked = output_of(top, "diff-index", "--numstat", "--no-renames", "-z", commit, "--")
    untracked = output_of(top, "ls-files", "--others", "--exclude-standard", "-z")
    if tracked is None or untracked is None:
        raise BadChange("git could not compare the working tree; see `git status`.")
    new = os.fsdecode(untracked).split("\0")[:-1]
    paths = [path for path in (*_paths_in(tracked), *new) if _is_plain_file(top / path)]
    wanted = [path for path in paths if "__pycache__/" not in path]  # Where nothing ignores it.
    # With filters, so that line endings are those of a checkout.
    before = {
        p: output_of(top, "cat-file", "--filters", f"{commit}:{p}") for p in wanted if p not in new
    }
    return Change(
        _patch({p: (before.get(p), _read(top / p)) for p in wanted}, prefix_of(root)), True
    )


def of_file(root: Path, file: Path) -> Change:
    """A patch for pytest's root or the repository's top. It may be applied already."""
    if not shutil.which("git"):
        raise BadChange("--patch needs git.")
    try:
        data = file.read_bytes() + b"\n"  # A pasted patch often lacks its last line's end.
    except OSError as error:
        raise BadChange(f"cannot read {file}: {error.strerror}") from None
    if not data.strip():
        return Change(Patch(), True)
    errors = []
    for is_applied in (False, True):
        for folder, prefix in dict.fromkeys(
            [(top_of(root), prefix_of(root)), (root.resolve(), "")]
        ):
            try:
                return Change(
                    _patch(_applied(data, folder, reverse=is_applied), prefix), is_applied
                )
            except subprocess.CalledProcessError as error:
                errors.append(" ".join(error.stderr.decode(errors="replace").split()))
    raise BadChange(f"{file} does not apply to the working tree: {errors[0]}")


_Sides = dict[str, tuple[bytes | None, bytes | None]]  # Before and after, by path.


def _applied(data: bytes, folder: Path, *, reverse: bool) -> _Sides:
    """Applies the patch to copies of the files that it names."""
    with TemporaryDirectory() as name:
        copy = Path(name).resolve()
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        env["GIT_CEILING_DIRECTORIES"] = str(copy.parent)

        def apply(*options: str) -> bytes:
            command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", *options]
            return subprocess.check_output(
                command, input=data, cwd=copy, env=env, stderr=subprocess.PIPE
            )

        paths = _paths_in(apply("--numstat", "-z") + apply("--numstat", "-z", "-R"))
        inside = [p for p in paths if ".." not in Path(p).parts and not os.path.isabs(p)]
        for path in (path for path in inside if (folder / path).is_file()):
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / path, copy / path)
        apply("--ignore-whitespace", *["-R"] * reverse)
        pairs = {
            p: (_read(folder / p), _read(copy / p)) for p in inside if _is_plain_file(copy / p)
        }
    return {path: (b, a) if reverse else (a, b) for path, (a, b) in pairs.items()}


def _paths_in(numstat: bytes) -> list[str]:
    entries = os.fsdecode(numstat).split("\0")[:-1]
    return list(dict.fromkeys(entry.split("\t", 2)[-1] for entry in entries))


def _is_plain_file(path: Path) -> bool:
    """Or nothing at all. Links and submodules stay as they are now."""
    return not path.is_symlink() and not path.is_dir()


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _patch(sides: _Sides, prefix: str) -> Patch:
    changes = [
        FileChange(from_root(path, prefix), before, after or b"", deleted=after is None)
        for path, (before, after) in sides.items()
        if before != after
    ]
    return Patch(tuple(_with_moves(changes)))


def _with_moves(changes: list[FileChange]) -> Iterable[FileChange]:
    """A new file with the bytes of a deleted one."""
    gone = {change.before: change.path for change in changes if change.deleted and change.before}
    for change in changes:
        is_new = change.before is None
        yield replace(change, moved_from=gone.pop(change.after, "")) if is_new else change
