"""Passes each event, redacted, to all who listen."""

from ..core.redact import Redactor
from ..events import Emit, Event, ModelChosen, Noted


class Announcer:
    def __init__(self, redact: Redactor) -> None:
        self.notes: dict[str, None] = {}  # The summary repeats each of these once.
        self.models: list[str] = []
        self._redact = redact
        self._listeners: list[Emit] = []

    def subscribe(self, listener: Emit) -> None:
        """Add a listener. The newest hears first, so the journal is written before hooks run."""
        self._listeners.insert(0, listener)

    def emit(self, event: Event) -> None:
        event = self._redact.record(event)
        if isinstance(event, Noted):
            self.notes[event.message] = None
        elif isinstance(event, ModelChosen):
            self.models.append(event.model)
        for listener in self._listeners:
            listener(event)
