"""Decides which of the project's files go into the scratch copy, and which a fixer may see."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from ...core.platforms import long_path
from ...core.repository import from_root, from_top, is_outside, prefix_of, top_of
from ...core.text import some
from ...records import Halt
from ...settings import Settings
from ..git import LIST_IGNORED, output_of

CACHES = frozenset(
    {"__pycache__", ".closeloop", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"}
)
_HISTORY = {".git", ".hg", ".svn", ".jj"}
# A compiled library counts as small whatever its size, so that it is copied even if git ignores it.
_BUILT = re.compile(r"\.(so|pyd|dll|dylib)(\.[\d.]+)?$")
# These files may hold keys or passwords. No fixer may see them.
_PRIVATE = re.compile(
    r"""(^|/)( \.env(rc|[._-][^/]*)? | [^/]*\.(env|pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars)
             | id_(rsa|dsa|ecdsa|ed25519)[^/]* | [._](netrc|pypirc|npmrc|pgpass|htpasswd)
             | \.git-credentials | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|cfg|txt))?
             | \.(ssh|aws|gnupg|git|hg|svn|jj|closeloop)/.* )$""",
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK = 4096  # Each file counts as at least this many bytes.
_BULKY = 8_000_000  # An ignored file or folder of more bytes than this is not copied.


class Ignores:
    """Ignores knows what git ignores: from git in a repository, else from `.gitignore` files."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # The ignored paths of each repository, by its folder. git's list stops at a submodule.
        self._listed = {"": _ask_git(root)}
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def enter_repository(self, folder: str) -> None:
        """Ask git about a submodule or a nested repository. The path ends with a slash."""
        self._listed[folder] = _ask_git(self._root / folder)

    def is_ignored(self, path: str) -> bool:
        """Say whether an existing entry is ignored, given that the folder above it is not.

        A folder's path ends with a slash.
        """
        repository = max((folder for folder in self._listed if path.startswith(folder)), key=len)
        listed = self._listed[repository]
        return self.matches_gitignore(path) if listed is None else path[len(repository) :] in listed

    def matches_gitignore(self, path: str) -> bool:
        """Say whether `.gitignore` files match a path, which need not exist. The nearest wins."""
        folder = path.rstrip("/")
        while folder:
            folder = folder.rpartition("/")[0]
            spec = self._spec(folder)
            verdict = spec.check_file(path[len(folder) :].lstrip("/")).include if spec else None
            if verdict is not None:
                return verdict
        return False

    def _spec(self, folder: str) -> GitIgnoreSpec | None:
        """Return the patterns of a folder's `.gitignore`, or None if it has no readable one."""
        if folder not in self._specs:
            try:
                text = (self._root / folder / ".gitignore").read_text("utf-8-sig", "replace")
                self._specs[folder] = GitIgnoreSpec.from_lines(text.splitlines())
            except (OSError, ValueError):
                self._specs[folder] = None
        return self._specs[folder]


def _ask_git(root: Path) -> set[str] | None:
    """Return the paths that git ignores, or None if git fails or ignores the whole folder."""
    output = output_of(root, *LIST_IGNORED)
    listed = set(os.fsdecode(output or b"").split("\0"))
    return None if output is None or "./" in listed else listed


@dataclass
class Inventory:
    """An Inventory lists what is copied and what is not. Its paths start at pytest's root."""

    ignores: Ignores
    prefix: str = ""  # The root's path in its repository; empty if there are no neighbours.
    neighbours: tuple[str, ...] = ()  # The files and folders that were listed beside the root.
    folders: list[str] = field(default_factory=list)
    files: dict[str, os.stat_result] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)  # Links, and sockets, which become links.
    visible: set[str] = field(default_factory=set)  # The files that a fixer may see.
    left_out: list[str] = field(default_factory=list)  # The paths that are not copied.
    environments: list[str] = field(default_factory=list)  # Virtualenvs, which are not copied.

    def leaves_out(self, path: str) -> bool:
        """Say whether a path lies in a part of the user's files that is not copied."""
        if is_outside(path) and not f"{path}/".startswith(_as_folders(self.neighbours)):
            return True
        return f"{path}/".startswith(_as_folders((*self.left_out, *self.environments)))

    def is_unshown(self, path: str) -> bool:
        """Say whether a file's content must stay out of every report and prompt.

        One that is not on disk may be a secret that a commit removed, and had git ignore.
        """
        if path in self.files:
            return path not in self.visible
        return is_private(path) or self.ignores.matches_gitignore(from_top(path, self.prefix))

    def hides(self, path: str) -> bool:
        """Say whether a fixer must not create a file at a path that it cannot see.

        That is so if the path is taken, in any letter case, lies outside what was copied, or would
        be ignored or private.
        """
        behind = (*self.links, *self.left_out, *self.environments)
        return (
            (is_outside(path) and not path.startswith(self.neighbours))
            or path.lower() in map(str.lower, (*self.files, *self.folders))
            or any(f"{path}/".lower().startswith(f"{name.rstrip('/')}/".lower()) for name in behind)
            or any(str(parent) in self.files for parent in Path(path).parents)
            or not CACHES.isdisjoint(path.split("/"))
            or is_private(path)
            or self.ignores.matches_gitignore(from_top(path, self.prefix))
        )


