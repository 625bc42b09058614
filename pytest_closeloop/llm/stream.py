"""Puts the chunks of a streamed reply together, as the body that would have come at once."""

from contextlib import suppress
from typing import Any

from .wire import text_of


class Stream:
    def __init__(self) -> None:
        self.has_begun = False
        self.pieces: list[str] = []
        self.written = 0  # Characters of the reply,
        self.thought = 0  # and of the reasoning before it.
        self._choice: dict[str, Any] = {}  # The chunk's that ended it.
        self._usage: object = None
        self._response: dict[str, Any] = {}  # The Responses API sends the whole at the end.

    def add(self, chunk: Any) -> None:
        self.has_begun = True
        with suppress(LookupError, TypeError, AttributeError):  # Servers send all kinds of things.
            chunk = chunk["data"] if "event" in chunk else chunk  # As older SDKs wrap it.
            if str(chunk.get("type")).startswith(("response.", "error")):
                self._add_event(chunk)
            else:
                self._add_chat_chunk(chunk)

    def _add_chat_chunk(self, chunk: dict[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        choice = chunk["choices"][0]
        delta = choice.get("delta") or {}
        self._write(text_of(delta))
        self.thought += len(delta.get("reasoning") or delta.get("reasoning_content") or "")
        if choice.get("finish_reason"):
            self._choice = choice

    def _add_event(self, event: dict[str, Any]) -> None:
        kind = event["type"].removeprefix("response.")
        if kind == "output_text.delta":
            self._write(event["delta"])
        elif kind.endswith(".delta"):
            self.thought += len(event["delta"])
        elif kind in ("completed", "incomplete", "failed"):
            self._response = event["response"]
        elif kind == "error":
            self._response = {"error": event}

    def _write(self, text: str) -> None:
        self.pieces += [text] if text else []
        self.written += len(text)

    def body(self, *, was_cut: bool) -> dict[str, Any]:
        """Empty if the reply did not come to its end."""
        if self._response or (was_cut and not self._choice):
            return self._response
        choice = self._choice | {"message": {"content": "".join(self.pieces)}}
        return {"choices": [choice], "usage": self._usage}
