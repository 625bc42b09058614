"""Runs the user's `model_command`, away from their project."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import CompletedProcess

from ..core.clock import Clock
from ..core.platforms import find_program, words_of
from .memory import ProcessTree
from .processes import Supervisor, has_ended, log_tail, printed_mb
from .scratch.temp_folder import new_temp_folder, remove

_MOST_OUTPUT_MB = 10


def run_in_an_empty_folder(
    root: Path, env: Mapping[str, str], clock: Clock, command: str, text: str
) -> CompletedProcess[str]:
    """Run a command with `text` as its input, and return its exit status and output.

    Every process that it started is killed when it ends, or when the time is up.
    """
    program, *words = words_of(command)
    words = [
        find_program(program, env.get("PATH"), root) or program,
        *_with_absolute_paths(words, root),
    ]
    with ExitStack() as stack:
        stack.callback(remove, folder := new_temp_folder())
        supervisor = stack.enter_context(closing(Supervisor(folder)))
        empty, given, output, errors = (folder / name for name in ("empty", "in", "out", "errors"))
        empty.mkdir()
        given.write_text(text, "utf-8", "replace")
        streams = {
            "stdin": stack.enter_context(given.open("rb")),
            "stderr": stack.enter_context(errors.open("wb")),
        }
        process = supervisor.start(words, empty, {**env, "PWD": str(empty)}, output, **streams)
        stack.callback((family := ProcessTree()).kill)
        while not has_ended(process, min(0.1, clock.remaining())):
            family.look(process.pid)
            if printed_mb(process.pid, output) > _MOST_OUTPUT_MB:
                return CompletedProcess(words, 1, "", f"It printed over {_MOST_OUTPUT_MB} MB.")
        reply = output.read_text("utf-8-sig", "replace")
        return CompletedProcess(words, process.returncode, reply, log_tail(errors, 4000))


def _with_absolute_paths(words: list[str], root: Path) -> list[str]:
    """Return the words with each project file, as in `python tools/ask.py`, made absolute."""
    return [str(root / w) if "." in w and os.path.isfile(root / w) else w for w in words]
