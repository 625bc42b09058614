"""Asks a server which model it has, and how large that model and its window are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ..core.clock import Clock
from ..core.text import some
from ..records import Halt
from .endpoint import explain_fault
from .faults import diagnose
from .sdk import Sdk

_TIMEOUT_SECONDS = 5
_OLLAMA_DEFAULT_WINDOW = 4096  # In tokens, on all but the largest graphics cards.


def only_model(sdk: Sdk, clock: Clock) -> str:
    """Return the name of the server's one model. Raise Halt unless it lists exactly one."""
    response = sdk.call("/models", None, clock, 3 * _TIMEOUT_SECONDS)
    if response.status != 200 or not response.data:
        fault = diagnose(response, {})
        if fault.kind == "model":
            raise Halt("endpoint_error", f"{sdk.address} lists no models. Set model.")
        raise Halt("endpoint_error", explain_fault(fault, response, sdk, ""))
    names = [str(entry["id"]) for entry in _objects_under(response.data, "data") if "id" in entry]
    if len(names) != 1:
        found = f"several models ({some(names, 12)})" if names else "no model"
        raise Halt("endpoint_error", f"{sdk.address} lists {found}. Set model to the one to use.")
    return names[0]


def window_of(model: str, sdk: Sdk, clock: Clock) -> int | None:
    """Return the model's context window in tokens, or None if the server does not report it."""
    if sdk.is_openai:  # OpenAI's API does not report windows.
        return None
    with suppress(LookupError, TypeError, AttributeError):
        sizes = _reported_windows(model, sdk, clock)
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)
    return None


def parameters_of(model: str, sdk: Sdk, clock: Clock) -> int:
    """Return the model's parameter count as llama.cpp or Ollama reports it, or 0 if unknown."""
    with suppress(LookupError, TypeError, ValueError):
        for entry in _listed_as((model,), sdk, clock):
            if "meta" in entry:
                return int(entry["meta"]["n_params"])
        if sdk.url.endswith("/v1") and not sdk.is_openai:
            server = sdk.url.removesuffix("/v1")
            details = _fetch_json(sdk, clock, f"{server}/api/show", {"model": model})
            return int(details["model_info"]["general.parameter_count"])
    return 0


def _fetch_json(sdk: Sdk, clock: Clock, path: str, body: object = None) -> dict[str, Any]:
    """Return the server's JSON answer, or an empty dict unless the status is 200."""
    response = sdk.call(path, body, clock, _TIMEOUT_SECONDS)
    return response.data if response.status == 200 else {}


def _listed_as(names: tuple[str, ...], sdk: Sdk, clock: Clock) -> list[dict[str, Any]]:
    """Return the entries for these names in the server's list of models, or its only entry."""
    listed = _objects_under(_fetch_json(sdk, clock, "/models"), "data")
    return [entry for entry in listed if entry.get("id") in names or len(listed) == 1]


def _reported_windows(model: str, sdk: Sdk, clock: Clock) -> Iterator[object]:
    """Yield the window from each place where some kind of server reports it, best first.

    A value may be None or of any type. The caller stops at the first usable one, so later requests
    are sent only where they are needed.
    """
    fetch = partial(_fetch_json, sdk, clock)
    names = (model, f"{model}:latest")
    for entry in _listed_as(names, sdk, clock):
        yield entry.get("max_model_len")  # vLLM
        yield entry.get("context_length")  # OpenRouter
        yield (entry.get("meta") or {}).get("n_ctx")  # llama.cpp
    server = sdk.url.removesuffix("/v1")
    if server == sdk.url:
        return
    yield fetch(f"{server}/props").get("default_generation_settings", {}).get("n_ctx")  # llama.cpp
    if "models" in (loaded := fetch(f"{server}/api/ps")):  # Ollama
        details = fetch(f"{server}/api/show", {"model": model})
        is_loaded = any(m["name"] in names for m in _objects_under(loaded, "models"))
        # Ollama settles a local model's window on loading it, which an empty request triggers.
        if not is_loaded and not details.get("remote_host"):
            sdk.call(f"{server}/api/generate", {"model": model, "stream": False}, clock)
            loaded = fetch(f"{server}/api/ps")
        yield from (
            m.get("context_length") for m in _objects_under(loaded, "models") if m["name"] in names
        )
        if size := re.search(r"num_ctx\s+(\d+)", details.get("parameters", "")):
            yield int(size[1])
        yield None if details.get("remote_host") else _OLLAMA_DEFAULT_WINDOW
    for entry in _objects_under(fetch(f"{server}/api/v1/models"), "models"):  # LM Studio
        for instance in _objects_under(entry, "loaded_instances"):
            if model in (instance.get("id"), entry.get("key")):
                yield instance["config"]["context_length"]


def _objects_under(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the JSON objects in the list `data[key]`, ignoring anything of another shape."""
    listed = data.get(key)
    return [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
