"""Decides what an endpoint's error calls for: waiting, changing the request, or stopping.

Servers disagree on statuses and error codes, so the wording of the error is matched too.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

from ..core.text import clip
from .sdk import Response

Kind = Literal[
    "transient",  # The server is overloaded or unreachable, or its answer is broken: retry.
    "throttled",  # A rate limit was reached: retry, for longer.
    "overflow",  # The prompt does not fit the window: shorten it.
    "parameter",  # An optional parameter was refused: drop it.
    "reply size",  # The reply limit is too high: lower it.
    "responses",  # The model is served only by the Responses API: switch to that.
    "key",  # The API key is missing or refused: stop.
    "quota",  # The account has no quota or credit left: stop.
    "model",  # The server does not have the model: stop.
    "other",  # No remedy is known: stop.
]
_LIMIT_NAMES = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_SMALLEST_LIMIT = 512  # In tokens. A refused reply limit is never lowered below this.
# The parameters that a request can do without, each with a pattern for the words that name it in a
# refusal. For example, "m does not support thinking" refuses `reasoning_effort`.
_OPTIONAL = {
    **{name: name for name in (*_LIMIT_NAMES, "temperature", "store")},
    "stream_options": "stream_options|include_usage",
    "stream": "stream|streaming",
    "reasoning_effort": "reasoning|reasoning_effort|effort|think|thinking",
    "reasoning": "reasoning",
}
# Matches errors such as "This model's maximum context length is 8192 tokens".
_OVERFLOW = re.compile(
    r"context.?(length|size|window)|exceeds the maximum number of tokens|(prompt|input) is too long"
    r"|too many tokens|request too large",
    re.IGNORECASE,
)
# With `_TOO_HIGH`, this matches errors such as "max_completion_tokens is too large".
_ABOUT_THE_LIMIT = re.compile(
    r"max(imum)?[ _]?([a-z]+[ _]?){0,3}tokens|(output|completion) tokens", re.I
)
_TOO_HIGH = re.compile(r"too (large|high)|at most|less than|<=|>|range|exceed|greater|fewer|afford")
# An exhausted quota can come with status 429, like a rate limit, but waiting does not help.
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded", re.IGNORECASE
)
_NEVER_FITS = re.compile(r"(?i)request too large|tokens must be reduced")
# The last of these is Azure's code.
_NEEDS_RESPONSES_API = re.compile(
    r"(?i)v1/responses|responses api|not a chat model|OperationNotSupported"
)
# Matches `"retryDelay": "25s"` and "Please try again in 0m45.5s".
_DELAY = re.compile(r"(?i)(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?[a-z]+)+)")
_SECONDS_PER_UNIT = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Fault:
    """A Fault is the diagnosis of a response that holds no reply."""

    kind: Kind
    message: str  # The server's own words and the HTTP status, for the user.
    parameter: str = ""  # The name of the parameter that was refused, if one was.
    limit: int = 0  # For the kind "reply size", the reply limit to try next.


def diagnose(response: Response, sent: dict[str, Any]) -> Fault:
    """Return why a response holds no reply. `sent` is the body of the request."""
    fields, status = _error_fields(response), response.status
    error_text = _error_text(response)
    # An error can arrive with status 200, as inside a stream, with its real status in the body.
    if status == 200 and str(fields.get("code")) in ("400", "401", "402", "403", "404", "429"):
        status = int(fields["code"])
    message = clip(" ".join(error_text.split()), 400) + (f" (HTTP {status})" if status else "")
    text = (
        " ".join(str(fields.get(key, "")) for key in ("type", "code", "param")) + f" {error_text}"
    )
    size_fault = _reply_size_fault(error_text, sent, message)
    if response.text.lstrip().startswith("<") and status < 500 and status not in (401, 403, 429):
        return Fault(
            "other", f"a web page, not an API (HTTP {status}). Is /v1 missing in base_url?"
        )
    if status == 200 and re.search(r"(?i)unexpected endpoint", error_text):  # LM Studio
        return Fault("other", f"{message} Is /v1 missing in base_url?")
    if status == 402 or _QUOTA.search(text):
        # With "can only afford 4096", a lower reply limit still gets an answer.
        return size_fault or Fault("quota", message)
    if status in (401, 403) or re.search(r"invalid_api_key|API key not valid", text):
        return Fault("key", message)
    if status == 429:  # A request that alone exceeds a minute's tokens would be refused for ever.
        return Fault("overflow" if _NEVER_FITS.search(text) else "throttled", message)
    if status == 413 or _OVERFLOW.search(text):
        return Fault("overflow", message)
    if _NEEDS_RESPONSES_API.search(text) and "messages" in sent:
        return Fault("responses", message)
    if status in (400, 422, 501):
        named = (
            p for p in _OPTIONAL if p in sent and re.search(rf"(?i)\b({_OPTIONAL[p]})\b", text)
        )
        if found := size_fault or next((Fault("parameter", message, name) for name in named), None):
            return found
    if status == 404 or "model_not_found" in text:
        return Fault("model", message)
    if status in (0, 200, 408, 409) or status >= 500:
        return Fault("transient", message)
    return Fault("other", message)


def _error_fields(response: Response) -> dict[str, Any]:
    """Return the error object of a body, whether it is nested, at the top or only a string."""
    error = response.data.get("error") or response.data
    return error if isinstance(error, dict) else {"message": error}


def _error_text(response: Response) -> str:
    """Return the error's message, with that of the server behind a gateway (`metadata.raw`)."""
    fields = _error_fields(response)
    error_text = str(fields.get("message") or fields.get("detail") or response.text.strip())
    metadata = fields.get("metadata")
    inner = metadata.get("raw") if isinstance(metadata, dict) else None
    return (
        f"{error_text}: {_error_text(Response(response.status, str(inner)))}"
        if inner
        else error_text
    )


def _reply_size_fault(error_text: str, sent: dict[str, Any], message: str) -> Fault | None:
    """Return a fault with a lower reply limit, if the error says that ours is too high.

    The new limit is the highest number in the error below ours, as in "max_tokens: 16000 > 4096",
    or else half of ours.
    """
    name = next((name for name in _LIMIT_NAMES if name in sent), "")
    if not (name and _ABOUT_THE_LIMIT.search(error_text[:2000]) and _TOO_HIGH.search(error_text)):
        return None
    numbers = map(int, re.findall(r"(?<![\w.-])\d{2,9}(?![\w-])", error_text.replace(",", "")))
    limit = max((number for number in numbers if number < sent[name]), default=sent[name] // 2)
    return Fault("reply size", message, name, limit) if limit >= _SMALLEST_LIMIT else None


def requested_delay(response: Response) -> float:
    """Return the seconds that a server asks us to wait, in a header or its body; else 0."""
    if response.retry_after.replace(".", "", 1).isdecimal():
        return float(response.retry_after)
    found = _DELAY.search(response.text[:10_000])
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|h|m|s)", found[1].lower()) if found else ()
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)
