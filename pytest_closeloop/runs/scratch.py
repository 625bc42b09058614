"""The scratch copy: where candidates are written and run, so that the user's files never are."""

import glob
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import pytest

from ..clock import Clock
from ..records import Invocation
from ..settings import Settings
from ..tree import Tree
from . import inventory

_PREFIX = "closeloop-"
Stamp = tuple[int, int, int]


def new_home() -> Path:
    """A private temporary folder. Those of sessions that were killed are cleared first."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        owner = folder.name.split("-")[1]
        if owner.isdigit() and (folder / "closeloop-scratch").exists() and _is_gone(int(owner)):
            remove(folder)
    home = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()
    (home / "closeloop-scratch").touch()
    return home


def _is_gone(pid: int) -> bool:
    if sys.platform == "win32":  # There, any signal ends the process.
        return False
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():  # Tests leave read-only things behind.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


class Scratch:
    def __init__(
        self, home: Path, invocation: Invocation, settings: Settings, clock: Clock
    ) -> None:
        self.origin = invocation.root
        self.root = home / "copy" / (self.origin.name or "project")
        self.inventory = inventory.take(self.origin, settings, skip=home)
        self._originals: dict[str, bytes] = {}
        self._held: dict[str, bytes] = {}
        self._stamps: dict[str, Stamp] = {}
        self._folders = set(self.inventory.folders)
        # The user's own run wrote these, so tests may write them again.
        self._volatile = {
            path for path, was in self.inventory.files.items() if was.st_mtime >= invocation.started
        }
        self._copy(clock)
        self.tree = Tree(
            frozenset(self.inventory.visible & self._stamps.keys()),
            self._read_original,
            self.inventory.hides,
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
        self._warm_tests()
        for path in self.inventory.links:
            target = Path(os.path.realpath(self.origin / path))  # `resolve` raises on a loop.
            if target.is_relative_to(self.origin.resolve()):
                inner = target.relative_to(self.origin.resolve())
                if not f"{inner.as_posix()}/".startswith(tuple(self.inventory.environments)):
                    target = self.root / inner
            (self.root / path).symlink_to(target, target.is_dir())

    def _warm_tests(self) -> None:
        """Rewriting assertions is most of a cold start, so reuse pytest's own cache of that.

        From 9.2 it is checked against a hash of the source and takes the copy's file names.
        Any other bytecode could be stale, and stays behind.
        """
        pattern = f"*.{sys.implementation.cache_tag}-pytest-{pytest.__version__}.pyc"
        for folder in ["", *self.inventory.folders] if pytest.version_tuple >= (9, 2) else ():
            for cached in (self.origin / folder / "__pycache__").glob(pattern):
                with suppress(OSError):
                    (self.root / folder / "__pycache__").mkdir(exist_ok=True)
                    shutil.copyfile(cached, self.root / folder / "__pycache__" / cached.name)

    def _fetch(self, path: str) -> None:
        shutil.copy2(f"{self.origin}/{path}", f"{self.root}/{path}")
        self._stamps[path] = _stamp(os.lstat(f"{self.root}/{path}"))

    def _read_original(self, path: str) -> bytes:
        if path in self._originals:
            return self._originals[path]
        return (self.root / path).read_bytes()

    def hold(self, changed: Mapping[str, bytes]) -> None:
        """Make the copy the user's project with exactly these files changed."""
        for path in self._held.keys() | changed.keys():
            if path in self.inventory.files and path not in self._originals:
                self._originals[path] = self._read_original(path)
            if self._held.get(path) != changed.get(path):
                self._write(path, changed.get(path, self._originals.get(path)))
        self._held = dict(changed)

    def _write(self, path: str, data: bytes | None) -> None:
        file = self.root / path
        _drop_bytecode(file)
        if data is None:
            file.unlink(missing_ok=True)
            self._stamps.pop(path, None)
            self._prune(file.parent)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root.parents[1] / "draft"  # A waiting child may be reading the file.
        draft.write_bytes(data)
        draft.replace(file)
        if path in self.inventory.files:
            file.chmod(stat.S_IMODE(self.inventory.files[path].st_mode))
        self._stamps[path] = _stamp(file.lstat())

    def _prune(self, folder: Path) -> None:
        """Remove folders that only a dropped file needed: empty, they still import."""
        while folder != self.root and folder.relative_to(self.root).as_posix() not in self._folders:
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


def _drop_bytecode(file: Path) -> None:
    """Bytecode is matched by size and second, which a quick edit need not change."""
    if file.suffix == ".py":
        for cached in Path(cache_from_source(file)).parent.glob(f"{glob.escape(file.stem)}.*.pyc"):
            cached.unlink(missing_ok=True)
