"""Keeps pytest from rewriting the assertions of our own modules.

It does that to every module of a plugin. The result is not the bytecode that pip compiled, so
on a fresh machine, or where none may be written, every session would compile the package again.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_closeloop.") else None


def import_ours_plainly() -> Callable[[], None]:
    """Returns the function that ends it."""
    finder = _Finder()
    sys.meta_path.insert(0, finder)

    def undo() -> None:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)

    return undo
