"""Writes and reads the append-only record of a session's events, one JSON object a line."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..events import Event, Working


def append(path: Path, event: Event) -> None:
    """Add an event to the journal, unless it is a `Working` event, which only shows progress."""
    if not isinstance(event, Working):
        head = {
            "event": type(event).__name__,
            "time": datetime.now(UTC).isoformat("T", "milliseconds"),
        }
        with path.open("ab") as file:
            file.write(json.dumps(head | asdict(event)).encode() + b"\n")


def read(path: Path) -> list[dict[str, Any]]:
    """Return the journal's entries, skipping any line that a crash cut short."""
    entries = []
    for line in path.read_bytes().split(b"\n") if path.exists() else ():
        with suppress(ValueError):
            entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict) and "event" in entry]
