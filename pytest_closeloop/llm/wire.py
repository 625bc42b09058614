"""Writes requests and reads replies in the formats of the chat API and the Responses API."""

from typing import Any

from ..records import Message, Reply


def body(api: str, model: str, messages: tuple[Message, ...]) -> dict[str, object]:
    """Return the required part of a request. A lone surrogate, which UTF-8 lacks, becomes "?"."""
    turns = [
        {"role": m.role, "content": m.content.encode(errors="replace").decode()} for m in messages
    ]
    return {"model": model, "input" if api == "responses" else "messages": turns}


def reply(api: str, data: dict[str, Any]) -> Reply | None:
    """Return the reply in a response's body, or None if it holds none despite status 200."""
    try:
        return _from_responses(data) if api == "responses" else _from_chat(data)
    except (LookupError, TypeError, AttributeError):
        return None


def _from_chat(data: dict[str, Any]) -> Reply | None:
    choice = data["choices"][0]
    if choice.get("finish_reason") == "error" or choice.get("error"):
        return None
    content = text_of(choice["message"])
    cut_off = choice.get("finish_reason") in ("length", "content_filter")
    return _with_usage(content, cut_off, data, "prompt", "completion")


def text_of(message: dict[str, Any]) -> str:
    """Return the text or the refusal in a chat message, or in a streamed delta of one."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _from_responses(data: dict[str, Any]) -> Reply | None:
    if data.get("error"):
        return None
    parts = [
        part for item in data["output"] if item["type"] == "message" for part in item["content"]
    ]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return _with_usage(text, data.get("status") == "incomplete", data, "input", "output")


def _with_usage(
    text: str, cut_off: bool, data: dict[str, Any], input_name: str, output_name: str
) -> Reply:
    """Return a Reply with the token counts and the cost that the body reports.

    `input_name` and `output_name` begin the API's keys: "prompt" stands for `prompt_tokens`.
    """
    usage = data.get("usage") or {}
    details = usage.get(f"{input_name}_tokens_details") or {}
    cost, prompt = usage.get("cost"), _token_count(usage.get(f"{input_name}_tokens"))
    # Some servers count thinking only in the total.
    total_less_prompt = (_token_count(usage.get("total_tokens")) or 0) - prompt if prompt else 0
    cache_writes = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return Reply(
        text,
        cut_off,
        prompt,
        _token_count(max(_token_count(usage.get(f"{output_name}_tokens")) or 0, total_less_prompt)),
        _token_count(details.get("cached_tokens")) or 0,
        float(cost) if isinstance(cost, int | float) and cost > 0 else None,
        _token_count(cache_writes) or 0,
    )


def _token_count(value: object) -> int | None:
    """Return a positive count, or None. Some servers report 0, which must not pass for free."""
    return value if isinstance(value, int) and value > 0 else None
