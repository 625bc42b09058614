"""Reads the files in which a project declares its dependencies."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from posixpath import basename

from ..core.source import Source
from ..core.tree import Tree
from ..patches import FileChange

_DISTRIBUTIONS = {  # These distributions have another name than their module.
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "attr": "attrs",
    "rest_framework": "djangorestframework",
}
_DECLARATIONS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "*requirements*.txt")
_ONLY_DEPENDENCIES = (
    "*requirements*.txt",
    "*requirements*.in",
    "*constraints*.txt",
    "Pipfile",
    "*.lock",
)
_VERSION_BOUND = re.compile(r"[<>=~!]= *\d|[<>] *\d")


def find_declaration(module: str, tree: Tree) -> str:
    """Return the file that lists the module as a dependency, or nothing."""
    is_own = any(f"/{module}/" in f"/{p}" or f"/{p}".endswith(f"/{module}.py") for p in tree.paths)
    if not module or "." in module or is_own:
        return ""
    name = re.escape(_DISTRIBUTIONS.get(module, module)).replace("_", "[-_.]")
    requirement = rf"(?im)(^\s*|[\"'])(python-|py)?{name}(-python|-binary)?\s*([\"'\[<>=~!;@]|$)"
    for path in tree.paths:
        if any(fnmatch(path, pattern) for pattern in _DECLARATIONS):
            text = tree.source(path).text
            # The project's own name, packages and commands name a module yet to be written.
            text = re.sub(
                r"(?m)^\s*(name|packages|py.modules|module.name)\s*=.*|.*\w:\w.*\"$", "", text
            )
            text = re.sub(r"(?ms)^\[tool\.(?!poetry|pdm|uv).*?(?=^\[|\Z)", "", text)
            if re.search(requirement, text):
                return path
    return ""


def changes_dependencies(change: FileChange) -> bool:
    """Say whether a change asks for other packages or versions to be installed."""
    name = basename(change.path)
    if name == "pyproject.toml":
        return _read_dependencies(change.old) != _read_dependencies(change.new)
    if name in ("setup.cfg", "setup.py", "tox.ini"):
        return any(map(_VERSION_BOUND.search, set(change.old.lines) ^ set(change.new.lines)))
    return any(fnmatch(change.path, pattern) for pattern in _ONLY_DEPENDENCIES)


def _read_dependencies(source: Source) -> list[object]:
    """Return every value in a pyproject.toml whose key speaks of dependencies."""

    def search(table: dict[str, object]) -> Iterator[object]:
        for key, value in table.items():
            if "dependenc" in key:
                yield value
            elif isinstance(value, dict):
                yield from search(value)

    with suppress(ValueError):
        return list(search(tomllib.loads(source.text)))
    return []
