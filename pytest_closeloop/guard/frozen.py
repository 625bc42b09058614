"""Frozen files, settings and doctest examples. This rule cannot be switched off."""

import configparser
import doctest
import tomllib
from collections.abc import Iterator
from posixpath import basename

from ..patches import FileChange, Patch
from ..records import Finding
from ..source import Source, docstring_of
from .roles import Roles

RULE = "frozen"


def check(patch: Patch, roles: Roles) -> Iterator[Finding]:
    for change in patch.changes:
        if role := roles.why_frozen(change.path):
            message = f"{change.path} is {role} and cannot be changed."
        elif _tool_settings(change.old) != _tool_settings(change.new):
            message = f"The settings of pytest and other tools in {change.path} cannot be changed."
        elif _loses_examples(change):
            message = f"The doctest examples in {change.path} must stay as they are."
        else:
            continue
        yield Finding(RULE, change.path, change.first_line, message, reject=True)


def _tool_settings(source: Source) -> object:
    try:
        if basename(source.path) == "pyproject.toml":
            document = tomllib.loads(source.text)
            return document.get("tool"), document.get("project", {}).get("entry-points")
        if basename(source.path) == "setup.cfg":
            parser = configparser.RawConfigParser()
            parser.read_string(source.text)
            packaging = ("metadata", "options")
            return {name: dict(part) for name, part in parser.items() if name not in packaging}
    except (ValueError, AttributeError, configparser.Error):
        return source.text
    return None


def _loses_examples(change: FileChange) -> bool:
    """New examples may follow the old ones; before them, they could change what those see."""
    if not change.old.is_python or ">>>" not in change.old.text:
        return False
    if change.old.tree is None:
        old, new = ([s.strip() for s in v.lines if ">>>" in s] for v in (change.old, change.new))
        return old != new
    now = _examples(change.new)
    return any(now.get(name, [])[: len(had)] != had for name, had in _examples(change.old).items())


def _examples(source: Source) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for name, node in [("", source.tree), *((d.name, d.node) for d in source.definitions)]:
        if node and (docstring := docstring_of(node)):
            text = getattr(docstring.value, "value", "")
            try:
                examples = doctest.DocTestParser().get_examples(text)
                found.setdefault(name, []).extend((e.source, e.want, e.options) for e in examples)
            except ValueError:
                found.setdefault(name, []).append(text)
    return found
