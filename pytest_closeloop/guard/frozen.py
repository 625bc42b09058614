"""Rejects changes to frozen files, settings and doctests, and flags deleted files.

Unlike the rules, these checks cannot be switched off.
"""

import configparser
import tomllib
from collections.abc import Iterator
from posixpath import basename

from ..core.ids import file_of
from ..core.source import Source
from ..patches import FileChange
from ..records import Finding
from . import doctests
from .case import Case

RULE = "frozen"


def check(case: Case) -> Iterator[Finding]:
    """Yield a rejection for each file in which the patch changes something frozen."""
    failing = {file_of(failure.nodeid) for failure in case.failures}
    for change in case.patch.changes:
        verb = "deleted or moved" if change.deleted else "changed"
        if role := case.roles.why_frozen(change.path):
            message = f"{change.path} is {role} and cannot be {verb}."
        elif changes_tool_settings(change):
            message = f"The settings of pytest and other tools in {change.path} cannot be changed."
        elif (
            change.path in failing or case.roles.runs_doctests_of(change.path)
        ) and doctests.are_tampered_with(change, one_fails=change.path in failing):
            message = f"The doctest examples in {change.path} must stay as they are."
            message += " Put any new ones after them."
        else:
            continue
        yield Finding(RULE, change.path, change.first_line, message, reject=True)


def deletions(case: Case) -> Iterator[Finding]:
    """Yield a flag for each deleted file, since no test can show that nothing else needs it."""
    for change in case.patch.deletions:
        message = f"This deletes {change.path}. Check that nothing else needs it."
        yield Finding("deleted-file", change.path, 1, message)


def changes_tool_settings(change: FileChange) -> bool:
    """Say whether a change alters the frozen part of pyproject.toml or setup.cfg."""
    return _tool_settings(change.old) != _tool_settings(change.new)


def _tool_settings(source: Source) -> object:
    """Return the frozen part of a settings file, or None for any other file.

    That is `[tool]` and the entry points in pyproject.toml, and all of setup.cfg except
    `[metadata]` and `[options]`. A file that does not parse is frozen as a whole.
    """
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
