"""A scripted OpenAI-compatible endpoint on loopback.

It tests the loop around a model and says nothing about any model's skill.
"""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

MODEL = "standin"
MOST_REQUESTS = 60  # A loop that ignores its caps still ends.


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def text(self) -> str:
        """Everything that a model would read."""
        contents = [message.get("content") or "" for message in self.body["messages"]]
        return "\n".join(
            c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents
        )

    @property
    def latest(self) -> str:
        """What is new since the model's last reply."""
        return self.body["messages"][-1]["content"]


@dataclass(frozen=True)
class Completion:
    text: str | None
    finish_reason: str = "stop"
    delay: float = 0
    prompt_tokens: int | None = None  # By default a quarter of the characters.
    report_usage: bool = True


@dataclass(frozen=True)
class Raw:
    """Any other HTTP answer."""

    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)


Answer = str | Completion | Raw
Step = Answer | Callable[[Request], Answer]


def api_error(status: int, message: str, **fields: str) -> Raw:
    return Raw(status, json.dumps({"error": {"message": message, **fields}}))


class StandIn:
    """Answers with each step in turn, then repeats the last."""

    def __init__(self, steps: Sequence[Step], pages: dict[str, Any] | None = None) -> None:
        self.steps = steps
        self.requests: list[Request] = []
        self.pages = pages or {"/v1/models": {"data": [{"id": MODEL}]}}  # JSON, by path.
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: Request) -> Raw:
        self.requests.append(request)
        if len(self.requests) > MOST_REQUESTS:
            return api_error(401, "the stand-in has answered enough")
        step = self.steps[min(len(self.requests), len(self.steps)) - 1]
        answer = step(request) if callable(step) else step
        if isinstance(answer, Raw):
            return answer
        completion = Completion(answer) if isinstance(answer, str) else answer
        self._closing.wait(completion.delay)
        return _encode(completion, request)

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        answer, pages = self._answer, self.pages

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                found = self.path in pages
                self._send(Raw(200, json.dumps(pages[self.path])) if found else Raw(404, "{}"))

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                if self.path in ("/v1/chat/completions", "/v1/responses"):
                    headers = {name.lower(): value for name, value in self.headers.items()}
                    self._send(answer(Request(json.loads(body), headers)))
                else:
                    self.do_GET()

            def _send(self, raw: Raw) -> None:
                with suppress(ConnectionError):  # The client may have stopped waiting.
                    self.send_response(raw.status)
                    headers = {"Content-Type": "application/json"} | raw.headers
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.send_header("Content-Length", str(len(raw.body.encode())))
                    self.end_headers()
                    self.wfile.write(raw.body.encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        return Handler


def _encode(completion: Completion, request: Request) -> Raw:
    prompt = completion.prompt_tokens or len(request.text) // 4
    output = len(completion.text or "") // 4
    counts = {"prompt_tokens": prompt, "completion_tokens": output}
    usage = {"usage": counts | {"total_tokens": prompt + output}}
    usage = usage if completion.report_usage else {}
    head = {"id": "c", "created": 0, "model": request.body.get("model")}
    message = {"role": "assistant", "content": completion.text}
    end = {"index": 0, "finish_reason": completion.finish_reason}
    if not request.body.get("stream"):
        whole = {"object": "chat.completion", "choices": [end | {"message": message}]}
        return Raw(200, json.dumps(head | whole | usage))
    chunks = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [end | {"delta": {}}]}]
    chunks += [{"choices": []} | usage] if "stream_options" in request.body else []
    events = "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks)
    return Raw(200, f"{events}data: [DONE]\n\n", {"Content-Type": "text/event-stream"})