def _as_folders(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{path.rstrip('/')}/" for path in paths)


def is_private(path: str) -> bool:
    """Say whether a path is named like a file that holds keys or passwords."""
    return bool(_PRIVATE.search(path))


class TooLarge(Halt):
    """The files to copy exceed `max_copy_mb`."""


def take(
    root: Path, settings: Settings, *, skip: Path, neighbours: tuple[str, ...] = ()
) -> Inventory:
    """List the project and its neighbours, or raise TooLarge as soon as they exceed the limit.

    `skip` is our own temporary folder, which may lie inside the project.
    """
    top, prefix = (top_of(root), prefix_of(root)) if neighbours else (root, "")
    inventory = Inventory(Ignores(top), prefix, neighbours)
    include, exclude = map(GitIgnoreSpec.from_lines, (settings.include, settings.exclude))
    sizes: Counter[str] = Counter()
    total = 0
    pending = [("", False)]
    while pending:
        folder, inside_ignored = pending.pop()
        entries = _entries(top / folder)
        if folder and not inside_ignored and any(entry.name == ".git" for entry in entries):
            inventory.ignores.enter_repository(folder)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            whole_path = folder + entry.name + ("/" if is_folder else "")
            path = from_root(whole_path, prefix)
            if entry.name in CACHES or entry.name.endswith(".pyc") or entry.path == long_path(skip):
                continue
            if is_folder and prefix.startswith(whole_path):  # This folder leads down to the root.
                inventory.ignores.enter_repository(whole_path)
                pending.append((whole_path, False))
                continue
            if is_outside(path) and not _overlaps_a_neighbour(path, neighbours):
                continue
            if is_folder and is_environment(entry.path):
                inventory.environments.append(path)
                continue
            dull = entry.name in _HISTORY or entry.name == "node_modules"
            ignored = inside_ignored or dull or inventory.ignores.is_ignored(whole_path)
            # A `.git` file is never copied, because it would lead git to the real repository.
            if (entry.name == ".git" and not is_folder) or (
                not _is_included(path, include, settings.include)
                and (
                    exclude.match_file(path)
                    or entry.name in _HISTORY
                    or (ignored and (settings.include or not inside_ignored) and _is_bulky(entry))
                )
            ):
                inventory.left_out.append(path)
            elif entry.is_symlink() or _is_socket(entry):
                inventory.links.append(path)
            elif is_folder:
                inventory.folders.append(path.rstrip("/"))
                pending.append((whole_path, ignored))
            elif entry.is_file():
                inventory.files[path] = entry.stat()
                size = max(entry.stat().st_size, _BLOCK)
                sizes[re.sub(r"(?<!\.\.)/.*", "", path)] += size
                total += size
                if not ignored and not is_private(path):
                    inventory.visible.add(path)
        if total > settings.max_copy_mb * 1e6:
            largest = some([name for name, _ in sizes.most_common(3)])
            raise TooLarge(
                "error",
                f"The project is larger than max_copy_mb = {settings.max_copy_mb:g}; the largest "
                f"parts so far are {largest}. List what tests do not need in exclude, or raise it.",
            )
    return inventory


def _overlaps_a_neighbour(path: str, neighbours: tuple[str, ...]) -> bool:
    """Say whether a path is a neighbour, lies in one, or is a folder that holds one."""
    return any(
        path == one
        or (one.endswith("/") and path.startswith(one))
        or (path.endswith("/") and one.startswith(path))
        for one in neighbours
    )


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """Return a folder's entries, or none if it cannot be read."""
    try:
        with os.scandir(long_path(folder)) as entries:
            return list(entries)
    except OSError:
        return []


def _is_socket(entry: os.DirEntry[str]) -> bool:
    return not entry.is_file() and not entry.is_dir() and Path(entry).is_socket()


def _is_included(path: str, include: GitIgnoreSpec, patterns: tuple[str, ...]) -> bool:
    """Say whether the setting `include` matches a path, or names something under it."""
    leads_to_one = path.endswith("/") and any(p.lstrip("/").startswith(path) for p in patterns)
    return leads_to_one or include.match_file(path)


def is_environment(folder: str | Path) -> bool:
    """Say whether a folder is a virtualenv or a conda environment."""
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_bulky(entry: os.DirEntry[str]) -> bool:
    """Say whether a file or folder exceeds _BULKY. Counting stops as soon as it does."""

    def sizes(entry: os.DirEntry[str]) -> Iterator[int]:
        if entry.is_dir(follow_symlinks=False):
            for inner in _entries(entry.path):
                yield from sizes(inner)
        else:
            built = _BUILT.search(entry.name)
            yield _BLOCK if built else max(entry.stat(follow_symlinks=False).st_size, _BLOCK)

    total = 0
    return any((total := total + size) > _BULKY for size in sizes(entry))
