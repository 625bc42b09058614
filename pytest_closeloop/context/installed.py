"""Reads installed packages and the standard library as files, without importing them."""

import os
import re
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from itertools import islice
from pathlib import Path

from ..core.source import Source

_MODULE_FILES = ("{}/__init__.py", "{}.py", "{}/__init__.pyi", "{}.pyi")
_MOST_SEARCHED = 2000  # The most files of one package that are searched for a definition.


class Installed:
    """Installed is a read-only view of the Python files of the libraries on a search path.

    A file's path is relative to its folder on the search path, as in `pydantic/main.py`.
    """

    def __init__(self, search_path: Sequence[str] = (), project: Path | None = None) -> None:
        """Take the folders to search, as in `sys.path`, and the project's own folder.

        Nothing inside `project` counts as installed, except the packages of a virtualenv there.
        Otherwise a look-up could read the project's private and git-ignored files this way.
        """
        self._search_path = search_path
        self._project = project.resolve() if project else None
        self._sources: dict[str, Source] = {}
        self._versions: dict[str, str] = {}

    @cached_property
    def _folders(self) -> list[Path]:
        folders = (Path(entry) for entry in self._search_path if entry)
        return [folder for folder in folders if self._holds_libraries(folder)]

    def _holds_libraries(self, folder: Path) -> bool:
        """Tell whether a folder holds the standard library or installed distributions."""
        if folder.name.endswith("-packages") or str(folder) == sysconfig.get_path("stdlib"):
            return True
        return not self._is_in_project(folder) and any(folder.glob("*.dist-info"))

    def _is_in_project(self, path: Path) -> bool:
        return self._project is not None and path.resolve().is_relative_to(self._project)

    def _file(self, path: str) -> Path | None:
        """Find a module's file on disk. A link that leads out into the project is refused."""
        if not re.fullmatch(r"(\w+/)*\w+\.pyi?", path):
            return None
        for folder in self._folders:
            if os.path.isfile(file := folder / path):
                leads_elsewhere = not file.resolve().is_relative_to(folder.resolve())
                return None if leads_elsewhere and self._is_in_project(file) else file
        return None

    def __contains__(self, path: str) -> bool:
        return self._file(path) is not None

    def source(self, path: str) -> Source:
        """Return an installed file, which is empty if it does not exist or cannot be read."""
        if path not in self._sources:
            data = b""
            with suppress(OSError):
                data = file.read_bytes() if (file := self._file(path)) else b""
            self._sources[path] = Source(path, data)
        return self._sources[path]

    def file_of(self, module: str) -> str:
        """Return the path of a dotted module's source or stub, or "" if it has neither."""
        paths = (form.format(module.replace(".", "/")) for form in _MODULE_FILES)
        return next((path for path in paths if path in self), "")

    def files_defining(self, module: str, name: str) -> Iterator[Source]:
        """Yield the files of a module's top package that define a function or class `name`.

        This finds a name that has moved to another module, or that its module loads lazily.
        """
        package = module.partition(".")[0]
        pattern = re.compile(rf"(?m)^(?:(?:async )?def|class) {re.escape(name)}\b".encode())
        for folder in self._folders if package.isidentifier() else ():
            files = islice((folder / package).rglob("*.py"), _MOST_SEARCHED)
            for file in sorted(files, key=lambda file: (len(file.parts), file)):
                source = self.source(file.relative_to(folder).as_posix())
                if pattern.search(source.data):
                    yield source

    def modules_named(self, package: str, name: str) -> Iterator[str]:
        """Yield the dotted names of a package's modules and subpackages that end in `name`."""
        for folder in self._folders if f"{package}{name}".isidentifier() else ():
            for pattern in (f"{name}.py", f"{name}/__init__.py"):
                files = sorted((folder / package).rglob(pattern))
                yield from (module_of(file.relative_to(folder).as_posix()) for file in files)

    def relatives_of(self, package: str) -> Iterator[str]:
        """Yield the packages to which a name may have moved from this one.

        These are named after it, as `pydantic_settings` is, or are required by it, as `markupsafe`
        is by Jinja.
        """
        for folder in self._folders if package.isidentifier() else ():
            yield from sorted(file.parent.name for file in folder.glob(f"{package}_*/__init__.py"))
        for found in metadata.distributions(name=package, path=list(map(str, self._folders))):
            required = (line for line in found.requires or () if "extra" not in line)
            yield from (re.split(r"[^\w-]", line)[0].lower().replace("-", "_") for line in required)

    def version_of(self, package: str) -> str:
        """Return the distribution that provides a package, as in "PyYAML 6.0" for `yaml`, or ""."""
        if package not in self._versions:
            self._versions[package] = next(self._distributions_of(package), "")
        return self._versions[package]

    def _distributions_of(self, package: str) -> Iterator[str]:
        """Yield the distributions that have the package's name, then those that list its files."""
        folders = [str(f) for f in self._folders if next(f.glob(f"{package}*"), None)]
        for found in metadata.distributions(name=package, path=folders):
            yield f"{found.name} {found.version}"
        starts = (f"\n{package}/", f"\n{package}.")
        for found in metadata.distributions(path=folders):
            if any(start in f"\n{found.read_text('RECORD')}" for start in starts):
                yield f"{found.name} {found.version}"


def module_of(path: str) -> str:
    """Return the dotted name for a file's path: `a.b` for `a/b.py` or `a/b/__init__.py`."""
    return path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
