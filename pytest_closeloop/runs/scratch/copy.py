"""Maintains the scratch copy, where candidates are written and run instead of the user's files."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from posixpath import dirname

import pytest

from ...core import bytecode
from ...core.clock import Clock
from ...core.platforms import long_path, retry_if_locked
from ...core.repository import from_root, from_top, is_outside, prefix_of, top_of
from ...core.tree import LINK, Blob, Tree
from ...records import Halt, Invocation
from ...settings import Settings
from . import inventory
from .git_view import GitView
from .neighbours import list_what_fits
from .snapshot import Snapshot
from .temp_folder import remove

Stamp = tuple[int, int, int]  # A file's size, mtime and ctime, which show whether it changed.


class Scratch:
    """A Scratch is a temporary copy of the project, which can be set to any version of it.

    `hold` writes a version before a run, and `restore` undoes what the run did. `tree` is the
    version that was copied.

    `origin` is pytest's root in the user's files, and `root` is its copy. `origin_top` and `top`
    are the same two, unless neighbours are copied: then they are the repository's top and its copy.
    Relative paths start at the root.
    """

    def __init__(
        self, temp_folder: Path, invocation: Invocation, settings: Settings, clock: Clock
    ) -> None:
        self.origin = invocation.root
        self.temp_folder = temp_folder
        # `uncopied` holds the needed paths and neighbours that did not fit.
        self.inventory, self.uncopied = list_what_fits(invocation, settings, skip=temp_folder)
        self.origin_top = top_of(self.origin) if self.inventory.prefix else self.origin.resolve()
        # The root keeps its place in the repository, even if nothing beside it is copied.
        repository, prefix = top_of(self.origin), prefix_of(self.origin)
        outermost = (
            temp_folder / "copy" / ((repository if prefix else self.origin).name or "project")
        )
        self.root = outermost / prefix
        self.top = outermost if self.inventory.prefix else self.root
        # Our own virtualenv may lie in a folder that the inventory skips, such as `.tox`.
        prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
        own = [
            self._from_root(p, self.origin_top) for p in prefixes if self.origin_top in p.parents
        ]
        self.environments = (*self.inventory.environments, *own)
        # The user's version of each file that has ever been replaced.
        self._originals: dict[str, Blob | None] = {}
        self._held: dict[str, Blob | None] = {}  # The files that now replace the user's.
        self._links = set(self.inventory.links)
        self._stamps: dict[str, Stamp] = {}
        self._folders = set(self.inventory.folders)
        entries = (*self.inventory.folders, *self.inventory.files, *self._links)
        self._empty = self._folders.difference(map(dirname, entries))
        self._held_empty = list(self._empty)  # The held version has these of them.
        # The user's own run wrote these files, so tests may write them again.
        self._volatile = {
            path for path, was in self.inventory.files.items() if was.st_mtime >= invocation.started
        }
        self._copy(clock)
        nested = (p.rstrip("/")[:-4] for p in self.inventory.left_out if Path(p).name == ".git")
        copies = [(repository, outermost), *((self.origin / p, self.root / p) for p in nested)]
        self._views = []
        for real, copy in copies:  # The root itself may be listed as nested.
            self._views += [] if (copy / ".git").exists() else [GitView(real, copy)]
        self.snapshot = Snapshot(
            self.origin, settings, self.inventory, frozenset(self._volatile), temp_folder
        )
        self.tree = Tree(
            frozenset(self.inventory.visible & self._stamps.keys()),
            self._read_original,
            self.inventory.hides,
            original_mode=self._original_mode,
        )

    def _from_root(self, path: Path, top: Path) -> str:
        """Return a path under `top` as one from the root, with a closing slash even for a file."""
        inner = "".join(f"{part}/" for part in path.relative_to(top).parts)
        return from_root(inner, self.inventory.prefix)

    def _copy(self, clock: Clock) -> None:
        """Copy the inventory's folders, files and links, and the bytecode that is not stale."""
        for folder in ["", *self.inventory.folders]:
            os.makedirs(long_path(self.root / folder), exist_ok=True)
        for path in self.inventory.files:
            clock.check_deadline()
            try:
                self._copy_file(path)
            except (FileNotFoundError, PermissionError):
                self.inventory.left_out.append(path)
        # Before 9.2, pytest's rewritten tests would keep the original's file names.
        version = pytest.__version__ if pytest.version_tuple >= (9, 2) else None
        for folder in ["", *self.inventory.folders]:
            bytecode.carry_over(self.origin / folder, self.root / folder, version)
        for path in self.inventory.links:
            self._link(path, self._read_link(path))

    def _read_link(self, path: str) -> str:
        """Return a link's target. A service's socket cannot be copied, so it is its own target."""
        link = self.origin.resolve() / path
        return os.readlink(link) if link.is_symlink() else str(link)

    def _link(self, path: str, written: str) -> None:
        """Make a link in the copy. `written` is the target as the user's link gives it."""
        original, link = self.origin / path, self.root / path
        try:
            link.symlink_to(self._link_target(path, written), original.is_dir())
        except OSError:  # Windows lets few users make links, so copy the target's content.
            if original.is_dir() and not self.origin.resolve().is_relative_to(original.resolve()):
                shutil.copytree(long_path(original), long_path(link), ignore_dangling_symlinks=True)
            elif original.is_file():
                shutil.copy2(long_path(original), long_path(link))

    def _link_target(self, path: str, written: str) -> str | Path:
        """Return the target as it was written, unless from the copy that would lead elsewhere."""
        link = self.origin.resolve() / path
        if written == str(link):
            return link
        in_project = Path(os.path.normpath(link.parent / written))
        in_copy = Path(os.path.normpath((self.root / path).parent / written))
        wanted = self.counterpart(in_project)
        leads_nowhere = wanted == in_project and not os.path.lexists(wanted)
        return written if in_copy == wanted or leads_nowhere else wanted

    def counterpart(self, path: Path) -> Path:
        """Return a path's counterpart in the copy.

        A path in a virtualenv, or outside the project and its copied neighbours, is only made
        absolute.
        """
        absolute = Path(os.path.abspath(path))
        candidates = [absolute, Path(os.path.realpath(path))]  # `resolve` raises on a loop.
        if absolute.is_relative_to(self.origin):
            candidates.insert(0, self.origin.resolve() / absolute.relative_to(self.origin))
        for known in (known for known in candidates if known.is_relative_to(self.origin_top)):
            inner = self._from_root(known, self.origin_top)
            if inner.startswith(self.environments):
                return absolute
            if not is_outside(inner) or inner.startswith(self.copied_beside):
                return self.top / known.relative_to(self.origin_top)
        return absolute

    @property
    def copied_beside(self) -> tuple[str, ...]:
        """Return the neighbours that were copied, each with a closing slash."""
        return tuple(f"{path.rstrip('/')}/" for path in self.inventory.neighbours)

    def _copy_file(self, path: str) -> None:
        """Copy one of the user's files, and note its stamp."""
        copy = shutil.copy2(long_path(f"{self.origin}/{path}"), long_path(f"{self.root}/{path}"))
        self._stamps[path] = _stamp(os.lstat(copy))

    def _read_original(self, path: str) -> bytes:
        """Return a file's content as it was copied, even if it has been replaced since."""
        original = self._originals.get(path)
        return original.data if original else Path(long_path(self.root / path)).read_bytes()

    def _original_blob(self, path: str) -> Blob | None:
        """Return the user's version of a file that the copy has not replaced yet."""
        if path in self.inventory.links:
            return Blob(os.fsencode(self._read_link(path)), LINK)
        if path in self.inventory.files and path in self._stamps:
            return Blob(self._read_original(path), self._original_mode(path))
        return None

    def hold(self, tree: Tree) -> None:
        """Make the copy hold exactly this version of the project."""
        for view in self._views:
            view.move_to(tree.commit if self.root.is_relative_to(view.folder.parent) else "")
        wanted = tree.blobs(tree.changed)
        for path in wanted.keys() - self._originals.keys():
            self._originals[path] = self._original_blob(path)
        held, self._held = self._originals | self._held, wanted
        due = [item for item in (self._originals | wanted).items() if item[1] != held[item[0]]]
        # Deletions come first, since a file may take the place of a folder or a link.
        for path, blob in sorted(due, key=lambda item: item[1] is not None):
            self._write(path, blob)
        self._held_empty = [folder for folder in self._empty if (self.root / folder).is_dir()]

    def _original_mode(self, path: str) -> int | None:
        found = self.inventory.files.get(path)
        return stat.S_IMODE(found.st_mode) if found else None

    def _write(self, path: str, blob: Blob | None) -> None:
        """Write a file or link into the copy or, for None, delete it. Its bytecode is dropped."""
        place = self.top / from_top(path, self.inventory.prefix)
        if not Path(os.path.realpath(place.parent)).is_relative_to(self.top):
            raise Halt("error", f"{path} lies behind a link that leads out of the scratch copy.")
        file = Path(long_path(place))
        bytecode.drop(file)
        if file.is_dir() and not file.is_symlink():
            remove(file)
        if blob is None or blob.mode == LINK:
            retry_if_locked(lambda: file.unlink(missing_ok=True))
        self._stamps.pop(path, None)
        self._links.discard(path)
        if blob is None:
            self._prune(place.parent, is_the_users=path in self.inventory.files)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        if blob.mode == LINK:
            self._link(path, os.fsdecode(blob.data))
            self._links.add(path)
            return
        staged = self.temp_folder / "staged"  # A waiting child may be reading the file.
        staged.write_bytes(blob.data)
        retry_if_locked(lambda: staged.replace(file))
        if blob.mode is not None:
            file.chmod(blob.mode)
        self._stamps[path] = _stamp(file.lstat())

    def _prune(self, folder: Path, *, is_the_users: bool) -> None:
        """Remove the folders that a deletion left empty, since Python could still import them.

        One of the user's own folders is removed only if the deleted file `is_the_users` too.
        """
        while not self.root.is_relative_to(folder) and folder.exists():
            if not is_the_users and self._from_root(folder, self.top).rstrip("/") in self._folders:
                return
            inside = (file for file in folder.rglob("*") if file.is_file() or file.is_symlink())
            if any(file.suffix != ".pyc" for file in inside):
                return
            remove(folder)
            folder = folder.parent

    def restore(self) -> list[str]:
        """Undo what a run did to the copy, and return the existing files that it altered."""
        for view in self._views:
            view.restore()
        found = dict(self._sweep(""))
        for path in found.keys() - self._stamps.keys() - self._links:
            self._write(path, None)
        altered = []
        for path in [path for path, stamp in self._stamps.items() if found.get(path) != stamp]:
            file = self.root / path
            now = file.read_bytes() if file.is_file() else None
            due = self._held.get(path, self._originals.get(path))
            if due is None and (self.origin / path).is_file():
                due = Blob((self.origin / path).read_bytes(), self._original_mode(path))
            self._write(path, due)
            if now != (due and due.data) and path not in self._volatile:
                altered.append(path)
        for path in [path for path in self._links if not os.path.lexists(self.root / path)]:
            self._write(path, self._held.get(path) or self._original_blob(path))
        for folder in self._held_empty:
            os.makedirs(long_path(self.root / folder), exist_ok=True)
        return altered

    def _sweep(self, folder: str) -> Iterator[tuple[str, Stamp]]:
        """Yield each file under a folder with its stamp, and remove the folders that a run made.

        `folder` starts at the copy's top, and the yielded paths start at the root. Caches and git
        views are left alone.
        """
        with os.scandir(long_path(f"{self.top}/{folder}")) as scan:
            entries = list(scan)
        prefix = self.inventory.prefix
        for entry in entries:
            path, inner = from_root(folder + entry.name, prefix), f"{folder}{entry.name}/"
            if not entry.is_dir(follow_symlinks=False):
                yield path, _stamp(entry.stat(follow_symlinks=False))
            elif (
                path in self._folders
                or prefix.startswith(inner)
                or any(p.startswith(f"{path}/") for p in self._held)
            ):
                yield from self._sweep(inner)
            elif not (
                entry.name in inventory.CACHES or path in self._links or self._is_view(entry)
            ):
                remove(Path(entry.path))

    def _is_view(self, entry: os.DirEntry[str]) -> bool:
        """Say whether an entry is one of the `.git` folders that we made."""
        return entry.name == ".git" and any(
            view.folder.exists() and view.folder.samefile(entry) for view in self._views
        )


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
