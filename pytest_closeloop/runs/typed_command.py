"""Works out how `pytest ARGS` would run, for a caller that is not inside pytest."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.repository import top_of
from ..core.serialization import revive
from ..records import Invocation
from .command import SETTINGS_FILES, split_argument
from .git import HOOK_VARIABLES, other_checkouts, output_of

_TEST_FILE = re.compile(r"(^|/|\0)(test_[^/\0]*|[^/\0]*_test)\.py\0")
_SECONDS = 120  # A plugin may hang while it is imported.


@dataclass(frozen=True)
class _PytestSettings:
    """These are the fields that `child/read_settings.py` prints."""

    root: str
    ini: str = ""
    names_ini: bool = False
    names_root: bool = False
    python_files: tuple[str, ...] = Invocation.python_files
    testpaths: tuple[str, ...] = ()
    has_cache: bool = True
    named_paths: tuple[str, ...] = ()
    has_keyword: bool = False
    plugins_import_project: bool = True


def invocation_for(typed_in: Path, args: Sequence[str], env: Mapping[str, str]) -> Invocation:
    """Return the invocation that runs these arguments from pytest's root.

    Paths among the arguments keep the meaning that they have in the folder `typed_in`.
    """
    env = {name: value for name, value in env.items() if name not in HOOK_VARIABLES}
    found = _read_pytest_settings(typed_in, args, env)
    root = Path(found.root)
    if not (found.ini or found.names_root or (root / "setup.py").exists()):
        root = _project_around(root)
    cwd = root if typed_in.is_relative_to(root) else typed_in
    if entries := list(filter(None, env.get("PYTHONPATH", "").split(os.pathsep))):
        env["PYTHONPATH"] = os.pathsep.join(str(typed_in / entry) for entry in entries)
    moved = tuple(
        _retyped(argument, before, typed_in, cwd)
        for before, argument in zip(("", *args), args, strict=False)
    )
    return Invocation(
        root,
        cwd,
        moved,
        command=shlex.join(["pytest", *moved]),
        env=env,
        ini=Path(found.ini) if found.names_ini else None,  # Otherwise the change may replace it.
        cwd_importable=True,
        python_files=found.python_files,
        testpaths=found.testpaths,
        plugins_import_project=found.plugins_import_project,
        has_cache=found.has_cache,
        named_paths=tuple(_relative(typed_in / path, root) for path in found.named_paths),
        has_keyword=found.has_keyword,
        random_seed=int(time.time()),
        started=time.time(),
        other_checkouts=other_checkouts(root),
        may_name_new_tests=True,
    )


def _read_pytest_settings(
    cwd: Path, args: Sequence[str], env: Mapping[str, str]
) -> _PytestSettings:
    """Ask pytest itself. If it cannot start, guess: the test runs will show whose fault it is."""
    command = [sys.executable, "-B", "-m", f"{__package__}.child.read_settings", *args]
    with suppress(subprocess.SubprocessError, ValueError, IndexError, TypeError):
        done = subprocess.run(
            command, cwd=cwd, env=env, input=b"", capture_output=True, timeout=_SECONDS, check=True
        )
        return revive(_PytestSettings, json.loads(done.stdout.splitlines()[-1]))
    files = (folder / name for folder in (cwd, *cwd.parents) for name in SETTINGS_FILES)
    ini = next((f for f in files if f.is_file() and f.is_relative_to(top_of(cwd))), None)
    return _PytestSettings(str(ini.parent), str(ini)) if ini else _PytestSettings(str(cwd))


def _project_around(folder: Path) -> Path:
    """Return the root of a project that has no settings file, where pytest would take any folder.

    It is the nearest folder that holds tests, and is neither a package nor part of the tests.
    """
    top = top_of(folder)
    while top in folder.parents:
        listed = os.fsdecode(output_of(folder, "ls-files", "-zco", "--exclude-standard") or b"")
        is_of_tests = not {"test", "tests"}.isdisjoint(folder.relative_to(top).parts)
        if _TEST_FILE.search(listed) and not is_of_tests and not (folder / "__init__.py").exists():
            break
        folder = folder.parent
    return folder


def _retyped(argument: str, before: str, typed_in: Path, cwd: Path) -> str:
    """Return an argument as it has to be typed in `cwd` to name the same file."""
    option, name, node = split_argument(argument, before)
    if cwd == typed_in or not name or not os.path.lexists(typed_in / name):
        return argument
    return f"{option}{_relative(typed_in / name, cwd)}{node}"


def _relative(path: Path, folder: Path) -> str:
    return os.path.relpath(path, folder).replace(os.sep, "/")
