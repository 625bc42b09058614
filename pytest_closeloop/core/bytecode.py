"""Keeps stale bytecode out of the scratch copy.

Python matches bytecode to its source by size and by the second of the last change. A quick edit may
alter neither, and the old code would then run.
"""

import glob
import shutil
import sys
from contextlib import suppress
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path

from .platforms import retry_if_locked


def drop(source: Path) -> None:
    """Remove all cached bytecode of a source file."""
    if source.suffix == ".py":
        cache = Path(cache_from_source(source)).parent
        for cached in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
            retry_if_locked(partial(cached.unlink, missing_ok=True))


def carry_over(folder: Path, copy: Path, pytest_version: str | None) -> None:
    """Copy the bytecode that was written after its source last changed, and so is not stale.

    Given pytest's version, that includes the tests whose assertions it rewrote.
    """
    tag = sys.implementation.cache_tag
    endings = {f"{tag}.pyc", f"{tag}-pytest-{pytest_version}.pyc"}
    for cached in (folder / "__pycache__").glob("*.pyc"):
        stem, _, ending = cached.name.partition(".")
        with suppress(OSError):
            if ending in endings and cached.stat().st_mtime_ns > _changed_at(folder / f"{stem}.py"):
                (copy / "__pycache__").mkdir(exist_ok=True)
                shutil.copyfile(cached, copy / "__pycache__" / cached.name)


def _changed_at(source: Path) -> int:
    """Return when a file last changed. Tools can set its mtime back, but not its ctime."""
    status = source.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns)
