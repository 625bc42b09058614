"""Asks a model at an OpenAI-compatible endpoint, retrying and adapting to what it accepts."""

import json
from dataclasses import replace
from time import monotonic, sleep
from typing import Any

from ..core.clock import Clock
from ..core.text import count
from ..events import Emit, Noted, Working
from ..records import Halt, Reply, Request
from ..settings import Settings
from . import wire
from .budget import tokens_in
from .faults import Fault, diagnose, requested_delay
from .sdk import Response, Sdk
from .stream import Stream

_BACKOFF_SECONDS = (0.5, 1, 2, 4, 8, 16, 30, 30)
# A transient fault gets five retries, and a server that cannot be reached gets two. Only a rate
# limit is retried after every wait in `_BACKOFF_SECONDS`.
_RETRIES, _RETRIES_FOR_A_CONNECTION = 5, 2
_GATEWAY_TIME_OUTS = (504, 524)  # The model behind the gateway may have answered, and billed it.
_UNSEEN_REPLY_TOKENS = 2000  # The charge for a lost reply of which nothing arrived.
_PROGRESS_INTERVAL = 0.1  # The seconds between progress events while a reply streams in.
_OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Overflow(Exception):
    """The prompt does not fit the model's window."""


class Lost(Exception):
    """A reply did not arrive, but may be billed, so the caller must charge `estimate` for it.

    `ending` is the Halt or KeyboardInterrupt that forbids asking again, or None.
    """

    def __init__(self, tokens: int, ending: BaseException | None = None) -> None:
        self.estimate = Reply("", completion_tokens=tokens)
        self.ending = ending


class Endpoint:
    """An Endpoint is one model at a server. It remembers what that server has refused."""

    def __init__(self, sdk: Sdk, model: str, settings: Settings, clock: Clock, emit: Emit) -> None:
        self._sdk = sdk
        self._model = model
        self._api = settings.api
        self._effort = settings.reasoning_effort
        self._clock = clock
        self._emit = emit
        self._refused: set[str] = set()  # The parameters that are no longer sent.
        self._most_tokens = 10**9  # The highest reply limit that the server is thought to accept.
        self._retries = 0  # Counted since the last reply that arrived.
        # Ollama and LM Studio read only `max_tokens`, and OpenAI's newer models accept only
        # `max_completion_tokens`.
        is_hosted = sdk.is_openai or ".azure.com" in sdk.url
        self._limit_name = "max_completion_tokens" if is_hosted else "max_tokens"

    def complete(self, request: Request) -> Reply:
        """Return the model's reply, retrying for as long as failed tries cost nothing.

        Raise Lost if a failed try may be billed: the caller charges for it, and may call again.
        Raise Overflow if the prompt is too long, and Halt if no retry can help.
        """
        while True:
            body, stream = self._request_body(request), Stream()
            try:
                response = self._send(body, stream)
            except (Halt, KeyboardInterrupt) as error:
                raise Lost(_lost_tokens(stream, request), error) from None
            if response.status == 200 and (reply := wire.reply(self._api, response.data)):
                self._retries = 0
                return _with_reasoning_counted(reply, stream)
            fault = diagnose(response, body)
            if fault.kind == "overflow":
                raise Overflow(fault.message)
            try:
                self._prepare_retry(fault, response)
            except (Halt, KeyboardInterrupt) as error:
                if _may_be_billed(response, stream):
                    raise Lost(_lost_tokens(stream, request), error) from None
                raise
            if _may_be_billed(response, stream):
                raise Lost(_lost_tokens(stream, request))

    def _send(self, body: dict[str, Any], stream: Stream) -> Response:
        """Send one request and return its response, with a streamed reply joined into one body.

        `stream` collects the chunks, so the caller knows how much arrived even if this raises.
        """
        announced = 0.0

        def on_chunk(chunk: object) -> None:
            nonlocal announced
            stream.add(chunk)
            if monotonic() - announced > _PROGRESS_INTERVAL:
                announced = monotonic()
                self._emit(_progress_event(stream))

        path = "/responses" if self._api == "responses" else "/chat/completions"
        response = self._sdk.call(path, body, self._clock, on_chunk=on_chunk)
        if not stream.has_begun:
            return response
        if whole := stream.body(was_cut=response.was_cut):
            return Response(200, json.dumps(whole))
        return replace(response, status=200, text=response.text or "a reply that broke off")

    def _request_body(self, request: Request) -> dict[str, Any]:
        """Return the JSON to send, without the parameters that the server has refused."""
        is_responses = self._api == "responses"
        limit_name = "max_output_tokens" if is_responses else self._limit_name
        optional: dict[str, object] = {
            limit_name: min(request.max_tokens, self._most_tokens),
            "stream": True,
        }
        if not is_responses and "stream" not in self._refused:
            optional["stream_options"] = {"include_usage": True}
        if request.needs_temperature:
            optional["temperature"] = request.temperature
        if self._effort and is_responses:
            optional["reasoning"] = {"effort": self._effort}
        elif self._effort:
            optional["reasoning_effort"] = self._effort
        if is_responses or self._sdk.is_openai:
            optional["store"] = False
        accepted = {name: value for name, value in optional.items() if name not in self._refused}
        return wire.body(self._api, self._model, request.messages) | accepted

    def _prepare_retry(self, fault: Fault, response: Response) -> None:
        """Wait, or change what the next request sends. Raise Halt if neither can help."""
        max_retries = _RETRIES if response.status or response.was_cut else _RETRIES_FOR_A_CONNECTION
        retries_by_kind = {"throttled": len(_BACKOFF_SECONDS), "transient": max_retries}
        if self._retries < retries_by_kind.get(fault.kind, 0):
            self._wait(requested_delay(response), _BACKOFF_SECONDS[self._retries], fault)
            self._retries += 1
        elif fault.kind == "responses" and self._api == "auto":
            self._api = "responses"
        elif fault.kind == "reply size":
            self._most_tokens = fault.limit
        elif fault.kind == "parameter":
            self._refused.add(fault.parameter)
            self._limit_name = _OTHER_LIMIT_NAME.get(fault.parameter, self._limit_name)
            if fault.parameter.startswith("reasoning"):
                self._emit(Noted(f"reasoning_effort was refused, and dropped: {fault.message}"))
        else:
            raise Halt("endpoint_error", explain_fault(fault, response, self._sdk, self._model))

    def _wait(self, asked_for: float, seconds: float, fault: Fault) -> None:
        """Sleep for `seconds`, or for the delay that the server `asked_for` if that is longer."""
        if asked_for >= self._clock.remaining():
            raise Halt(
                "endpoint_error",
                f"{self._sdk.address} asks to wait {asked_for:g} s, which max_seconds does "
                f"not allow: {fault.message}",
            )
        seconds = max(seconds, asked_for)
        self._emit(Working(f"waiting {seconds:g} s to ask again", detail=fault.message))
        sleep(min(seconds, self._clock.remaining()))
        self._clock.check_deadline()  # Raises Halt if the wait used up the session's time.


