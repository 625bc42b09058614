"""Adds to the copy what tests are known to need: neighbours of the root, and bulky files."""

import glob
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.repository import from_root, from_top, is_outside, prefix_of, top_of
from ...records import Invocation
from ...settings import Settings
from .inventory import Inventory, TooLarge, take

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def list_what_fits(
    invocation: Invocation, settings: Settings, *, skip: Path
) -> tuple[Inventory, tuple[str, ...]]:
    """List the project with all that the tests need, and return the needs that did not fit.

    If it is too large, bulky ignored files are given up first, and then the neighbours.
    """
    root, needs = invocation.root, invocation.needs
    beside = neighbours(
        root, filter(is_outside, (*invocation.used_outside, *needs)), settings.include
    )
    # A changed file may be gone from the user's files, and its folder with it.
    beside += tuple(path for path in needs if is_outside(path) and not (root / path).exists())
    bulky = tuple(path for path in needs if not is_outside(path))
    patterns = (glob.escape(path if is_outside(path) else f"/{path}") for path in needs)
    with suppress(TooLarge):
        fuller = replace(settings, include=(*settings.include, *patterns))
        return take(root, fuller, skip=skip, neighbours=beside), ()
    with suppress(TooLarge):
        return take(root, settings, skip=skip, neighbours=beside), bulky
    return take(root, settings, skip=skip), (*bulky, *beside)


def neighbours(root: Path, used: Iterable[str], include: Iterable[str]) -> tuple[str, ...]:
    """Return the folders around the files that the tests `used`, and what `include` names.

    Paths start at the root, and a folder's ends with a slash.
    """
    top, prefix = top_of(root), prefix_of(root)
    named = [path for p in filter(is_outside, include) for path in glob.glob(p, root_dir=root)]
    found = {from_top(Path(path).as_posix(), prefix) for path in named}
    around = {_enclosing_folder(from_top(path, prefix), top, prefix) for path in used}
    found |= around - {".git"}
    spelt = (f"{p}/" if (top / p).is_dir() else p for p in found if (top / p).exists())
    beside = sorted(
        p for p in spelt if not prefix.startswith(p) and not p.startswith(("./", "../"))
    )
    return tuple(filter(is_outside, (from_root(path, prefix) for path in beside)))


def _enclosing_folder(path: str, top: Path, prefix: str) -> str:
    """Return the project that holds a file, or else its largest folder that is not above the root.

    A folder is taken whole, because a patch may need more of it than the failing run did.
    """
    parts = path.split("/")
    steps = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    beside = [step for step in steps if not prefix.startswith(f"{step}/")] or [path]
    projects = (s for s in beside if any((top / s / name).exists() for name in _PROJECT_FILES))
    return next(projects, beside[0])
