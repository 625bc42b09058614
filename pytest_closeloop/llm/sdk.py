"""Reaches the endpoint through the openai SDK, in a process of its own.

There the SDK loads while the tests still run, is safe from their mocks and from project
modules that shadow its imports, and can be stopped in the middle of a request.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.clock import Clock
from ..core.platforms import APART
from ..records import Halt
from ..settings import DEFAULT_MODEL, OPENAI_URL, Settings


@dataclass(frozen=True)
class Response:
    status: int  # 0 if the server was not reached.
    text: str
    retry_after: str = ""
    was_cut: bool = False  # The request was sent, and its answer did not come to a proper end.

    @property
    def data(self) -> dict[str, Any]:
        """The JSON object in the body; empty if there is none."""
        try:
            data = json.loads(self.text)
        except (ValueError, RecursionError):
            return {}
        data = data[0] if isinstance(data, list) and data else data
        return data if isinstance(data, dict) else {}


class Sdk:
    def __init__(self, settings: Settings, env: Mapping[str, str], root: Path) -> None:
        self.url = settings.base_url or OPENAI_URL
        self.is_openai = self.url == OPENAI_URL
        # The user's OpenAI credentials never go to a URL that a project's file chose.
        trusted = self.is_openai or self.url == env.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self.key_variable = settings.api_key_env or ("OPENAI_API_KEY" if trusted else "")
        self.key = env.get(self.key_variable, "").strip()
        own = {k: v for k, v in env.items() if trusted or not k.startswith("OPENAI_")}
        own["PYTHONPATH"] = _outside(root, own.get("PYTHONPATH", ""))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-Wignore", str(Path(__file__).with_name("sdk_process.py"))],
            env=own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **APART,
        )
        models = [settings.model or DEFAULT_MODEL]
        self._send({"url": self.url, "key": self.key or "none", "models": models})

    @property
    def address(self) -> str:
        return _without_password(self.url)

    def route(self, clock: Clock) -> str:
        """The address, and any proxy on the way there."""
        proxy = self._ask({"proxy": None}, clock)["proxy"]
        return self.address + (f" through the proxy {_without_password(proxy)}" if proxy else "")

    def call(
        self,
        path: str,
        body: object,
        clock: Clock,
        seconds: float | None = None,
        on_chunk: Callable[[Any], None] = lambda chunk: None,
    ) -> Response:
        """A GET if `body` is None, else a POST. `path` may be a whole URL on the same server."""
        order = {"path": path, "body": body, "seconds": seconds or clock.left() + 1}
        answer = self._ask(order, clock)
        while "chunk" in answer:
            on_chunk(answer["chunk"])
            answer = self._next_line(clock)
        return Response(**answer)

    def price(self, model: str, clock: Clock) -> dict[str, Any]:
        return self._ask({"price": model}, clock)

    def _send(self, order: Mapping[str, object]) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()

    def _ask(self, order: Mapping[str, object], clock: Clock) -> dict[str, Any]:
        clock.wait_for(lambda: self._send(order))
        return self._next_line(clock)

    def _next_line(self, clock: Clock) -> dict[str, Any]:
        assert self._process.stdout
        clock.left()  # A stream may never pause.
        line = clock.wait_for(self._process.stdout.readline)
        answer: dict[str, Any] = json.loads(line or b'{"broken": "its process ended"}')
        if "broken" in answer:
            raise Halt("endpoint_error", f"The openai SDK failed: {answer['broken']}")
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def _without_password(url: str) -> str:
    return re.sub(r"(^|(?<=//))[^/]*@", "", url.partition("?")[0])


def _outside(root: Path, search_path: str) -> str:
    entries = [Path(entry).resolve() for entry in search_path.split(os.pathsep) if entry]
    kept = [e for e in entries if not e.is_relative_to(root.resolve()) or (e / "openai").is_dir()]
    return os.pathsep.join(map(str, kept))
