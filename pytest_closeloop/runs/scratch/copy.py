"""The scratch copy: where candidates are written and run, so that the user's files never are."""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from ...core import bytecode
from ...core.clock import Clock
from ...core.tree import Tree
from ...records import Invocation
from ...settings import Settings
from . import inventory
from .snapshot import Snapshot
from .temp_folder import remove

Stamp = tuple[int, int, int]


class Scratch:
    def __init__(
        self, temp_folder: Path, invocation: Invocation, settings: Settings, clock: Clock
    ) -> None:
        self.origin = invocation.root
        self.root = temp_folder / "copy" / (self.origin.name or "project")
        self.inventory = inventory.take(self.origin, settings, skip=temp_folder)
        # The one that runs us may lie in a folder that the inventory skips, such as `.tox`.
        prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
        real_origin = self.origin.resolve()
        own = [p.relative_to(real_origin) for p in prefixes if real_origin in p.parents]
        self.environments = (*self.inventory.environments, *(f"{p.as_posix()}/" for p in own))
        self._originals: dict[str, bytes] = {}
        self._held: dict[str, bytes | None] = {}
        self._mode: Callable[[str], int | None] = self._original_mode
        self._stamps: dict[str, Stamp] = {}
        self._folders = set(self.inventory.folders)
        # The user's own run wrote these, so tests may write them again.
        self._volatile = {
            path for path, was in self.inventory.files.items() if was.st_mtime >= invocation.started
        }
        self._copy(clock)
        self.snapshot = Snapshot(
            self.origin, settings, self.inventory, frozenset(self._volatile), temp_folder
        )
        self.tree = Tree(
            frozenset(self.inventory.visible & self._stamps.keys()),
            self._read_original,
            self.inventory.hides,
            original_mode=self._original_mode,
        )

    def _copy(self, clock: Clock) -> None:
        for folder in ["", *self.inventory.folders]:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        for path in self.inventory.files:
            clock.left()
            try:
                self._fetch(path)
            except (FileNotFoundError, PermissionError):
                self.inventory.left_out.append(path)
        # Before 9.2, pytest's rewritten tests would keep the original's file names.
        version = pytest.__version__ if pytest.version_tuple >= (9, 2) else None
        for folder in ["", *self.inventory.folders]:
            bytecode.carry_over(self.origin / folder, self.root / folder, version)
        for path in self.inventory.links:
            (self.root / path).symlink_to(self._link_target(path), (self.origin / path).is_dir())

    def _link_target(self, path: str) -> str | Path:
        """As it was written, unless from the copy that would lead somewhere else."""
        link = self.origin.resolve() / path
        if not link.is_symlink():  # A service's socket, which cannot be copied.
            return link
        written = os.readlink(link)
        in_project = Path(os.path.normpath(link.parent / written))
        in_copy = Path(os.path.normpath((self.root / path).parent / written))
        wanted = self.moved(in_project)
        leads_nowhere = wanted == in_project and not os.path.lexists(wanted)
        return written if in_copy == wanted or leads_nowhere else wanted

    def moved(self, path: Path) -> Path:
        """The copy's counterpart of a path. Virtualenvs, and all outside the project, have none."""
        absolute = Path(os.path.abspath(path))
        real_origin = self.origin.resolve()
        for known, root in (
            (absolute, self.origin),
            (absolute, real_origin),
            (Path(os.path.realpath(path)), real_origin),  # `resolve` raises on a loop.
        ):
            if known.is_relative_to(root):
                inner = known.relative_to(root)
                is_shared = f"{inner.as_posix()}/".startswith(self.environments)
                return absolute if is_shared else self.root / inner
        return absolute

    def _fetch(self, path: str) -> None:
        shutil.copy2(f"{self.origin}/{path}", f"{self.root}/{path}")
        self._stamps[path] = _stamp(os.lstat(f"{self.root}/{path}"))

    def _read_original(self, path: str) -> bytes:
        if path in self._originals:
            return self._originals[path]
        return (self.root / path).read_bytes()

    def hold(self, tree: Tree) -> None:
        """Make the copy hold exactly these files."""
        held, self._held, self._mode = self._held, dict(tree.changed), tree.mode
        for path in held.keys() | tree.changed.keys():
            if path in self.inventory.files and path not in self._originals:
                self._originals[path] = self._read_original(path)
            original = self._originals.get(path)
            if held.get(path, original) != (due := tree.changed.get(path, original)):
                self._write(path, due)

    def _original_mode(self, path: str) -> int | None:
        found = self.inventory.files.get(path)
        return stat.S_IMODE(found.st_mode) if found else None

    def _write(self, path: str, data: bytes | None) -> None:
        file = self.root / path
        bytecode.drop(file)
        if data is None:
            file.unlink(missing_ok=True)
            self._stamps.pop(path, None)
            self._prune(file.parent, is_the_users=path in self.inventory.files)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root.parents[1] / "draft"  # A waiting child may be reading the file.
        draft.write_bytes(data)
        draft.replace(file)
        if (mode := self._mode(path)) is not None:
            file.chmod(mode)
        self._stamps[path] = _stamp(file.lstat())

    def _prune(self, folder: Path, *, is_the_users: bool) -> None:
        """Remove folders that only a dropped file needed: empty, they still import."""
        while folder != self.root and folder.exists():
            if not is_the_users and folder.relative_to(self.root).as_posix() in self._folders:
                return
            if any(file.is_file() and file.suffix != ".pyc" for file in folder.rglob("*")):
                return
            remove(folder)
            folder = folder.parent

    def restore(self) -> list[str]:
        """Undo what a run did to the copy. Returns the existing files that it altered."""
        found = dict(self._walk(""))
        for path in found.keys() - self._stamps.keys() - set(self.inventory.links):
            self._write(path, None)
        altered = []
        for path in [path for path, stamp in self._stamps.items() if found.get(path) != stamp]:
            file = self.root / path
            now = file.read_bytes() if file.is_file() else None
            due = self._held.get(path, self._originals.get(path))
            if due is None and (self.origin / path).is_file():
                due = (self.origin / path).read_bytes()
            if file.is_dir() and not file.is_symlink():
                remove(file)
            self._write(path, due)
            if now != due and path not in self._volatile:
                altered.append(path)
        return altered

    def _walk(self, folder: str) -> Iterator[tuple[str, Stamp]]:
        with os.scandir(f"{self.root}/{folder}") as scan:
            entries = list(scan)
        for entry in entries:
            path = folder + entry.name
            if not entry.is_dir(follow_symlinks=False):
                yield path, _stamp(entry.stat(follow_symlinks=False))
            elif path in self._folders or any(p.startswith(f"{path}/") for p in self._held):
                yield from self._walk(f"{path}/")
            elif entry.name not in inventory.CACHES:
                remove(Path(entry.path))


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
