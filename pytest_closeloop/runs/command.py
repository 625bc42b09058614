"""Adapts the user's command line and environment to a child in the scratch copy."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from ..core.repository import top_of
from ..records import Invocation
from .processes import BOOT
from .scratch.copy import Scratch

SETTINGS_FILES = (
    *("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("tox.ini", "setup.cfg"),
)
# For a project at /app, neither `http://app:80` nor the database `postgresql:///app` is a path.
_NO_PART_OF_A_URL = r"(?<!:/)(?!(?<=://)/[^/?]*(?:$|\?))"


def environment(invocation: Invocation, scratch: Scratch) -> dict[str, str]:
    """Return the user's environment, with paths into the project moved to the copy.

    BOOT comes first on PYTHONPATH, so every Python process loads its `sitecustomize`. That reads
    the PYTEST_CLOSELOOP_ variables, and redirects imports from the project to the copy.
    """
    env = {name: _move_variable(name, value, scratch) for name, value in invocation.env.items()}
    entries = [entry for entry in invocation.env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    moved = [str(scratch.counterpart(invocation.cwd / entry)) for entry in entries]
    env["PYTHONPATH"] = os.pathsep.join([str(BOOT), *moved])
    origin = invocation.root.resolve()
    kept = (origin / path for path in scratch.environments)
    env["PYTEST_CLOSELOOP_REDIRECT"] = _folder_lines([scratch.top, scratch.origin_top, *kept])
    env["PYTEST_CLOSELOOP_COPIED"] = _folder_lines(
        origin / path for path in ("", *scratch.copied_beside)
    )

    env["PYTEST_CLOSELOOP_CHECKOUTS"] = _folder_lines([top_of(origin), *invocation.other_checkouts])
    env["PWD"] = str(working_folder(invocation, scratch))
    return env


def _folder_lines(folders: Iterable[Path]) -> str:
    """Return the folders one to a line, each with a closing separator."""
    return "\n".join(os.path.join(os.path.normpath(folder), "") for folder in folders)


def _move_variable(name: str, value: str, scratch: Scratch) -> str:
    """Return a variable's value with each path into the project moved to the copy.

    The path may stand alone, or in a list, a URL or a command.
    """

    def move(found: re.Match[str]) -> str:
        moved = scratch.counterpart(Path(found[0]))
        # Tools that were too bulky to copy, as in node_modules, are still needed.
        is_lost_tool = name == "PATH" and not moved.exists()
        if is_lost_tool or not moved.is_relative_to(scratch.top):
            return found[0]
        return f"{moved}{os.sep if found[0].endswith(('/', os.sep)) else ''}"

    # The root may hold spaces, and other spellings may lead to it through a link.
    starts = "|".join(re.escape(str(root)) for root in (scratch.origin, scratch.origin_top))
    return re.sub(rf"{_NO_PART_OF_A_URL}(?<![\w.~-])(?:{starts}|/(?!/))[^\s:;,=?'\"]*", move, value)


def interpreter() -> list[str]:
    """Return the command for this Python, with those of its flags that change what tests do."""
    flags = ["-O"] * sys.flags.optimize + ["-b"] * sys.flags.bytes_warning
    modes = {"-Xdev": sys.flags.dev_mode, "-Xutf8": sys.flags.utf8_mode}
    flags += [flag for flag, is_on in modes.items() if is_on]
    return [sys.executable, *flags, *(f"-W{option}" for option in sys.warnoptions)]


def working_folder(invocation: Invocation, scratch: Scratch) -> Path:
    """Return the copy of the user's working folder, or the copy's root if it has none."""
    moved = scratch.counterpart(invocation.cwd)
    return moved if moved.is_relative_to(scratch.top) and moved.is_dir() else scratch.root


def arguments(invocation: Invocation, scratch: Scratch, folder: Path) -> list[str]:
    """Return the user's pytest arguments, plus ours for the child's plugin, root and cache."""
    ours = ["-p", "pytest_closeloop.runs.child.plugin", f"--rootdir={scratch.root}"]
    if invocation.ini:
        ours += ["-c", str(scratch.counterpart(invocation.ini))]
    if invocation.has_cache:
        ours += ["-o", f"cache_dir={folder / 'cache'}"]
    theirs = [
        _move_argument(argument, before, invocation, scratch)
        for before, argument in zip(("", *invocation.args), invocation.args, strict=False)
    ]
    end = theirs.index("--") if "--" in theirs else len(theirs)
    return [*theirs[:end], *ours, *theirs[end:]]


def split_argument(argument: str, before: str) -> tuple[str, str, str]:
    """Split an argument into an option, what may be a path, and the rest of a node id.

    `before` is the argument before it. What follows `-k`, `-m` or `-p` is never a path.
    """
    if before in ("-k", "-m", "-p"):
        return argument, "", ""
    option, name, node = re.findall(r"(?s)^(--[\w-]+=|@)?(.*?)(::.*)?$", argument)[0]
    return option, name, node


def _move_argument(argument: str, before: str, invocation: Invocation, scratch: Scratch) -> str:
    """Return an argument with its path moved, if that would point elsewhere from the copy."""
    option, name, node = split_argument(argument, before)
    leaves = os.path.isabs(name) or ".." in Path(name).parts
    if not leaves and invocation.cwd.is_relative_to(invocation.root):
        return argument
    if not name or not os.path.lexists(invocation.cwd / name):
        return argument
    return f"{option}{scratch.counterpart(invocation.cwd / name)}{node}"
