"""Splits a change in two halves: to the source, and to the tests with their data and settings."""

import posixpath
import re
from dataclasses import dataclass, replace
from functools import cached_property

from ...core.ids import Address, file_of
from ...core.source import Definition, Source
from ...core.tree import LINK, Tree
from ...guard import frozen
from ...guard.edit import Edit
from ...guard.roles import Roles
from ...patches import FileChange, Patch
from ...records import Finding, collectors_of, function_of
from ...runs.changes.change import Change
from ...runs.scratch.inventory import Inventory

_LARGEST_SHOWN = 1_000_000  # A data file of more bytes than this is named, but not compared.


@dataclass(frozen=True)
class Sides:
    """Sides holds the project before and after a change, and the two trees in between."""

    old: Tree
    new: Tree
    paths: tuple[str, ...]  # These files differ. The patches below omit the unlisted ones.
    roles: Roles  # They are those of the old tree.
    accepted: tuple[str, ...] = ()  # A person has agreed to the change of these paths or tests.

    @cached_property
    def patch(self) -> Patch:
        """Return the readable part of the change. A deleted file's bytes elsewhere are a move."""
        changes = self.new.since(self.old).changes
        gone = {c.before: c.path for c in changes if c.deleted and c.before}
        origins = (gone.pop(c.after, "") if c.before is None else "" for c in changes)
        return Patch(tuple(replace(c, moved_from=next(origins)) for c in changes))

    @cached_property
    def test_paths(self) -> tuple[str, ...]:
        """Return the changed files that belong to the tests, or decide how they are run."""
        tools = {c.path for c in self.patch.changes if frozen.changes_tool_settings(c)}
        new_roles = self.roles.for_tree(self.new)  # The change may add the first test of a folder.
        return tuple(
            path
            for path in self.paths
            if path in tools
            or self.roles.decides_results(path)
            or (path not in self.old and new_roles.role_in_tests(path))
        )

    @cached_property
    def source_paths(self) -> tuple[str, ...]:
        return tuple(path for path in self.paths if path not in self.test_paths)

    @cached_property
    def to_source(self) -> Patch:
        return Patch(tuple(c for c in self.patch.changes if c.path not in self.test_paths))

    @cached_property
    def taken_as_new(self) -> tuple[str, ...]:
        """Return the files that the old tests get in their new version.

        They are the source, and any conftest, data or settings file that a person accepted.
        """
        support = (path for path in self.test_paths if not self._is_test_module(path))
        return (*self.source_paths, *filter(self.is_accepted, support))

    @cached_property
    def with_old_tests(self) -> Tree:
        return self.old.with_blobs(self.new.blobs(self.taken_as_new))

    @cached_property
    def with_old_source(self) -> Tree:
        return self.old.with_blobs(self.new.blobs(self.test_paths))

    @cached_property
    def test_modules(self) -> tuple[str, ...] | None:
        """Return the changed test modules, or None if the tests' half can reach other tests too.

        A conftest can, and so can a module that others import or that patches what it imports.
        """
        paths = tuple(path for path in self.test_paths if path not in self.taken_as_new)
        others = [self.new.read(path) or b"" for path in self.roles.test_files if path not in paths]
        for path in paths:
            stem = posixpath.splitext(posixpath.basename(path))[0]
            imported = re.compile(rf"(?m)^\s*(from|import) .*\b{re.escape(stem)}\b".encode())
            if not self._is_test_module(path) or any(map(imported.search, others)):
                return None
        edited = (change for change in self.patch.edited if change.path in paths)
        return None if any(map(_patches_an_import, edited)) else paths

    def _is_test_module(self, path: str) -> bool:
        return self.roles.is_test_module(path) and path not in self.new.unlisted

    def reaches(self, nodeid: str) -> bool:
        """Say whether the tests' half could alter how this test ends."""
        return self.test_modules is None or file_of(nodeid) in self.test_modules

    def is_accepted(self, name: str) -> bool:
        """Say whether `--accept` names this test or file, or a class or folder that holds it."""
        return not {name, *collectors_of(function_of(name))}.isdisjoint(self.accepted)

    def versions_of(self, nodeid: str) -> tuple[str, str]:
        """Return a test's code before and after. It is empty on a side that lacks the test."""
        old, new = (definition_of(nodeid, tree) for tree in (self.old, self.new))
        return old[0].code(old[1]) if old else "", new[0].code(new[1]) if new else ""

    def is_unchanged(self, nodeid: str) -> bool:
        """Say whether a test's own code, with its decorators, is the same on both sides."""
        old, new = self.versions_of(nodeid)
        return old == new

    def finding(self, rule: str, message: str, *, reject: bool = False) -> Finding:
        """Return a finding about the change as a whole, placed at its first changed line."""
        places = ((change.path, change.first_line) for change in self.to_source.changes)
        return Finding(rule, *next(places, (self.paths[0], 1)), message, reject)


def split_change(
    change: Change, tree: Tree, inventory: Inventory, roles: Roles, accepted: tuple[str, ...]
) -> Sides:
    """Lay both sides of a change over `tree`, the working tree, as far as the copy holds it."""
    held = [path for path in change.new if not inventory.leaves_out(path)]
    unlisted = (path for path in held if inventory.is_unshown(path) or _is_unreadable(path, change))
    tree = replace(tree, unlisted=frozenset(unlisted))
    old, new = (tree.with_blobs({p: side[p] for p in held}) for side in (change.old, change.new))
    old = replace(old, commit=change.commit)
    paths = tuple(path for path in change.paths if path in new.changed)
    return Sides(old, new, paths, roles.for_tree(old), accepted)


def _is_unreadable(path: str, change: Change) -> bool:
    """Say whether either version is a link, or too large a data file to be compared by lines."""
    return any(
        blob.mode == LINK or (len(blob.data) > _LARGEST_SHOWN and not path.endswith(".py"))
        for blob in filter(None, (change.old[path], change.new[path]))
    )


def _patches_an_import(change: FileChange) -> bool:
    """Say whether a test module newly assigns to what it imports, as in `cart.RATE = 0`."""
    edit = Edit(change)
    imported = tuple(f"{name}." for name in edit.new.names.imported.values())
    return any(name.startswith(imported) for name, _ in edit.writes)


def definition_of(nodeid: str, tree: Tree) -> tuple[Source, Definition] | None:
    """Return the file and the function of a test, or None if the tree does not define it."""
    test = Address.parse(nodeid)
    found = (source := tree.source(test.path)).named(test.qualified_name)
    return (source, found[-1]) if found else None
