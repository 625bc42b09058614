"""The process that holds the openai SDK, of whichever version the user's project has.

It answers each JSON line with another, after one more for each chunk of a streamed reply.
"""

import gc
import ipaddress
import json
import os
import queue
import runpy
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

Line = dict[str, Any]


def proxy_for(url: str) -> str:
    """By the environment or the system's settings. Empty for a server on this machine."""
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


def use_only(proxy: str) -> None:
    """The HTTP client would otherwise choose by rules of its own."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update({"all_proxy": proxy} if proxy else {"no_proxy": "*"})


class Client:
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
        openai, http = self._openai, self._http
        options = {"timeout": http.Timeout(seconds, connect=min(10, seconds))}
        try:
            if body is None:
                yield _whole(self._sdk.get(path, cast_to=http.Response, options=options))
                return
            streaming = {"stream": True, "stream_cls": openai.Stream[object]}
            yield from _read(
                self._sdk.post(path, cast_to=object, body=body, options=options, **streaming)
            )
        except openai.APIStatusError as error:
            yield _whole(error.response)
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
        except (openai.APIError, ValueError) as error:  # Within a stream.
            details = getattr(error, "body", None) or str(error)
            yield {"status": 200, "text": json.dumps({"error": details}), "was_cut": True}


def _whole(response: Any) -> Line:
    wait = response.headers.get("retry-after", "")
    return {"status": response.status_code, "text": response.text, "retry_after": wait}


def _read(stream: Any) -> Iterator[Line]:
    """A server may stream or not, whatever it was asked."""
    response = stream.response
    says_so = "event-stream" in response.headers.get("content-type", "")
    if not says_so and not response.read().lstrip().startswith((b"data:", b"event:", b":")):
        yield _whole(response)
        return
    pieces, last = response.iter_bytes(), b""

    def watched() -> Iterator[bytes]:
        """The SDK ends a stream that was cut just as it ends a whole one."""
        nonlocal last
        for piece in pieces:
            last = (last + piece)[-40:]
            yield piece

    response.iter_bytes = watched
    yield from ({"chunk": chunk} for chunk in stream)
    yield {"status": 200, "text": "", "was_cut": b"[DONE]" not in last}


def serve(orders: "queue.Queue[Line]") -> None:
    gc.disable()  # The SDK then loads much sooner.
    look_up = runpy.run_path(os.path.join(os.path.dirname(__file__), "prices.py"))["look_up"]
    access = orders.get()
    use_only(proxy := proxy_for(access["url"]))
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
