"""Notices tests that load the project from a place that the scratch copy cannot replace."""

import sys
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.tree import Tree


def loaded_files() -> Iterator[tuple[str, str]]:
    """The name and file of each imported module, without waking lazy ones."""
    for name, module in list(sys.modules.items()):
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str):
            yield name, file


def foreign_packages(is_own: Callable[[str], bool]) -> dict[str, str]:
    """The file of each imported top-level module that is neither the project's nor Python's."""
    return {
        name: file
        for name, file in loaded_files()
        if "." not in name and name not in sys.stdlib_module_names and file.endswith(".py")
        if not is_own(file)
    }


def installed_twin(packages: Mapping[str, str], tree: "Tree") -> tuple[str, str] | None:
    """A project file, and the installed or checked-out copy that was imported in its place."""
    for name, file in packages.items():
        tail = f"{name}/__init__.py" if file.endswith("__init__.py") else f"{name}.py"
        for path in (tail, f"src/{tail}", f"lib/{tail}", f"python/{tail}"):
            if path in tree and Path(file).is_file():
                ours, theirs = tree.source(path).data.split(), Path(file).read_bytes().split()
                if SequenceMatcher(None, ours[:2000], theirs[:2000]).ratio() > 0.5:
                    return path, file
    return None
