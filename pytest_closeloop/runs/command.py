"""The user's command line and environment, moved to the scratch copy."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from ..records import Invocation
from .processes import BOOT
from .scratch.copy import Scratch


def environment(invocation: Invocation, scratch: Scratch) -> dict[str, str]:
    env = {name: _variable(name, value, scratch) for name, value in invocation.env.items()}
    entries = [entry for entry in invocation.env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    moved = [str(scratch.moved(invocation.cwd / entry)) for entry in entries]
    env["PYTHONPATH"] = os.pathsep.join([str(BOOT), *moved])
    origin = invocation.root.resolve()
    kept = (origin / path for path in scratch.environments)
    env["PYTEST_CLOSELOOP_REDIRECT"] = _lines([scratch.top, scratch.origin_top, *kept])
    env["PYTEST_CLOSELOOP_COPIED"] = _lines(origin / path for path in ("", *scratch.copied_beside))
    env["PWD"] = str(working_folder(invocation, scratch))
    return env


def _lines(folders: Iterable[Path]) -> str:
    return "\n".join(os.path.join(os.path.normpath(folder), "") for folder in folders)


def _variable(name: str, value: str, scratch: Scratch) -> str:
    """The value with each path into the project moved: alone, in a list, a URL or a command."""

    def move(found: re.Match[str]) -> str:
        moved = scratch.moved(Path(found[0]))
        # Tools that were too bulky to copy, as in node_modules, are still needed.
        is_lost_tool = name == "PATH" and not moved.exists()
        if is_lost_tool or not moved.is_relative_to(scratch.top):
            return found[0]
        return f"{moved}{os.sep if found[0].endswith(('/', os.sep)) else ''}"

    # The root may hold spaces, and other spellings may lead to it through a link.
    starts = "|".join(re.escape(str(root)) for root in (scratch.origin, scratch.origin_top))
    return re.sub(rf"(?<![\w.~-])(?:{starts}|/(?!/))[^\s:;,=?'\"]*", move, value)


def interpreter() -> list[str]:
    """This Python, with the flags that change what tests do."""
    flags = ["-O"] * sys.flags.optimize + ["-b"] * sys.flags.bytes_warning
    modes = {"-Xdev": sys.flags.dev_mode, "-Xutf8": sys.flags.utf8_mode}
    flags += [flag for flag, is_on in modes.items() if is_on]
    return [sys.executable, *flags, *(f"-W{option}" for option in sys.warnoptions)]


def working_folder(invocation: Invocation, scratch: Scratch) -> Path:
    moved = scratch.moved(invocation.cwd)
    return moved if moved.is_relative_to(scratch.top) and moved.is_dir() else scratch.root


def arguments(invocation: Invocation, scratch: Scratch, folder: Path) -> list[str]:
    """The user's own, and then those that keep the child's files apart from the user's."""
    ours = ["-p", "pytest_closeloop.runs.child.plugin", f"--rootdir={scratch.root}"]
    if invocation.ini:
        ours += ["-c", str(scratch.moved(invocation.ini))]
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
    return f"{option}{scratch.moved(invocation.cwd / name)}{node}"
