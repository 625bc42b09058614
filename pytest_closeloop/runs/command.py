"""The user's command line and environment, moved to the scratch copy."""

import os
import re
import sys
from pathlib import Path

from ..records import Invocation
from .processes import BOOT
from .scratch import Scratch


def environment(invocation: Invocation, scratch: Scratch) -> dict[str, str]:
    origin = os.path.realpath(invocation.root)
    homes = [os.path.realpath(home) for home in (sys.prefix, sys.base_prefix)]
    kept = [os.path.join(origin, path) for path in scratch.inventory.environments]
    kept += [home for home in homes if home.startswith(origin + os.sep)]
    env = dict(invocation.env)
    entries = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    moved = [str(_moved(invocation.cwd / entry, invocation, scratch)) for entry in entries]
    env["PYTHONPATH"] = os.pathsep.join([str(BOOT), *moved])
    folders = (os.path.join(folder, "") for folder in (str(scratch.root), origin, *kept))
    env["PYTEST_CLOSELOOP_REDIRECT"] = "\n".join(folders)
    env["PWD"] = str(working_folder(invocation, scratch))
    if "PYTEST_ADDOPTS" in env:
        inside = re.escape(f"{invocation.root}{os.sep}")
        env["PYTEST_ADDOPTS"] = re.sub(
            inside, lambda _: f"{scratch.root}{os.sep}", env["PYTEST_ADDOPTS"]
        )
    return env


def interpreter() -> list[str]:
    """This Python, with the flags that change what tests do."""
    flags = ["-O"] * sys.flags.optimize + ["-b"] * sys.flags.bytes_warning
    modes = {"-Xdev": sys.flags.dev_mode, "-Xutf8": sys.flags.utf8_mode}
    flags += [flag for flag, is_on in modes.items() if is_on]
    return [sys.executable, *flags, *(f"-W{option}" for option in sys.warnoptions)]


def working_folder(invocation: Invocation, scratch: Scratch) -> Path:
    moved = _moved(invocation.cwd, invocation, scratch)
    return moved if moved.is_relative_to(scratch.root) and moved.is_dir() else scratch.root


def arguments(invocation: Invocation, scratch: Scratch, folder: Path) -> list[str]:
    """The user's own, and then those that keep the child's files apart from the user's."""
    ours = ["-p", "pytest_closeloop.runs.inside.plugin", f"--rootdir={scratch.root}"]
    if invocation.ini:
        ours += ["-c", str(_moved(invocation.ini, invocation, scratch))]
    if invocation.has_cache:
        ours += ["-o", f"cache_dir={folder / 'cache'}"]
    theirs = [
        argument if before in ("-k", "-m", "-p") else _argument(argument, invocation, scratch)
        for before, argument in zip(("", *invocation.args), invocation.args, strict=False)
    ]
    end = theirs.index("--") if "--" in theirs else len(theirs)
    return [*theirs[:end], *ours, *theirs[end:]]


def _argument(argument: str, invocation: Invocation, scratch: Scratch) -> str:
    """Only a path that would point elsewhere from inside the copy is changed."""
    option, name, node = re.findall(r"(?s)^(--[\w-]+=|@)?(.*?)(::.*)?$", argument)[0]
    leaves = os.path.isabs(name) or ".." in Path(name).parts
    if not leaves and invocation.cwd.is_relative_to(invocation.root):
        return argument
    if not name or not os.path.lexists(invocation.cwd / name):
        return argument
    return f"{option}{_moved(invocation.cwd / name, invocation, scratch)}{node}"


def _moved(path: Path, invocation: Invocation, scratch: Scratch) -> Path:
    for known, root in (
        (Path(os.path.abspath(path)), invocation.root),
        (path.resolve(), invocation.root.resolve()),
    ):
        if known.is_relative_to(root):
            inner = known.relative_to(root)
            if not f"{inner.as_posix()}/".startswith(tuple(scratch.inventory.environments)):
                return scratch.root / inner
    return Path(os.path.abspath(path))
