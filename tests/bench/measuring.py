"""The time and memory of one pytest run, with the loop or without. Linux only."""

import os
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from support.standin import StandIn

from .common import MODEL_ONLY


@dataclass(frozen=True)
class Cost:
    seconds: float
    largest_mb: float  # The peak of the largest process.
    together_mb: float  # The peak of all processes together, with shared pages counted once.


def measure(project, steps, args, *, memory=False):
    """Plain pytest if `steps` is None. Watching the memory of all processes takes time itself."""
    with StandIn(steps) if steps else nullcontext() as model:
        started, together = time.monotonic(), 0
        if model:
            process = project.start_loop(
                model, *args, **MODEL_ONLY, CLOSELOOP_NO_PROGRESS_AFTER="9"
            )
        else:
            process = project.start(project.python, "-m", "pytest", *args)
        os.set_blocking(process.stdout.fileno(), not memory)
        while memory and not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            together = max(together, tree_mb(process.pid))
            process.stdout.buffer.read()
            time.sleep(0.02)
        output = process.stdout.buffer.read() or b""
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.monotonic() - started
        run = project.finish(process, started, [])
    assert not model or run.report["outcome"] in ("fixed", "green"), output.decode()
    return Cost(seconds, usage.ru_maxrss / 1024, together)


def tree_mb(pid):
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        lists = (file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(map(tree_mb, " ".join(lists).split()))
    return 0
