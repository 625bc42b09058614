"""What an endpoint's error means: wait, change the request, or stop."""

import re
from dataclasses import dataclass
from typing import Literal

from ..core.text import clip
from .sdk import Response

Kind = Literal[
    "passing", "overflow", "parameter", "reply size", "responses", "key", "quota", "model", "other"
]
_OPTIONAL = ("max_completion_tokens", "max_output_tokens", "max_tokens", "temperature", "store")
_OVERFLOW = re.compile(
    r"context.?(length|size|window)|exceeds the maximum number of tokens|(prompt|input) is too long"
    r"|too many tokens|request too large",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded", re.IGNORECASE
)
_RESPONSES = re.compile(r"v1/responses|responses api|not a chat model", re.IGNORECASE)


@dataclass(frozen=True)
class Fault:
    kind: Kind
    message: str
    parameter: str = ""


def diagnose(response: Response, sent: dict[str, object]) -> Fault:
    """Why a response holds no reply. Its status alone does not tell."""
    error = response.data.get("error") or response.data
    fields = error if isinstance(error, dict) else {"message": error}
    said = str(fields.get("message") or fields.get("detail") or response.text.strip())
    status = response.status
    if status == 200 and str(fields.get("code")) in ("400", "401", "402", "403", "404"):
        status = int(fields["code"])
    message = clip(" ".join(said.split()), 300) + (f" (HTTP {status})" if status else "")
    text = " ".join(str(fields.get(key, "")) for key in ("type", "code", "param")) + f" {said}"
    if response.text.lstrip().startswith("<") and status < 500 and status not in (401, 403, 429):
        return Fault(
            "other", f"a web page, not an API (HTTP {status}). Is /v1 missing in base_url?"
        )
    if status == 402 or _QUOTA.search(text):
        return Fault("quota", message)
    if status in (401, 403) or re.search(r"invalid_api_key|API key not valid", text):
        return Fault("key", message)
    if status == 413 or _OVERFLOW.search(text):
        return Fault("overflow", message)
    if _RESPONSES.search(text) and "messages" in sent:
        return Fault("responses", message)
    if status in (400, 422) and (named := [p for p in _OPTIONAL if p in sent and p in text]):
        too_large = named[0].startswith("max") and re.search(
            r"too large|at most|less than|<=|>|range", said
        )
        return Fault("reply size" if too_large else "parameter", message, named[0])
    if status == 404 or "model_not_found" in text:
        return Fault("model", message)
    if status in (0, 200, 408, 409, 429) or status >= 500:
        return Fault("passing", message)
    return Fault("other", message)
