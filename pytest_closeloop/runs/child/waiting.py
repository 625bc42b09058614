"""This module lets a process that has started ahead of time wait for its jobs.

On Linux the process serves: it forks a child for each job, and never runs one itself. It has loaded
nothing of the project, so no child can run stale code. Elsewhere it runs one job and exits.

The parent writes the job's file and then one byte to the standard input. The answers go through a
pipe: `pid N` once there is a child, and `status N` when it has ended. A process that cannot fork
closes the pipe instead.
"""

import gc
import importlib
import json
import os
from functools import cache
from pathlib import Path

from ...core.platforms import FORKS_CHILDREN
from ...core.serialization import revive
from ..protocol import JOB_VARIABLE, SERVER_VARIABLE, Job


@cache
def wait_for_job() -> Job:
    """Return the job, in the process that is to run it. An xdist worker finds it there already."""
    if answers := os.environ.pop(SERVER_VARIABLE, None):
        _serve(int(answers))
    importlib.invalidate_caches()
    job = revive(Job, json.loads(Path(os.environ[JOB_VARIABLE]).read_bytes()))
    if job.is_contained:
        from .containment import contain_pytest

        contain_pytest((job.top, job.folder), job.folder)
    return job


def _serve(answers: int) -> None:
    """Return in a new child for each job. Exit once the parent has hung up."""
    gc.freeze()  # The collector would otherwise copy every page that a child shares with us.
    while os.read(0, 1):
        # A lock that another thread holds would stay locked for ever in a fork.
        may_fork = FORKS_CHILDREN and len(os.listdir("/proc/self/task")) == 1
        if not may_fork or not (pid := os.fork()):
            if may_fork:
                os.setsid()
                os.write(answers, b"pid %d\n" % os.getpid())
            os.close(answers)
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), 0)
            return
        os.write(answers, b"status %d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)
