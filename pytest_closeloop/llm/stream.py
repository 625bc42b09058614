"""Puts the chunks of a streamed reply together, as the body that would have come at once."""

from contextlib import suppress
from typing import Any

from .wire import text_of


class Stream:
    """A Stream collects the chunks of one reply, from the chat API or the Responses API."""

    def __init__(self) -> None:
        self.has_begun = False
        self.pieces: list[str] = []  # The reply's text, chunk by chunk.
        self.written = 0  # The number of characters in the reply so far.
        self.thought = 0  # The number of characters of reasoning so far.
        self._choice: dict[str, Any] = {}  # The chat choice that carried the finish reason.
        self._usage: object = None
        self._response: dict[str, Any] = {}  # The Responses API ends by sending the whole body.

    def add(self, chunk: Any) -> None:
        """Take in one chunk, ignoring whatever in it has an unexpected shape."""
        self.has_begun = True
        with suppress(LookupError, TypeError, AttributeError):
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
        """Take in one event of the Responses API. Any delta but the reply's counts as reasoning."""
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
        """Return the body that an unstreamed reply would have had, or {} if the stream broke off.

        `was_cut` says that `[DONE]` never came. A reply with a finish reason is whole all the same.
        """
        if self._response or (was_cut and not self._choice):
            return self._response
        choice = self._choice | {"message": {"content": "".join(self.pieces)}}
        return {"choices": [choice], "usage": self._usage}
