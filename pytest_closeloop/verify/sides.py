"""Someone else's change in two halves: to the source, and to the tests with their settings."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from ..core.source import Definition, Source
from ..core.tree import Tree
from ..guard import frozen
from ..guard.roles import Roles
from ..patches import FileChange, Patch
from ..records import function_of
from ..runs.changes import Change

_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc|png|jpe?g|gif|svg)$")
_PACKAGING = ("setup.py", "conf.py", "noxfile.py")  # They read the README, but no test runs them.


@dataclass(frozen=True)
class Sides:
    old: Tree
    patch: Patch
    roles: Roles

    @cached_property
    def to_tests(self) -> Patch:
        return Patch(tuple(change for change in self.patch.changes if self._is_of_tests(change)))

    @cached_property
    def to_source(self) -> Patch:
        return Patch(tuple(c for c in self.patch.changes if not self._is_of_tests(c)))

    @cached_property
    def new(self) -> Tree:
        return self.old.after(self.patch)

    @cached_property
    def with_old_tests(self) -> Tree:
        return self.old.after(self.to_source)

    @cached_property
    def with_old_source(self) -> Tree:
        return self.old.after(self.to_tests)

    def _is_of_tests(self, change: FileChange) -> bool:
        return self.roles.decides_results(change.path) or frozen.changes_tool_settings(change)

    @cached_property
    def test_modules(self) -> tuple[str, ...] | None:
        """Those that changed. None if the change reaches others too, as a conftest's does."""
        paths = tuple(change.path for change in self.to_tests.changes)
        others = [self.new.read(path) or b"" for path in self.roles.test_files if path not in paths]
        for path in paths:
            imported = re.compile(rf"(?m)^\s*(from|import) .*\b{re.escape(_stem(path))}\b".encode())
            if not self.roles.is_test_module(path) or any(map(imported.search, others)):
                return None
        return paths

    def reaches(self, nodeid: str) -> bool:
        """Whether the tests' half could alter how this test ends."""
        return self.test_modules is None or nodeid.partition("::")[0] in self.test_modules

    def versions_of(self, nodeid: str) -> tuple[str, str]:
        """A test's code before and after; empty where it has none."""
        old, new = (definition_of(nodeid, tree) for tree in (self.old, self.new))
        return old[0].code(old[1]) if old else "", new[0].code(new[1]) if new else ""

    def is_inert(self, *, runs_doctests: bool) -> bool:
        """Whether it changes only files that no test can depend on, such as the README."""
        code = [
            self.new.read(path) or b""
            for path in self.new.paths
            if path.endswith(".py") and posixpath.basename(path) not in _PACKAGING
        ]
        for change in self.patch.changes:
            folder, name = posixpath.split(change.path)
            is_prose = bool(_PROSE.search(name))
            words = [name, *([] if is_prose else [_stem(name), *folder.split("/")[-1:]])]
            is_named = any(word.encode() in text for word in filter(None, words) for text in code)
            is_run = change.new.is_python or (runs_doctests and is_prose)
            if is_named or is_run or self._is_of_tests(change):
                return False
        return True


def sides_of(change: Change, tree: Tree, roles: Roles) -> Sides:
    """`tree` is the working tree. Files that no fixer could see, such as `.env`, are left out."""
    changes = tuple(c for c in change.patch.changes if c.path in tree or not tree.hidden(c.path))
    undone = (FileChange(c.path, c.content, c.before or b"", c.before is None) for c in changes)
    old = tree.after(Patch(tuple(undone))) if change.is_applied else tree
    return Sides(old, Patch(changes), roles.on(old))


def definition_of(nodeid: str, tree: Tree) -> tuple[Source, Definition] | None:
    path, _, name = function_of(nodeid).partition("::")
    found = (source := tree.source(path)).named(name.replace("::", "."))
    return (source, found[-1]) if found else None


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
