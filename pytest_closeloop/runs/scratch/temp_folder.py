"""A session's temporary folder, which holds the scratch copy and the children's files."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from ...core.platforms import long_path

_PREFIX = "closeloop-"


def new_temp_folder() -> Path:
    """A private temporary folder. Those of sessions that were killed are cleared first."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        owner = folder.name.split("-")[1]
        if owner.isdigit() and (folder / "closeloop-scratch").exists() and _is_gone(int(owner)):
            remove(folder)
    folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()
    (folder / "closeloop-scratch").touch()
    return folder


def _is_gone(pid: int) -> bool:
    return pid < 2**31 and not psutil.pid_exists(pid)


def remove(folder: Path) -> None:
    folder = Path(long_path(folder))
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():  # Tests leave read-only things behind.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
