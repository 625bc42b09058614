"""Drive the installed plugin from outside, as a user's shell would."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .standin import MODEL, Request, StandIn, Step

NOT_THE_USERS = {".closeloop", ".pytest_cache", "__pycache__", ".git"}
# Other plugins load only where a test names them: each one slows every child's start.
ONLY_CLOSELOOP = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_closeloop.plugin",
}
NOT_INHERITED = ("OPENAI_", "CLOSELOOP_", "PYTEST_", "PYTHONDONTWRITE", "FORCE_COLOR", "PY_COLORS")
# These are the ways in which an exception of the product's own reaches the terminal.
OWN_FAULT = re.compile(
    r"INTERNALERROR|A fault in pytest-closeloop|Please report it|^closeloop: \w+\(.*\)$"
    r'|^  File ".*/pytest_closeloop/.*", line \d+, in ',
    re.MULTILINE,
)


def define(target: str, code: str) -> str:
    """A reply in the whole-definition form."""
    fence = "````" if "```" in code else "```"
    return f"{target}\n{fence}python\n{code.rstrip()}\n{fence}\n"


def replace(path: str, old: str, new: str) -> str:
    """A reply in the search-and-replace form."""
    old, new = (text.removesuffix("\n") + "\n" if text else "" for text in (old, new))
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    seconds: float
    report: dict[str, Any]  # Empty when none was written.
    requests: list[Request]

    @property
    def ending(self) -> tuple[str | None, str | None]:
        return self.report.get("outcome"), self.report.get("stop")

    @property
    def fixed(self) -> bool:
        return self.report.get("outcome") == "fixed"

    @property
    def flags(self) -> list[str]:
        return [flag["rule"] for flag in self.report["flags"]]

    @property
    def crashed(self) -> bool:
        return self.status == 3 or "INTERNALERROR" in self.output or not self.report


@dataclass
class Project:
    root: Path
    env: dict[str, str] = field(default_factory=dict)
    python: str = sys.executable
    warm_python: str | None = None  # Starts sessions sooner; see `warm_server`.

    # A crash fixes nothing and leaks nothing, so it would satisfy many an assertion. The suite's
    # conftest therefore turns this off, and a test that expects an error turns it on for its own
    # project. The benchmarks leave it on, because they count crashes.
    may_end_in_error = True

    def write(self, files: Mapping[str, str | bytes]) -> "Project":
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def files(self) -> dict[str, bytes]:
        """The user's files, without caches and saved sessions."""
        paths = (p.relative_to(self.root) for p in self.root.rglob("*") if p.is_file())
        return {str(p): self.read(str(p)) for p in paths if not NOT_THE_USERS & {*p.parts}}

    def environment(self, **env: str) -> dict[str, str]:
        kept = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
        path = f"{Path(self.python).parent}{os.pathsep}{kept['PATH']}"
        ours = {"PATH": path, "COLUMNS": "200", "CLOSELOOP_CHALLENGE": "off"}
        return kept | ours | self.env | env

    def start(self, *command: str, **env: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.environment(**env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def run(self, *command: str, **env: str) -> Run:
        started = time.monotonic()
        return self.finish(self.start(*command, **env), started, [])

    def commit(self) -> "Project":
        self.write({".gitignore": "__pycache__/\n.pytest_cache/\n"})
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
        for words in (("init",), ("add", "-A"), (*identity, "commit", "-m", "work")):
            assert self.run("git", *words).status == 0
        return self

    def pytest(self, *args: str, **env: str) -> Run:
        return self.run(self.python, "-m", "pytest", *args, **env)

    def start_loop(self, model: StandIn | None, *args: str, **env: str) -> subprocess.Popen[str]:
        if model:
            endpoint = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "standin-key"}
            env = endpoint | {"CLOSELOOP_MODEL": MODEL} | env
        self._report.unlink(missing_ok=True)
        flags = ("--closeloop", f"--closeloop-report={self._report}")
        return self.start(self.warm_python or self.python, "-m", "pytest", *flags, *args, **env)

    def loop(self, steps: Sequence[Step] | None, *args: str, **env: str) -> Run:
        """Run the loop against scripted replies or, given None, with no stand-in."""
        started = time.monotonic()
        with StandIn(steps or []) as model:
            process = self.start_loop(model if steps else None, *args, **env)
            run = self.finish(process, started, model.requests)
        if not self.may_end_in_error:
            is_bad_usage = run.status == 4  # That can end pytest before there is any report.
            assert run.report or is_bad_usage, f"The session wrote no report:\n{run.output}"
            assert run.ending[1] != "error", f"The session ended in an error:\n{run.output}"
        return run

    def finish(
        self, process: subprocess.Popen[str], started: float, requests: list[Request]
    ) -> Run:
        try:
            output, _ = process.communicate(timeout=3600)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, 9)
            raise
        report = json.loads(self._report.read_bytes()) if self._report.exists() else {}
        self._report.unlink(missing_ok=True)
        seconds = time.monotonic() - started
        if not self.may_end_in_error:
            said = f"{output}\n{report.get('message', '')}"
            assert not OWN_FAULT.search(said), f"pytest-closeloop crashed:\n{said}"
        return Run(process.returncode, output, seconds, report, requests)

    @property
    def _report(self) -> Path:
        return self.root.with_name(f"{self.root.name}-report.json")
