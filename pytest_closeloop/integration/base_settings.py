"""Chooses the settings that judge a change, so that the change cannot weaken its own judge."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..core.platforms import words_of
from ..core.tree import Blob
from ..records import Invocation
from ..runs.changes.change import Change
from ..settings import Settings, SettingsError, load


def settings_for(invocation: Invocation, change: Change) -> tuple[Settings, list[str]]:
    """Return the base's settings with the `checks` and `include` of both sides, and notes."""
    root, env = invocation.root, invocation.env

    def load_side(side: Mapping[str, Blob | None], name: str, then: str) -> Settings | None:
        def read_file(file: Path) -> bytes | None:
            path = os.path.relpath(file, root).replace(os.sep, "/")
            if path in side:
                return blob.data if (blob := side[path]) else None
            return file.read_bytes() if file.is_file() else None

        try:
            return load(root, env, read_file=read_file)
        except SettingsError as error:
            notes.setdefault(
                str(error), f"The {name} [tool.closeloop] is invalid, so {then}: {error}"
            )
            return None

    notes: dict[str, str] = {}
    old = load_side(change.old, "base's", "the defaults hold")
    old = old or load(root, env, read_file=lambda file: None)  # This raises for a bad variable.
    new = load_side(change.new, "changed", "it adds nothing") or old
    checks = tuple(dict.fromkeys(old.checks + new.checks))
    include = tuple(dict.fromkeys(old.include + new.include))
    if not notes and replace(new, checks=old.checks, include=old.include) != old:
        notes[""] = "The base's [tool.closeloop] judged this change, apart from checks and include."
    # A script that the change deletes is no bad setting: its check will fail.
    usable = tuple(
        c for stage in checks for c in stage if os.path.normpath(words_of(c)[0]) not in change.new
    )
    replace(old, checks=(usable,)).check_commands(root, env)
    return replace(old, checks=checks, include=include), list(notes.values())
