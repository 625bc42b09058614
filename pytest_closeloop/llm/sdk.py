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
from ..core.platforms import OWN_PROCESS_GROUP
from ..records import Halt
from ..settings import DEFAULT_MODEL, OPENAI_URL, Settings


@dataclass(frozen=True)
class Response:
    """A Response is the outcome of one HTTP request, as the SDK's process reports it."""

    status: int  # The HTTP status, or 0 if no answer arrived.
    text: str  # The body or, with status 0, the connection's error.
    retry_after: str = ""  # The Retry-After header.
    was_cut: bool = False  # The request was sent, and its answer did not come to a proper end.

    @property
    def data(self) -> dict[str, Any]:
        """Return the JSON object in the body, or an empty dict if there is none.

        Some servers wrap an error in a list, so the first item of a list is taken.
        """
        try:
            data = json.loads(self.text)
        except (ValueError, RecursionError):
            return {}
        data = data[0] if isinstance(data, list) and data else data
        return data if isinstance(data, dict) else {}


class Sdk:
    """An Sdk starts `sdk_process` and exchanges JSON lines with it. Close it to end the process."""

    def __init__(self, settings: Settings, env: Mapping[str, str], root: Path) -> None:
        self.url = settings.base_url or OPENAI_URL
        self.is_openai = self.url == OPENAI_URL
        # The user's OpenAI credentials never go to a URL that a project's file chose.
        trusted = self.is_openai or self.url == env.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self.key_variable = settings.api_key_env or ("OPENAI_API_KEY" if trusted else "")
        self.key = env.get(self.key_variable, "").strip()
        child_env = {k: v for k, v in env.items() if trusted or not k.startswith("OPENAI_")}
        child_env["PYTHONPATH"] = _without_project_paths(root, child_env.get("PYTHONPATH", ""))
        self._env, self._model = child_env, settings.model or DEFAULT_MODEL
        self._start()

    def _start(self) -> None:
        self._owes_an_answer = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-Wignore", str(Path(__file__).with_name("sdk_process.py"))],
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **OWN_PROCESS_GROUP,
        )
        self._send({"url": self.url, "key": self.key or "none", "models": [self._model]})

    @property
    def address(self) -> str:
        """Return the endpoint's URL in a form that is safe to show."""
        return _without_password(self.url)

    def route(self, clock: Clock) -> str:
        """Return the endpoint's address for display, with the proxy on the way there, if any."""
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
        """Send a GET if `body` is None, else a POST, and return the response.

        `path` may be a whole URL on the same server. `seconds` is the HTTP time-out, by default
        just over the session's remaining time. `on_chunk` gets each chunk of a streamed reply.
        """
        order = {"path": path, "body": body, "seconds": seconds or clock.remaining() + 1}
        answer = self._ask(order, clock)
        while "chunk" in answer:
            on_chunk(answer["chunk"])
            answer = self._read_answer(clock)
        return Response(**answer)

    def price(self, model: str, clock: Clock) -> dict[str, Any]:
        """Return the result of `prices.look_up`, which the SDK's process computes."""
        return self._ask({"price": model}, clock)

    def _send(self, order: Mapping[str, object]) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()

    def _ask(self, order: Mapping[str, object], clock: Clock) -> dict[str, Any]:
        """Send an order to the process, and return the first line of its answer."""
        if self._owes_an_answer:  # The wait for it was given up, and it would pass for this one's.
            self.close()
            self._start()
        self._owes_an_answer = True
        clock.wait_for(lambda: self._send(order))
        return self._read_answer(clock)

    def _read_answer(self, clock: Clock) -> dict[str, Any]:
        """Return the process's next line. Raise Halt if the process failed or the time is up."""
        assert self._process.stdout
        clock.check_deadline()  # Raises at the deadline, even if a stream never makes us wait.
        line = clock.wait_for(self._process.stdout.readline)
        answer: dict[str, Any] = json.loads(line or b'{"broken": "its process ended"}')
        self._owes_an_answer = "chunk" in answer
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
    """Return a URL without its user, password and query, which may hold credentials."""
    return re.sub(r"(^|(?<=//))[^/]*@", "", url.partition("?")[0])


def _without_project_paths(root: Path, search_path: str) -> str:
    """Return a PYTHONPATH without the project's folders, whose modules could shadow the SDK's.

    A folder that holds the openai package itself is kept.
    """
    entries = [Path(entry).resolve() for entry in search_path.split(os.pathsep) if entry]
    kept = [e for e in entries if not e.is_relative_to(root.resolve()) or (e / "openai").is_dir()]
    return os.pathsep.join(map(str, kept))
