"""Reads a change from git: the working tree or the index, against a commit."""

import os
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ...core.repository import from_root, prefix_of, top_of
from ...core.text import some
from ...core.tree import LINK, Blob
from ...records import Halt
from ..command import SETTINGS_FILES
from ..git import LIST_IGNORED, ask_git, output_of
from ..scratch.inventory import CACHES, is_environment
from .change import BadChange, Blobs, Change, is_present, read_blob, rebased

_INDEX = ":0"  # It stands in place of a commit's id, as in `git cat-file blob :0:path`.
_MOST_BYTES = 500_000_000
_NO_FILE, _SUBMODULE = "000000", "160000"
_MODES = {"100644": 0o644, "100755": 0o755, "120000": LINK}
# Python or pytest loads these by name alone, so an ignored one still decides how the tests end.
_LOADED_BY_NAME = ("conftest.py", "sitecustomize.py", "usercustomize.py", *SETTINGS_FILES)


@dataclass(frozen=True)
class Base:
    """A Base is the commit that a change is compared with."""

    commit: str  # It is empty in a repository that has no commit yet.
    name: str
    note: str = ""


def find_base(root: Path, ref: str) -> Base:
    """Return the merge base of `ref` and HEAD, so that a branch answers only for its own work."""
    top = top_of(root)
    if not (top / ".git").exists():
        raise BadChange(f"{root} is in no git repository. Without one, give --patch.")
    ask_git(top, "rev-parse", "--git-dir")  # This raises git's reason, such as dubious ownership.
    commit = _output_line(
        top, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}"
    )
    if not commit and ref == "HEAD":
        return Base("", "an empty repository")
    if not commit:
        raise BadChange(f"git knows no commit {ref!r}. In a shallow clone, fetch it first.")
    shared = _output_line(top, "merge-base", commit, "HEAD")
    if shared and shared != commit:
        return Base(shared, f"the merge base with {ref} ({shared[:9]})")
    note = (
        f"{ref} and HEAD have no merge base here, so the change is compared with {ref} itself. "
        "In a shallow clone, fetch more of the history."
    )
    name = commit[:9] if commit.startswith(ref) else f"{ref} ({commit[:9]})"
    return Base(commit, name, "" if shared else note)


@dataclass(frozen=True)
class _Difference:
    """A difference says what to put in place of working files to get a commit or the index."""

    blobs: Blobs = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # As in `Change`.
    unrestorable: list[str] = field(default_factory=list)
    # No commit would hold these, though they may be on disk: after `git rm --cached`, for one.
    unindexed: list[str] = field(default_factory=list)


def read_change(root: Path, base: Base, *, staged: bool = False, index: str = "") -> Change:
    """Return the change from the base to the working tree, untracked files included.

    With `staged`, the change ends at the index instead. `index` is the path of another index
    file: git gives its hooks one during `git commit -a`.
    """
    top, prefix = top_of(root), prefix_of(root)
    to_old, to_new = _Difference(), _Difference()
    _compare(top, "", base.commit, to_old, index)
    if staged:
        _compare(top, "", _INDEX, to_new, index)
    for path in _hidden_test_settings(top, base, index):
        to_old.blobs.setdefault(path, None)
        to_old.unindexed.append(path)
    for path in to_old.unindexed if staged else ():
        to_new.blobs.setdefault(path, None)
    only_once = to_old.blobs.keys() ^ to_new.blobs.keys()
    _refuse_huge_files(top, only_once)
    working = {path: read_blob(top, path) for path in sorted(only_once)}
    return Change(
        f"{base.name}, staged files only" if staged else base.name,
        rebased(working | to_old.blobs, prefix),
        rebased(working | to_new.blobs, prefix),
        not to_new.blobs,
        tuple(from_root(path, prefix) for path in to_old.absent),
        tuple(from_root(path, prefix) for path in to_old.unrestorable),
        (base.note,) if base.note else (),
        base.commit,
    )


