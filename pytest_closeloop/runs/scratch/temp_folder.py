"""Makes and removes the temporary folder that holds the scratch copy and the children's files."""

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
    """Create a private temporary folder, after removing those that killed sessions left."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        owner = folder.name.split("-")[1]
        if owner.isdigit() and (folder / "closeloop-scratch").exists() and _is_gone(int(owner)):
            remove(folder)
    folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()
    (folder / "closeloop-scratch").touch()
    return folder


def _is_gone(pid: int) -> bool:
    """Say whether no process has this id. A number too large for an id is not one of ours."""
    return pid < 2**31 and not psutil.pid_exists(pid)


def remove(folder: Path) -> None:
    """Remove a folder as far as possible, even if it holds read-only files."""
    folder = Path(long_path(folder))
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():  # Tests leave read-only things behind.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
