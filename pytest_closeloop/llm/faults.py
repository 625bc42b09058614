"""What an endpoint's error means: wait, change the request, or stop."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from ..core.text import clip
from .sdk import Response

Kind = Literal[
    "passing",
    "throttled",
    "overflow",
    "parameter",
    "reply size",
    "responses",
    "key",
    "quota",
    "model",
    "other",
]
LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
SMALLEST_LIMIT = 512
# The parameters that a request can do without, and how a refusal speaks of each.
_OPTIONAL = {
    **{name: name for name in (*LIMITS, "temperature", "store")},
    "stream_options": "stream_options|include_usage",
    "stream": "stream|streaming",
    "reasoning_effort": "reasoning|reasoning_effort|effort|think|thinking",
    "reasoning": "reasoning",
}
_OVERFLOW = re.compile(
    r"context.?(length|size|window)|exceeds the maximum number of tokens|(prompt|input) is too long"
    r"|too many tokens|request too large",
    re.IGNORECASE,
)
_ABOUT_THE_LIMIT = re.compile(
    r"max(imum)?[ _]?([a-z]+[ _]?){0,3}tokens|(output|completion) tokens", re.I
)
_TOO_HIGH = re.compile(r"too (large|high)|at most|less than|<=|>|range|exceed|greater|fewer|afford")
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded", re.IGNORECASE
)
_RESPONSES = re.compile(r"v1/responses|responses api|not a chat model", re.IGNORECASE)
_DELAY = re.compile(r"(?i)(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?[a-z]+)+)")
_UNITS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Fault:
    kind: Kind
    message: str
    parameter: str = ""
    limit: int = 0  # For "reply size": the one to try next.


def diagnose(response: Response, sent: dict[str, Any]) -> Fault:
    """Why a response holds no reply. Its status alone does not tell."""
    fields, status = _fields(response), response.status
    said = _said(response)
    if status == 200 and str(fields.get("code")) in ("400", "401", "402", "403", "404", "429"):
        status = int(fields["code"])
    message = clip(" ".join(said.split()), 400) + (f" (HTTP {status})" if status else "")
    text = " ".join(str(fields.get(key, "")) for key in ("type", "code", "param")) + f" {said}"
    lower = _lower_limit(said, sent, message)
    if response.text.lstrip().startswith("<") and status < 500 and status not in (401, 403, 429):
        return Fault(
            "other", f"a web page, not an API (HTTP {status}). Is /v1 missing in base_url?"
        )
    if status == 200 and re.search(r"(?i)unexpected endpoint", said):  # LM Studio
        return Fault("other", f"{message} Is /v1 missing in base_url?")
    if status == 402 or _QUOTA.search(text):
        return lower or Fault("quota", message)
    if status in (401, 403) or re.search(r"invalid_api_key|API key not valid", text):
        return Fault("key", message)
    if status == 429:
        return Fault("throttled", message)
    if status == 413 or _OVERFLOW.search(text):
        return Fault("overflow", message)
    if _RESPONSES.search(text) and "messages" in sent:
        return Fault("responses", message)
    if status in (400, 422, 501):
        named = (
            p for p in _OPTIONAL if p in sent and re.search(rf"(?i)\b({_OPTIONAL[p]})\b", text)
        )
        if found := lower or next((Fault("parameter", message, name) for name in named), None):
            return found
    if status == 404 or "model_not_found" in text:
        return Fault("model", message)
    if status in (0, 200, 408, 409) or status >= 500:
        return Fault("passing", message)
    return Fault("other", message)


def _fields(response: Response) -> dict[str, Any]:
    error = response.data.get("error") or response.data
    return error if isinstance(error, dict) else {"message": error}


def _said(response: Response) -> str:
    """With the words of the server behind a gateway."""
    fields = _fields(response)
    said = str(fields.get("message") or fields.get("detail") or response.text.strip())
    metadata = fields.get("metadata")
    inner = metadata.get("raw") if isinstance(metadata, dict) else None
    return f"{said}: {_said(Response(response.status, str(inner)))}" if inner else said


def _lower_limit(said: str, sent: dict[str, Any], message: str) -> Fault | None:
    """If the reply limit was refused as too high: the highest one named below it, else half."""
    name = next((name for name in LIMITS if name in sent), "")
    if not (name and _ABOUT_THE_LIMIT.search(said[:2000]) and _TOO_HIGH.search(said)):
        return None
    numbers = map(int, re.findall(r"(?<![\w.-])\d{2,9}(?![\w-])", said.replace(",", "")))
    limit = max((number for number in numbers if number < sent[name]), default=sent[name] // 2)
    return Fault("reply size", message, name, limit) if limit >= SMALLEST_LIMIT else None


def delay_in(response: Response) -> float:
    """The seconds that a server asks us to wait, in a header or in its body; 0 if it does not."""
    if response.retry_after.replace(".", "", 1).isdecimal():
        return float(response.retry_after)
    found = _DELAY.search(response.text[:10_000])
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|h|m|s)", found[1].lower()) if found else ()
    return sum(float(number) * _UNITS[unit] for number, unit in parts)
