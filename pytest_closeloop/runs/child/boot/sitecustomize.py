"""This module sends imports from the user's project to the scratch copy.

Its folder is on the PYTHONPATH of every child, so that the processes that tests start are
redirected too. It must stay free of other imports, and quick.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

# These are the copy's top, the user's folder that it stands for, and the uncopied virtualenvs.
COPY, ORIGIN, *KEPT = os.environ.get("PYTEST_CLOSELOOP_REDIRECT", "\n").split("\n")
# These parts of the user's folder were copied.
COPIED = tuple(os.environ.get("PYTEST_CLOSELOOP_COPIED", "").split("\n"))
# These are the tops of the user's worktree and then of the repository's other worktrees. An
# editable install points at one of them, whichever the user works in.
CHECKOUTS = os.environ.get("PYTEST_CLOSELOOP_CHECKOUTS", "").split("\n")
# A process that a test starts notes its installed imports here, as one may be the project itself.
IMPORTS_FILE = os.environ.get("PYTEST_CLOSELOOP_IMPORTS")


def _is_in_packages(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def redirected(path: str) -> str:
    """Return the copy's counterpart of a path, or the path itself if it has none."""
    real = os.path.join(os.path.realpath(path), "")
    top = max((top for top in CHECKOUTS if real.startswith(top)), key=len, default=CHECKOUTS[0])
    is_installed = _is_in_packages(real) or real.startswith((COPY, *_INSTALLED))
    if top != CHECKOUTS[0] and not is_installed:
        real = CHECKOUTS[0] + real[len(top) :]
        path = real.rstrip(os.sep)
    if not real.startswith(COPIED) or real.startswith((COPY, *KEPT)):
        return path
    return (COPY + real[len(ORIGIN) :]).rstrip(os.sep)


class Redirect:
    """This finder corrects what the others find, since editable installs name absolute paths."""

    @classmethod
    def find_spec(cls, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if path is None:
            cls.move_search_path()
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if IMPORTS_FILE and path is None and _is_in_packages(spec.origin or ""):
                    _note_import(IMPORTS_FILE, f"{name} {spec.origin}\n")
                return cls._move(spec)
        return None

    _checked: "list[str]" = []  # noqa: RUF012

    @classmethod
    def move_search_path(cls) -> None:
        if sys.path != cls._checked:
            sys.path[:] = [redirected(p) if p and isinstance(p, str) else p for p in sys.path]
            cls._checked = list(sys.path)

    @staticmethod
    def _move(spec: "ModuleSpec") -> "ModuleSpec":
        if spec.has_location and spec.origin:
            if spec.origin.startswith(_INSTALLED) or redirected(spec.origin) == spec.origin:
                return spec
            from importlib.util import spec_from_file_location

            moved = redirected(spec.origin)
            if moved.endswith(".py") and not os.path.exists(moved):  # This version lacks it.
                raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
            return (os.path.exists(moved) and spec_from_file_location(spec.name, moved)) or spec
        folders = list(spec.submodule_search_locations or ())
        if folders != [redirected(folder) for folder in folders]:  # It is a namespace package.
            spec.submodule_search_locations = [redirected(folder) for folder in folders]
        return spec


_INSTALLED = tuple(
    os.path.join(home, "lib", "") for home in (sys.prefix, sys.base_prefix) if home != os.sep
)


def _note_import(file: str, line: str) -> None:
    try:  # Importing contextlib would slow every process down.
        with open(file, "a", encoding="utf-8", errors="replace") as imports:
            imports.write(line)
    except OSError:  # The process may run as another user, or outlive the run.
        pass


def _run_the_users_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if COPY:
    sys.meta_path.insert(0, Redirect)
    Redirect.move_search_path()
_run_the_users_sitecustomize()
