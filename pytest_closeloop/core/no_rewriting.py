"""Keeps pytest from rewriting the assertions of our own modules.

pytest rewrites every module of a plugin, and the result is not the bytecode that pip compiled. On a
fresh machine, or where no bytecode may be written, every session would therefore compile the
package again.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _Finder:
    """A _Finder finds our modules in the ordinary way, before pytest's import hook sees them."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_closeloop.") else None


def import_ours_plainly() -> Callable[[], None]:
    """Make later imports of our modules bypass pytest. Return a function that undoes this."""
    finder = _Finder()
    sys.meta_path.insert(0, finder)

    def undo() -> None:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)

    return undo
