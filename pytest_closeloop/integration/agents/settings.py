"""Knows where each coding agent keeps its hooks, and finds ours among them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.repository import top_of

# The first group is the part of a hook's command that starts our program.
OUR_COMMAND = re.compile(r"(.*closeloop['\"]?) verify\b.*--hook\b")


@dataclass(frozen=True)
class Agent:
    """An Agent describes one tool's hooks."""

    file: str  # This is its settings file in a project.
    events: tuple[str, str]  # The first follows a user's prompt, and the second ends a turn.
    ticks: int = 1  # Its `timeout` has so many units to a second.
    default_seconds: int = 600  # It stops a hook without a `timeout` after this long.
    next_step: str = ""


AGENTS = {
    "claude": Agent(
        ".claude/settings.json",
        ("UserPromptSubmit", "Stop"),
        next_step="Start Claude Code anew. `/hooks` then lists both hooks.",
    ),
    "codex": Agent(
        ".codex/hooks.json",
        ("UserPromptSubmit", "Stop"),
        next_step="Codex runs no hook until you trust it: trust the project, then open `/hooks`.",
    ),
    "gemini": Agent(
        ".gemini/settings.json",
        ("BeforeAgent", "AfterAgent"),
        1000,
        60,
        "Start Gemini CLI anew, and trust the folder if it asks.",
    ),
}


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(OUR_COMMAND.match(str(hook.get("command"))))


def our_hooks(groups: list[Any]) -> Iterator[dict[str, Any]]:
    """Yield our entries among the groups of hooks that a settings file has for one event."""
    return (hook for group in groups for hook in group.get("hooks", ()) if is_ours(hook))


def folders_up_to_top(folder: Path) -> list[Path]:
    """Return a folder and those above it in its repository, nearest first."""
    return [one for one in (folder, *folder.parents) if one.is_relative_to(top_of(folder))]


def seconds_allowed(folder: Path, event: str) -> float:
    """Return how long the agent that sends this event waits for our hook at the end of a turn."""
    agents, found = [agent for agent in AGENTS.values() if event in agent.events], []
    for agent, place in ((a, place) for a in agents for place in folders_up_to_top(folder)):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            groups = json.loads((place / agent.file).read_bytes())["hooks"][agent.events[1]]
            found += [float(hook["timeout"]) / agent.ticks for hook in our_hooks(groups)]
    return min(found, default=min((agent.default_seconds for agent in agents), default=600))
