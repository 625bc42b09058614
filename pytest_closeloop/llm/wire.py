"""Requests and replies in the two shapes that endpoints speak: chat and Responses."""

from typing import Any

from ..records import Message, Reply


def body(api: str, model: str, messages: tuple[Message, ...]) -> dict[str, object]:
    turns = [
        {"role": m.role, "content": m.content.encode(errors="replace").decode()} for m in messages
    ]
    return {"model": model, "input" if api == "responses" else "messages": turns}


def reply(api: str, data: dict[str, Any]) -> Reply | None:
    """None if the body holds no answer. Servers send all kinds of things with status 200."""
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
    """Of a chat message, or of a piece of one."""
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


def _with_usage(text: str, cut_off: bool, data: dict[str, Any], read: str, written: str) -> Reply:
    usage = data.get("usage") or {}
    details = usage.get(f"{read}_tokens_details") or {}
    cost, prompt = usage.get("cost"), _tokens(usage.get(f"{read}_tokens"))
    # Some servers count thinking only in the total.
    beyond_the_prompt = (_tokens(usage.get("total_tokens")) or 0) - prompt if prompt else 0
    to_the_cache = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return Reply(
        text,
        cut_off,
        prompt,
        _tokens(max(_tokens(usage.get(f"{written}_tokens")) or 0, beyond_the_prompt)),
        _tokens(details.get("cached_tokens")) or 0,
        float(cost) if isinstance(cost, int | float) and cost > 0 else None,
        _tokens(to_the_cache) or 0,
    )


def _tokens(value: object) -> int | None:
    """A token count, or None. Some servers report 0, which must not pass for free."""
    return value if isinstance(value, int) and value > 0 else None
