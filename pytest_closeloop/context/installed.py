"""Installed packages and the standard library, as files. Nothing is imported."""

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
_MOST_SEARCHED = 2000  # Files of one package.


class Installed:
    """Paths are relative to their folder on the search path, as in `pydantic/main.py`."""

    def __init__(self, search_path: Sequence[str] = (), project: Path | None = None) -> None:
        """Nothing in `project` counts as installed, but for a virtualenv's packages."""
        self._search_path = search_path
        self._project = project.resolve() if project else None
        self._sources: dict[str, Source] = {}
        self._versions: dict[str, str] = {}

    @cached_property
    def _folders(self) -> list[Path]:
        folders = (Path(entry) for entry in self._search_path if entry)
        return [folder for folder in folders if self._holds_libraries(folder)]

    def _holds_libraries(self, folder: Path) -> bool:
        if folder.name.endswith("-packages") or str(folder) == sysconfig.get_path("stdlib"):
            return True
        return not self._is_in_project(folder) and any(folder.glob("*.dist-info"))

    def _is_in_project(self, path: Path) -> bool:
        return self._project is not None and path.resolve().is_relative_to(self._project)

    def _file(self, path: str) -> Path | None:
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
        """Empty if there is no such file."""
        if path not in self._sources:
            data = b""
            with suppress(OSError):
                data = file.read_bytes() if (file := self._file(path)) else b""
            self._sources[path] = Source(path, data)
        return self._sources[path]

    def file_of(self, module: str) -> str:
        paths = (form.format(module.replace(".", "/")) for form in _MODULE_FILES)
        return next((path for path in paths if path in self), "")

    def files_defining(self, module: str, name: str) -> Iterator[Source]:
        """The files of a module's package that define a name. It may have moved, or load late."""
        package = module.partition(".")[0]
        pattern = re.compile(rf"(?m)^(?:(?:async )?def|class) {re.escape(name)}\b".encode())
        for folder in self._folders if package.isidentifier() else ():
            files = islice((folder / package).rglob("*.py"), _MOST_SEARCHED)
            for file in sorted(files, key=lambda file: (len(file.parts), file)):
                source = self.source(file.relative_to(folder).as_posix())
                if pattern.search(source.data):
                    yield source

    def version_of(self, package: str) -> str:
        """As in "PyYAML 6.0" for `yaml`; empty for one that no distribution holds."""
        if package not in self._versions:
            self._versions[package] = next(self._distributions_of(package), "")
        return self._versions[package]

    def _distributions_of(self, package: str) -> Iterator[str]:
        folders = [str(f) for f in self._folders if next(f.glob(f"{package}*"), None)]
        for found in metadata.distributions(name=package, path=folders):
            yield f"{found.name} {found.version}"
        starts = (f"\n{package}/", f"\n{package}.")
        for found in metadata.distributions(path=folders):
            if any(start in f"\n{found.read_text('RECORD')}" for start in starts):
                yield f"{found.name} {found.version}"


def module_of(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
