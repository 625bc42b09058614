"""Asks a server which model it has, and how large that model and its window are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ..core.clock import Clock
from ..core.text import some
from ..records import Halt
from .endpoint import explain
from .faults import diagnose
from .sdk import Sdk

_SECONDS = 5
_OLLAMA_DEFAULT = 4096  # Its window on all but the largest graphics cards.


def listed_models(sdk: Sdk, clock: Clock) -> list[str]:
    response = sdk.call("/models", None, clock, 3 * _SECONDS)
    if response.status != 200 or not response.data:
        fault = diagnose(response, {})
        if fault.kind == "model":
            raise Halt("endpoint_error", f"{sdk.address} lists no models. Set model.")
        raise Halt("endpoint_error", explain(fault, response, sdk, ""))
    return [str(entry["id"]) for entry in _entries(response.data, "data") if "id" in entry]


def only_model(sdk: Sdk, clock: Clock) -> str:
    names = listed_models(sdk, clock)
    if len(names) != 1:
        found = f"several models ({some(names, 12)})" if names else "no model"
        raise Halt("endpoint_error", f"{sdk.address} lists {found}. Set model to the one to use.")
    return names[0]


def window_of(model: str, sdk: Sdk, clock: Clock) -> int | None:
    if sdk.is_openai:  # It does not tell.
        return None
    with suppress(LookupError, TypeError, AttributeError):
        sizes = _reported_windows(model, sdk, clock)
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)
    return None


def parameters_of(model: str, sdk: Sdk, clock: Clock) -> int:
    """As llama.cpp or Ollama count them; 0 if the server does not tell."""
    with suppress(LookupError, TypeError, ValueError):
        listed = _entries(_ask(sdk, clock, "/models"), "data")
        for entry in (e for e in listed if e.get("id") == model or len(listed) == 1):
            if "meta" in entry:
                return int(entry["meta"]["n_params"])
        if sdk.url.endswith("/v1") and not sdk.is_openai:
            shown = _ask(sdk, clock, f"{sdk.url.removesuffix('/v1')}/api/show", {"model": model})
            return int(shown["model_info"]["general.parameter_count"])
    return 0


def _ask(sdk: Sdk, clock: Clock, path: str, body: object = None) -> dict[str, Any]:
    response = sdk.call(path, body, clock, _SECONDS)
    return response.data if response.status == 200 else {}


def _reported_windows(model: str, sdk: Sdk, clock: Clock) -> Iterator[object]:
    ask = partial(_ask, sdk, clock)
    names = (model, f"{model}:latest")
    listed = _entries(ask("/models"), "data")
    for entry in (e for e in listed if e.get("id") in names or len(listed) == 1):
        yield entry.get("max_model_len")  # vLLM
        yield entry.get("context_length")  # OpenRouter
        yield (entry.get("meta") or {}).get("n_ctx")  # llama.cpp
    server = sdk.url.removesuffix("/v1")
    if server == sdk.url:
        return
    yield ask(f"{server}/props").get("default_generation_settings", {}).get("n_ctx")  # llama.cpp
    if "models" in (loaded := ask(f"{server}/api/ps")):  # Ollama
        shown = ask(f"{server}/api/show", {"model": model})
        is_loaded = any(m["name"] in names for m in _entries(loaded, "models"))
        if not is_loaded and not shown.get("remote_host"):  # Only then is its window settled.
            sdk.call(f"{server}/api/generate", {"model": model, "stream": False}, clock)
            loaded = ask(f"{server}/api/ps")
        yield from (
            m.get("context_length") for m in _entries(loaded, "models") if m["name"] in names
        )
        if size := re.search(r"num_ctx\s+(\d+)", shown.get("parameters", "")):
            yield int(size[1])
        yield None if shown.get("remote_host") else _OLLAMA_DEFAULT
    for entry in _entries(ask(f"{server}/api/v1/models"), "models"):  # LM Studio
        for instance in _entries(entry, "loaded_instances"):
            if model in (instance.get("id"), entry.get("key")):
                yield instance["config"]["context_length"]


def _entries(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    listed = data.get(key)
    return [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
