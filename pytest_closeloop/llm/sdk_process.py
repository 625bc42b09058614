"""Runs the openai SDK, of whichever version the user's project has, as a process of its own.

`sdk.Sdk` sends it orders, one JSON line each. The first gives the URL, the key and the models to
price, and gets no answer. Each later one asks for a price, the proxy or an HTTP request. It is
answered with one line, after one more for each chunk of a streamed reply.
"""

import gc
import ipaddress
import json
import os
import queue
import re
import runpy
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

Line = dict[str, Any]
_DATA = re.compile(rb"(?m)^data:(.*)")


def proxy_for(url: str) -> str:
    """Return the proxy that the environment or the system sets for a URL, or "" for none.

    A server on this machine is never reached through a proxy.
    """
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    with suppress(ValueError):
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
        if address.is_loopback or address.is_unspecified:
            return ""
    if f".{host}".endswith(".localhost") or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return ""
    return getproxies().get(parts.scheme) or getproxies().get("all", "")


def force_proxy(proxy: str) -> None:
    """Make the HTTP client use this proxy, or none for "", instead of choosing by its own rules."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update({"all_proxy": proxy} if proxy else {"no_proxy": "*"})


class Client:
    """A Client makes raw HTTP requests through the SDK. Retries are left to `endpoint`."""

    def __init__(self, url: str, key: str) -> None:
        import openai

        self._openai: Any = openai
        # The SDK's HTTP library is httpx or httpx2, and its Timeout is that library's.
        self._http = sys.modules[openai.Timeout.__init__.__module__.partition(".")[0]]
        transport = self._http.Client(follow_redirects=True)
        self._sdk: Any = openai.OpenAI(
            base_url=url, api_key=key, max_retries=0, http_client=transport
        )

    def call(self, path: str, body: object, seconds: float) -> Iterator[Line]:
        """Yield a line for each streamed chunk, then one with the fields of an `sdk.Response`."""
        openai, http = self._openai, self._http
        options = {"timeout": http.Timeout(seconds, connect=min(10, seconds))}
        try:
            if body is None:
                yield _response_line(self._sdk.get(path, cast_to=http.Response, options=options))
                return
            streaming = {"stream": True, "stream_cls": openai.Stream[object]}
            yield from _response_lines(
                self._sdk.post(path, cast_to=object, body=body, options=options, **streaming)
            )
        except openai.APIStatusError as error:
            yield _response_line(error.response)
        except (openai.APIConnectionError, http.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIError) else error
            unsent = (
                http.ConnectError,
                http.ConnectTimeout,
                http.ProxyError,
                http.LocalProtocolError,
            )
            was_sent = isinstance(cause, http.HTTPError) and not isinstance(cause, unsent)
            yield {"status": 0, "text": str(cause or error), "was_cut": was_sent}
        except (openai.APIError, ValueError) as error:  # A stream holds bad JSON.
            yield {"status": 200, "text": json.dumps({"error": str(error)}), "was_cut": True}


def _response_line(response: Any) -> Line:
    wait = response.headers.get("retry-after", "")
    return {"status": response.status_code, "text": response.text, "retry_after": wait}


def _response_lines(stream: Any) -> Iterator[Line]:
    """Yield the lines for a response, whether or not the server streamed it as it was asked to.

    Some servers label a stream as JSON, so the start of the body is checked too.
    """
    response = stream.response
    is_labelled_stream = "event-stream" in response.headers.get("content-type", "")
    if not is_labelled_stream and not response.read().lstrip().startswith(
        (b"data:", b"event:", b":")
    ):
        yield _response_line(response)
        return
    for data in _event_data(response.iter_bytes()):
        if data.startswith(b"[DONE]"):  # Only this shows that a stream is whole.
            yield {"status": 200, "text": ""}
            return
        chunk = json.loads(data)
        if isinstance(chunk, dict) and chunk.get("error"):
            yield {"status": 200, "text": json.dumps(chunk), "was_cut": True}
            return
        yield {"chunk": chunk}
    yield {"status": 200, "text": "", "was_cut": True}


def _event_data(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the data of each server-sent event. Old SDKs' own reader drops those with a name."""
    rest = b""
    for piece in chain(pieces, [b"\n\n"]):
        *events, rest = re.split(rb"\r?\n\r?\n", rest + piece)
        yield from filter(None, (b"\n".join(_DATA.findall(event)).strip() for event in events))


def serve(orders: "queue.Queue[Line]") -> None:
    """Load the SDK, then answer orders for as long as the process lives."""
    gc.disable()  # The SDK loads much faster without garbage collection.
    look_up = runpy.run_path(os.path.join(os.path.dirname(__file__), "prices.py"))["look_up"]
    access = orders.get()
    force_proxy(proxy := proxy_for(access["url"]))
    client = Client(access["url"], access["key"])
    known = {name: look_up(name) for name in access["models"]}
    gc.freeze()
    gc.enable()
    while True:
        match order := orders.get():
            case {"price": model}:
                lines = iter([known.get(model) or look_up(model)])
            case {"proxy": _}:
                lines = iter([{"proxy": proxy}])
            case _:
                lines = client.call(**order)
        for line in lines:
            print(json.dumps(line), flush=True)


def main() -> None:
    """Serve the orders on standard input, and exit as soon as it is closed."""
    orders: queue.Queue[Line] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(json.loads(line))
        os._exit(0)  # The session has ended, perhaps in the middle of a request.

    threading.Thread(target=listen, daemon=True).start()
    try:
        serve(orders)
    except Exception as error:
        print(json.dumps({"broken": f"{type(error).__name__}: {error}"}), flush=True)
        os._exit(1)


if __name__ == "__main__":
    main()
