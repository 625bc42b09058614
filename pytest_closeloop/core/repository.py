"""The repository around pytest's root. A file beside the root has a path that starts with `../`."""

import os
import posixpath
from pathlib import Path


def top_of(root: Path) -> Path:
    """The top of the git repository that holds a folder; if there is none, the folder itself."""
    real = Path(os.path.realpath(root))
    return next((folder for folder in (real, *real.parents) if (folder / ".git").exists()), real)


def prefix_of(root: Path) -> str:
    """The folder's path within its repository, with a closing slash; empty at the top."""
    inner = Path(os.path.realpath(root)).relative_to(top_of(root))
    return "".join(f"{part}/" for part in inner.parts)


def is_outside(path: str) -> bool:
    return path.startswith("../")


def from_top(path: str, prefix: str) -> str:
    """A path from the root, as one from the repository's top."""
    return posixpath.normpath(prefix + path)


def from_root(path: str, prefix: str) -> str:
    """The reverse. A closing slash stays."""
    up = ""
    while not path.startswith(prefix):
        prefix, up = prefix[: prefix.rstrip("/").rfind("/") + 1], f"{up}../"
    return up + path[len(prefix) :]
