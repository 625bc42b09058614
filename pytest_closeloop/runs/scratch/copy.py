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
from ...core.platforms import long_path, patiently
from ...core.repository import from_root, from_top, is_outside, top_of
from ...core.tree import Tree
from ...records import Invocation
from ...settings import Settings
from . import inventory
from .neighbours import neighbours
from .snapshot import Snapshot
from .temp_folder import remove

Stamp = tuple[int, int, int]


class Scratch:
    def __init__(
        self, temp_folder: Path, invocation: Invocation, settings: Settings, clock: Clock
    ) -> None:
        self.origin = invocation.root
        self.temp_folder = temp_folder
        self.uncopied: tuple[str, ...] = ()  # Neighbours that did not fit.
        self.inventory = self._listed(invocation, settings)
        self.origin_top = top_of(self.origin) if self.inventory.prefix else self.origin.resolve()
        name = self.origin_top.name if self.inventory.prefix else self.origin.name
        self.top = temp_folder / "copy" / (name or "project")
        self.root = self.top / self.inventory.prefix
        # The one that runs us may lie in a folder that the inventory skips, such as `.tox`.
        prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
        own = [
            self._from_root(p, self.origin_top) for p in prefixes if self.origin_top in p.parents
        ]
        self.environments = (*self.inventory.environments, *own)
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

    def _listed(self, invocation: Invocation, settings: Settings) -> inventory.Inventory:
        beside = neighbours(self.origin, invocation.used_outside, settings.include)
        try:
            return inventory.take(self.origin, settings, skip=self.temp_folder, neighbours=beside)
        except inventory.TooLarge:
            self.uncopied = beside
            return inventory.take(self.origin, settings, skip=self.temp_folder)

    def _from_root(self, path: Path, top: Path) -> str:
        """With a closing slash, whatever it is."""
        inner = "".join(f"{part}/" for part in path.relative_to(top).parts)
        return from_root(inner, self.inventory.prefix)

    def _copy(self, clock: Clock) -> None:
        for folder in ["", *self.inventory.folders]:
            os.makedirs(long_path(self.root / folder), exist_ok=True)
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
            self._link(path)

    def _link(self, path: str) -> None:
        original, link = self.origin / path, self.root / path
        try:
            link.symlink_to(self._link_target(path), original.is_dir())
        except OSError:  # Windows lets few users make links. Its content is the next best.
            if original.is_dir() and not self.origin.resolve().is_relative_to(original.resolve()):
                shutil.copytree(long_path(original), long_path(link), ignore_dangling_symlinks=True)
            elif original.is_file():
                shutil.copy2(long_path(original), long_path(link))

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
        """The neighbours, each with a closing slash."""
        return tuple(f"{path.rstrip('/')}/" for path in self.inventory.neighbours)

    def _fetch(self, path: str) -> None:
        copy = shutil.copy2(long_path(f"{self.origin}/{path}"), long_path(f"{self.root}/{path}"))
        self._stamps[path] = _stamp(os.lstat(copy))

    def _read_original(self, path: str) -> bytes:
        if path in self._originals:
            return self._originals[path]
        return Path(long_path(self.root / path)).read_bytes()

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
        place = self.top / from_top(path, self.inventory.prefix)
        file = Path(long_path(place))
        bytecode.drop(file)
        if data is None:
            patiently(lambda: file.unlink(missing_ok=True))
            self._stamps.pop(path, None)
            self._prune(place.parent, is_the_users=path in self.inventory.files)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        staged = self.temp_folder / "staged"  # A waiting child may be reading the file.
        staged.write_bytes(data)
        patiently(lambda: staged.replace(file))
        if (mode := self._mode(path)) is not None:
            file.chmod(mode)
        self._stamps[path] = _stamp(file.lstat())

    def _prune(self, folder: Path, *, is_the_users: bool) -> None:
        """Remove folders that only a dropped file needed: empty, they still import."""
        while not self.root.is_relative_to(folder) and folder.exists():
            if not is_the_users and self._from_root(folder, self.top).rstrip("/") in self._folders:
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
        """`folder` is from the copy's top."""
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
                yield from self._walk(inner)
            elif entry.name not in inventory.CACHES and path not in self.inventory.links:
                remove(Path(entry.path))


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
