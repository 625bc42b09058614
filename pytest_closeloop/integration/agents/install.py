"""Implements `closeloop install-hook`, which adds our hooks to an agent's settings."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...core.repository import top_of
from ...sessions.files import write_all
from ...settings import SettingsError
from .settings import AGENTS, OUR_COMMAND, Agent, folders_up_to_top, is_ours, our_hooks

_SECONDS = 600
# This matches a command's start that only names our program, with no `cd`, variable or wrapper.
_ONLY_OUR_PROGRAM = re.compile(r"""('[^']*'|"[^"]*"|[^\s;&|]+)(( -P)? -m pytest_closeloop)?""")
Document = dict[str, Any]


def install_hook(name: str, root: Path, *, remove: bool) -> Iterator[str]:
    """Add or remove the hooks, and yield the lines that tell the user what changed.

    All else in the settings stays. Raise SettingsError, and write nothing, if they cannot be read.
    """
    agent = AGENTS[name]
    known = (place for place in folders_up_to_top(root) if (place / agent.file).parent.is_dir())
    file = next(known, root) / agent.file
    text = file.read_bytes().decode("utf-8-sig", "surrogateescape") if file.exists() else ""
    try:
        document = json.loads(text.strip() or "{}", object_pairs_hook=_without_repeats)
        changes = list(_remove(document) if remove else _add(document, agent))
    except ValueError as error:
        raise SettingsError(f"{file} is not valid JSON, so it was left alone: {error}") from None
    except (TypeError, AttributeError):
        message = f"The hooks in {file} have an unknown form, so it was left alone."
        raise SettingsError(message) from None
    if not changes:
        yield f"{file} {'has no hook of ours' if remove else 'already has both hooks'}."
        return
    write_all({file.resolve(): _in_the_style_of(text, document) if document else None})
    yield from (f"Changed {file}:", *(f"  {change}" for change in changes))
    if not remove:
        yield "The command names this environment's Python, so run this again on another machine."
        yield agent.next_step
        if not (top_of(root) / ".git").exists():
            yield "The hook needs a git repository: run `git init`."


def _add(document: Document, agent: Agent) -> Iterator[str]:
    """Add a hook for each event. One that is there keeps its options, and gets this Python.

    A command that does more than start our program, such as `cd api && uv run ...`, stays as it is.
    """
    # The agent's shell may have no environment active. -P keeps the project's modules out.
    program = f"{shlex.quote(sys.executable)} -P -m pytest_closeloop"
    for event in agent.events:
        groups = document.setdefault("hooks", {}).setdefault(event, [])
        if not any(our_hooks(groups)):
            command = f"{program} verify --hook"
            new = {"type": "command", "command": command, "timeout": _SECONDS * agent.ticks}
            groups.append({"hooks": [new]})
            yield f"{event} now runs: {command}"
        for hook in our_hooks(groups):
            found = OUR_COMMAND.match(hook["command"])
            if found and found[1] != program and _ONLY_OUR_PROGRAM.fullmatch(found[1]):
                hook["command"] = program + hook["command"].removeprefix(found[1])
                yield f"{event} now runs: {hook['command']}"


def _remove(document: Document) -> Iterator[str]:
    """Remove our hooks, with the groups and events that held nothing else."""
    events = document.get("hooks", {})
    for event, groups in list(events.items()):
        if isinstance(groups, list) and any(our_hooks(groups)):
            for group in [group for group in groups if any(our_hooks([group]))]:
                group["hooks"] = [hook for hook in group["hooks"] if not is_ours(hook)]
                if not group["hooks"]:
                    groups.remove(group)
            if not groups:
                del events[event]
            if not events:
                del document["hooks"]
            yield f"{event} no longer runs closeloop."


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    """Return an object's members. A key that is there twice would lose a value on saving."""
    if len(document := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return document


def _in_the_style_of(old: str, document: Document) -> bytes:
    """Return the document as JSON, with the old text's indentation and line endings."""
    indent = re.search(r'(?m)^([ \t]+)"', old)
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(errors="surrogateescape")
