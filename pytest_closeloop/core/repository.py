"""Converts between paths from pytest's root and paths from the top of its repository.

The `prefix` is the root's own path from the top, such as `services/shop/`. A file beside the root
has a path that starts with `../`.
"""

import os
import posixpath
from pathlib import Path


def top_of(root: Path) -> Path:
    """Return the top of the git repository that holds a folder, or else the folder itself."""
    real = Path(os.path.realpath(root))
    return next((folder for folder in (real, *real.parents) if (folder / ".git").exists()), real)


def prefix_of(root: Path) -> str:
    """Return a folder's path in its repository, with a closing slash. It is empty at the top."""
    inner = Path(os.path.realpath(root)).relative_to(top_of(root))
    return "".join(f"{part}/" for part in inner.parts)


def is_outside(path: str) -> bool:
    """Say whether a path from the root leads out of the root."""
    return path.startswith("../")


def from_top(path: str, prefix: str) -> str:
    """Convert a path from the root into one from the repository's top."""
    return posixpath.normpath(prefix + path)


def from_root(path: str, prefix: str) -> str:
    """Convert a path from the repository's top into one from the root. A closing slash stays."""
    up = ""
    while not path.startswith(prefix):
        prefix, up = prefix[: prefix.rstrip("/").rfind("/") + 1], f"{up}../"
    return up + path[len(prefix) :]