def _compare(top: Path, folder: str, commit: str, found: _Difference, index: str = "") -> None:
    """Add to `found` how one repository's working tree differs from a commit, or from _INDEX.

    `folder` is the repository's place below `top`, with a closing slash unless it is empty.
    """
    repository = top / folder

    def git(*args: str) -> bytes:
        return ask_git(repository, *args, index=index)

    def read(path: str, mode: str = "", working_mode: str = "") -> Blob:
        # The filters give a file the line endings, or the LFS content, that a checkout has.
        if _MODES.get(mode) == LINK:
            return Blob(git("cat-file", "blob", f"{commit}:{path}"), LINK)
        data = git("cat-file", "--filters", f"{commit}:{path}")
        return Blob(data, None if mode == working_mode else _MODES.get(mode, 0o644))

    commit = commit or git("hash-object", "-t", "tree", "--stdin").decode().strip()
    tagged = _split(git("ls-files", "-vz"))  # The tag of an ordinary file is H, or M in a merge.
    unwatched = {line[2:]: line[0] for line in tagged if line[0] not in "HM"}
    for path, mode, working_mode, object_id in _list_differences(git, commit):
        whole_path = folder + path
        if unwatched.pop(path, "") in ("S", "s") and not is_present(repository, path):
            found.absent.append(whole_path)  # A sparse checkout leaves it out.
            continue
        if mode != _SUBMODULE:
            found.blobs[whole_path] = None if mode == _NO_FILE else read(path, mode, working_mode)
            found.unindexed.extend([whole_path] if working_mode == _NO_FILE else [])
        if _SUBMODULE not in (mode, working_mode):
            continue
        if (repository / path / ".git").exists():
            _compare(top, f"{whole_path}/", object_id if mode == _SUBMODULE else "", found)
        else:
            (found.absent if working_mode == _SUBMODULE else found.unrestorable).append(whole_path)
    for path in unwatched:  # git does not look at a file that is marked `assume-unchanged`.
        if (repository / path).is_file() and not (repository / path).is_symlink():
            found.blobs[folder + path] = read(path)
    for path in _untracked_files(repository, git("ls-files", "-z", "-o", "--exclude-standard")):
        if not path.endswith("/"):
            found.blobs.setdefault(folder + path, None)
        elif (repository / path / ".git").is_dir():  # It is a clone, not another worktree.
            _compare(top, folder + path, "", found)


def _list_differences(
    git: Callable[..., bytes], commit: str
) -> Iterator[tuple[str, str, str, str]]:
    """Yield each differing path, its mode in the commit and on disk, and its id in the commit.

    `--raw` also lists files that were merely touched. `--numstat` reads them, and omits those.
    """
    command = (
        ["diff-files", "--ita-invisible-in-index"] if commit == _INDEX else ["diff-index", commit]
    )
    options = ["--raw", "--numstat", "-z", "--no-renames", "--ignore-submodules=none", "--"]
    words = iter(_split(git(*command, *options)))
    listed: dict[str, list[str]] = {}
    for word in words:
        if word.startswith(":"):
            listed[next(words)] = word[1:].split()
            if commit == _INDEX and word.endswith("U"):
                raise BadChange("The index has unmerged files. Resolve the conflicts first.")
        elif fields := listed.pop(path := word.split("\t", 2)[2], None):
            yield path, fields[0], fields[1], fields[2]
    # `--numstat` also omits a submodule that only has untracked files.
    yield from ((p, f[0], f[1], f[2]) for p, f in listed.items() if _SUBMODULE in f[:2])


def _untracked_files(repository: Path, listing: bytes) -> Iterator[str]:
    """Yield the untracked paths, without the caches and virtualenvs that nothing ignores yet."""

    @cache
    def is_generated(folder: str) -> bool:
        parent, name = posixpath.split(folder)
        is_cache = name in CACHES or name == "node_modules"
        return bool(name) and (
            is_cache or is_generated(parent) or is_environment(repository / folder)
        )

    return (path for path in _split(listing) if not is_generated(posixpath.dirname(path)))


def _hidden_test_settings(top: Path, base: Base, index: str) -> Iterator[str]:
    """Yield each conftest or settings file that git ignores, though the base's rules would not.

    Without this, a change could add a conftest that skips a test, and hide it in `.gitignore`.
    """
    ignored = _split(ask_git(top, *LIST_IGNORED, index=index))
    paths = [path for path in ignored if posixpath.basename(path) in _LOADED_BY_NAME]
    paths += (p for folder in ignored if (top / (p := f"{folder}conftest.py")).is_file())
    asked = os.fsencode("\0".join(dict.fromkeys(paths)))
    words = _split(output_of(top, "check-ignore", "-vz", "--no-index", "--stdin", given=asked))
    for source, pattern, path in zip(words[::4], words[2::4], words[3::4], strict=True):
        rules = base.commit and output_of(top, "cat-file", "blob", f"{base.commit}:{source}")
        if pattern.strip() not in map(str.strip, os.fsdecode(rules or b"").splitlines()):
            yield path


def _refuse_huge_files(top: Path, paths: set[str]) -> None:
    """Raise Halt before reading more changed files than fit into memory with ease."""
    sizes = {path: (top / path).lstat().st_size for path in paths if is_present(top, path)}
    if (total := sum(sizes.values())) > _MOST_BYTES:
        largest = sorted(sizes, key=lambda path: -sizes[path])[:3]
        raise Halt(
            "error",
            f"The changed and untracked files hold {total / 1e6:,.0f} MB, which is too much to "
            f"judge. The largest are {some(largest)}. Add what tests do not need to .gitignore.",
        )


def _split(output: bytes | None) -> list[str]:
    return os.fsdecode(output or b"").split("\0")[:-1]


def _output_line(top: Path, *args: str) -> str:
    return (output_of(top, *args) or b"").decode().strip()
