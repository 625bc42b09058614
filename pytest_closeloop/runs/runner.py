"""Runs a job in a child pytest process, and stops one that hangs, floods or swells."""

import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic

from ..core.clock import Clock
from ..core.platforms import without_root
from ..core.sensitive import in_output
from ..records import Invocation
from .memory import ProcessTree, resident_mb
from .processes import Supervisor, log_tail, printed_mb
from .protocol import Job, decoded
from .results import Run, RunBuilder
from .scratch.copy import Scratch
from .servers import Child, Servers

_MOST_OUTPUT_MB = 100
_CLEAN_UP_SECONDS = 20  # An interrupted child gets this long to drop its test database.
_GRACE_SECONDS = 3  # A child that has reported its end gets this long to exit.


@dataclass(frozen=True)
class Patience:
    """Patience says how long to wait for a child before it is stopped."""

    seconds: float  # The longest time that may pass without a message from the child.
    # The time to exit after the last test. It applies only if `must_exit` is true of the run.
    exit_seconds: float
    must_exit: Callable[[Run], bool]


class Runner:
    """A Runner gives each job to a child of its own in the scratch copy."""

    def __init__(
        self,
        invocation: Invocation,
        scratch: Scratch,
        supervisor: Supervisor,
        clock: Clock,
        most_memory_mb: float | None,
    ) -> None:
        self.scratch = scratch
        self.supervisor = supervisor
        self.clock = clock
        self.servers = Servers(invocation, scratch, supervisor)
        self.env = self.servers.env
        self._invocation = invocation
        self._most_memory_mb = most_memory_mb or max(2000, 4 * resident_mb(os.getpid()))

    def run(self, job: Job, patience: Patience, progress: Callable[[int], None]) -> Run:
        """Run a job, undo what it did to the copy, and return its results.

        `progress` is called with the number of steps done.
        """
        child, builder = self.servers.take(job), RunBuilder()
        family = ProcessTree()
        try:
            child.send(self._fill_in(job, child))
            run = self._follow(child, family, builder, patience, progress)
            _signal(child, "SIGUSR2", 0.2)  # A child that is still there dumps its stack.
        finally:
            if builder.must_clean_up:
                _signal(child, "SIGINT", _CLEAN_UP_SECONDS, with_workers=True)
            self.servers.kill(child)
            family.kill()
        if run.exit_status is None or not run.ended:
            run = self._explain_trouble(run, child)
        elif run.exit_status and not run.failures:
            lines = without_root(log_tail(child.log, 600), self.scratch.root).splitlines()
            run = replace(run, last_words="\n".join(filter(str.strip, lines[1:][-4:])))
        self.servers.release(child)
        return replace(run, altered=tuple(self.scratch.restore()))

    def _fill_in(self, job: Job, child: Child) -> Job:
        return replace(
            job,
            random_seed=self._invocation.random_seed,
            may_name_new_tests=self._invocation.may_name_new_tests,
            root=str(self.scratch.root),
            top=str(self.scratch.top),
            origin=str(self.scratch.origin),
            workspace=str(self.scratch.temp_folder),
            folder=str(child.folder),
        )

    def _follow(
        self,
        child: Child,
        family: ProcessTree,
        builder: RunBuilder,
        patience: Patience,
        progress: Callable[[int], None],
    ) -> Run:
        """Read messages until the child ends, or has to be stopped."""
        heard, partial, longest_wait = monotonic(), b"", 0.0
        with (child.folder / "messages").open("rb") as messages:
            while True:
                ended = child.has_ended(min(0.1, self.clock.remaining()))
                *lines, partial = (partial + messages.read()).split(b"\n")
                for line in lines:
                    with suppress(ValueError):
                        builder.add(decoded(line))
                if lines:
                    longest_wait, heard = max(longest_wait, monotonic() - heard), monotonic()
                    progress(builder.steps_done)
                silence = monotonic() - heard
                if ended or (builder.has_ended and silence > _GRACE_SECONDS):
                    run = replace(builder.build(), longest_wait=longest_wait)
                    if not ended and patience.must_exit(run):
                        self._wait(child, until=heard + patience.exit_seconds)
                    return replace(run, exit_status=child.exit_status)
                if silence > patience.seconds and not builder.has_ended:
                    trouble = f"The run hung: nothing finished for {patience.seconds:.0f} s"
                    return replace(builder.build(trouble), timed_out=True)
                if printed_mb(child.pid, child.log) > _MOST_OUTPUT_MB:
                    return builder.build(f"The run printed more than {_MOST_OUTPUT_MB} MB")
                most = self._most_memory_mb * builder.processes
                if family.look(child.pid) and family.holds_more_than(most):
                    return builder.build(f"The run took more than {most:.0f} MB of memory")

    def _wait(self, child: Child, until: float) -> None:
        while monotonic() < until and not child.has_ended(min(0.1, self.clock.remaining())):
            pass

    def _explain_trouble(self, run: Run, child: Child) -> Run:
        """Return the run with what went wrong and where, from the child's output and stack."""
        log = log_tail(child.log, 20_000)
        if (child.folder / "stack").exists():
            log += log_tail(child.folder / "stack", 20_000)
        root = re.escape(f"{self.scratch.root}{os.sep}")
        places = list(dict.fromkeys(re.findall(rf'File "{root}(.+)", line (\d+) in (.+)', log)))
        stuck_at = tuple((path.replace(os.sep, "/"), int(line)) for path, line, _ in places)
        run = replace(run, stuck_at=stuck_at, secrets=(*run.secrets, *in_output(log)))
        if run.ended and not run.trouble:
            return run  # Its tests are done. That it did not exit is for the verdict to weigh.
        stack = "".join(f"\n  {path}:{line} in {name}" for path, line, name in places[:8])
        trouble, status = run.trouble, run.exit_status or 0
        if not trouble and status < 0:
            trouble = f"The run crashed ({signal.strsignal(-status)})"
        elif not trouble:
            trouble = "The run ended before pytest had finished"
            output = without_root(log[-1500:], self.scratch.root).strip()
            stack = stack or "\n" + output.replace(str(self.scratch.root), ".")
        place = f" in {run.unfinished}" if run.unfinished else ""
        return replace(run, trouble=f"{trouble}{place}.{stack}")


def _signal(child: Child, name: str, seconds: float, *, with_workers: bool = False) -> None:
    """Send a signal to a child that still runs, and give it some time. Windows has none."""
    if not child.has_ended(0) and sys.platform != "win32":
        with suppress(OSError):
            (os.killpg if with_workers else os.kill)(child.pid, getattr(signal, name))
        child.has_ended(seconds)
