"""Finds further suspects by following the code of those that the call map ranks highest."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.ids import Address, file_of
from ..core.source import Definition
from ..records import Excerpt, Failure
from . import mentions
from .evidence import Evidence

# So many of the best suspects bring in their neighbours: callers, helpers and twins. If a suspect
# has more of one kind than `_MOST_NEIGHBOURS`, that points to none of them.
_WITH_NEIGHBOURS, _MOST_NEIGHBOURS = 3, 4
# The share of a suspect's score that goes to a neighbour, to a constant or data file that it uses,
# and to other code that it refers to but that never ran.
_NEIGHBOUR, _CONSTANT, _NEVER_RAN = 0.6, 0.7, 0.3
_VARIANT = re.compile(r"^_|^async_|_async$")


def list_neighbours(
    suspects: Sequence[Excerpt], ran: set[str], evidence: Evidence
) -> Iterator[Excerpt]:
    """Yield the code next to a leading suspect, which the call map alone ranks too low.

    A caller may have given it a wrong value. A helper may have returned one, and nearly every test
    runs a small helper. A twin, such as the same method of another class, may need the same fix.
    """
    running = {
        s: found[-1] for s in suspects if s.target in ran if (found := evidence.find(s.target)[1])
    }
    for leader, definition in list(running.items())[:_WITH_NEIGHBOURS]:
        names = {part for part in leader.name.split(".") if not part.startswith("__")}
        others = {suspect: one for suspect, one in running.items() if suspect is not leader}
        kinds = {
            "calls": [s for s, one in others.items() if not names.isdisjoint(one.mentions)],
            "is called by": [
                s for s, one in others.items() if one.short_name in definition.mentions
            ],
            "is a twin of": list(_twins(leader, definition, evidence)),
        }
        for relation, near in kinds.items():
            for one in near if len(near) <= _MOST_NEIGHBOURS else ():
                reason = ", ".join(filter(None, [one.reason, f"{relation} {leader.name}"]))
                yield replace(one, score=leader.score * _NEIGHBOUR, reason=reason)


def _twins(suspect: Excerpt, definition: Definition, evidence: Evidence) -> Iterator[Excerpt]:
    """Yield the other classes' methods of the same name, and an async or private variant of it."""
    name = definition.short_name
    if not definition.parent or name.startswith("__"):
        return
    stem = _VARIANT.sub("", name)
    for source in evidence.files_containing(stem):
        for one in source.definitions:
            is_twin = (
                one.kind == "function" and one.parent and _VARIANT.sub("", one.short_name) == stem
            )
            if is_twin and not one.nested and f"{source.path}::{one.name}" != suspect.target:
                yield Excerpt(source.path, one.name)


def list_referred_to(suspect: Excerpt, ran: set[str], evidence: Evidence) -> Iterator[Excerpt]:
    """Yield what a suspect uses but the call map lacks: constants, unrun code and data files.

    A data file counts if a string in the suspect is its path from the suspect's folder.
    """
    source, definitions = evidence.find(suspect.target)
    for definition in definitions:
        for file, found in evidence.resolver.references(source, definition.node, definition.parent):
            is_constant = found.kind == "assignment" and mentions.holds_data(file, found)
            if is_constant or (found.kind != "class" and f"{file.path}::{found.name}" not in ran):
                score = suspect.score * (_CONSTANT if is_constant else _NEVER_RAN)
                yield Excerpt(file.path, found.name, score, f"used by {suspect.name}")
        for path, name in _class_constants(definition, ran, evidence):
            yield Excerpt(path, name, suspect.score * _CONSTANT, f"used by {suspect.name}")
        folder = source.path.rpartition("/")[0]
        for text in _strings(definition.node):
            path = f"{folder}/{text}".lstrip("/")
            if "." in text and path in evidence.tree:
                yield Excerpt(path, "", suspect.score * _CONSTANT, f"named by {suspect.name}")


def _class_constants(definition: Definition, ran: set[str], evidence: Evidence) -> list[Address]:
    """Return the constants that a function may read as `thing.NAME`, of classes whose methods ran.

    The resolver cannot know the class of `thing`, or which subclass `self` is.
    """
    nodes = (node for node in ast.walk(definition.node) if isinstance(node, ast.Attribute))
    read = {node.attr for node in nodes if isinstance(node.ctx, ast.Load)}
    owners = {(path, name.rpartition(".")[0]) for path, name in map(Address.parse, ran)}
    found = [
        Address(path, one.name)
        for path, owner in sorted(owners)
        if owner and evidence.editable(path)
        for name in sorted(read)
        for one in evidence.tree.source(path).named(f"{owner}.{name}")[-1:]
        if one.kind == "assignment" and mentions.holds_data(evidence.tree.source(path), one)
    ]
    return found if len(found) <= _MOST_NEIGHBOURS else []


def list_files_in_reach(failure: Failure, evidence: Evidence) -> Iterator[Excerpt]:
    """Yield the test's file and the files that it imports or names in a string.

    This is for a test that ran no project code itself, such as one that starts `python -m tool` or
    `tool.py` in a subprocess. A file that the error message names ranks higher.
    """
    source = evidence.tree.source(file_of(failure.nodeid))
    paths = [source.path, *evidence.resolver.imported_files(source)]
    for text in _strings(source.tree) if source.tree else ():
        paths += [*evidence.modules.get(f"{text}.__main__", ()), *evidence.modules.get(text, ())]
        paths += evidence.modules.get(text.rpartition("/")[2].removesuffix(".py"), ())
    for place, path in enumerate(dict.fromkeys(paths)):
        score = (0.9 if path in failure.message else 0.6) - place / 1000
        yield Excerpt(path, "", score, "within the test's reach")


def _strings(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