def _may_be_billed(response: Response, stream: Stream) -> bool:
    """Return whether the model may have worked on a request whose reply never came whole.

    That is so after broken JSON, a dropped connection, a gateway's time-out or a partial stream.
    """
    is_broken = response.status == 200 and response.text.startswith("{") and not response.data
    was_dropped = response.was_cut and not response.status
    is_lost = is_broken or was_dropped or response.status in _GATEWAY_TIME_OUTS
    return is_lost or bool(stream.written or stream.thought)


def _lost_tokens(stream: Stream, request: Request) -> int:
    """Estimate a lost reply's tokens from the part that arrived, or guess if none did."""
    arrived = tokens_in(stream.written + stream.thought)
    return arrived or min(_UNSEEN_REPLY_TOKENS, request.max_tokens)


def _with_reasoning_counted(reply: Reply, stream: Stream) -> Reply:
    """Add an estimated token count, if the server streamed reasoning but reported no usage."""
    if reply.completion_tokens or not stream.thought:
        return reply
    return replace(reply, completion_tokens=tokens_in(stream.written + stream.thought))


def _progress_event(stream: Stream) -> Working:
    """Return the event that tells the user how much of the reply has arrived."""
    if not stream.written:
        return Working(f"the model is thinking: {count(stream.thought, 'character')}")
    last_line = "".join(stream.pieces[-40:]).strip().rpartition("\n")[2][-200:]
    return Working(f"the model is writing: {count(stream.written, 'character')}", detail=last_line)


def explain_fault(fault: Fault, response: Response, sdk: Sdk, model: str) -> str:
    """Return the message for a fault that ends the session, with what the user can do."""
    where = sdk.address
    if not response.status:
        return f"Cannot reach {where}: {fault.message}. Is the server running? Check base_url."
    if fault.kind == "key" and not sdk.key:
        return f"{where} wants an API key: {fault.message}. Name its variable in api_key_env."
    return {
        "key": f"{where} refused the API key in {sdk.key_variable}: {fault.message}",
        "quota": f"The account at {where} is out of quota or credit: {fault.message}",
        "model": f"{where} has no model {model!r}: {fault.message}. Check model and base_url.",
    }.get(fault.kind, f"{where} answered with {fault.message} Try `closeloop doctor`.")
