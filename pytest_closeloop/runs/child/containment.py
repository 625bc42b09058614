"""This module runs code in a fork from which it can change nothing real.

The fork loses every descriptor that it inherits, so an open database, socket or file is out of its
reach. On Linux the kernel then keeps it from making new ones (see `linux`). Elsewhere it may open
nothing at all, and an audit hook stops what Python can do by path alone.
"""

import gc
import os
import platform
import signal
import stat
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import cycle, islice
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

import psutil

from . import linux

if sys.platform != "win32":  # Each fork would otherwise load these anew.
    import fcntl
    import resource

Item = TypeVar("Item")
Value = TypeVar("Value")

CAN_CONTAIN = hasattr(os, "fork")
CAN_CONTAIN_IMPORTS = linux.IS_SUPPORTED  # Elsewhere a fork can open no file, not even a module.
BLOCKED_STATUS = getattr(signal, "SIGSYS", None)
_SECONDS_TO_START, _TICK = 10, 0.05
_LARGEST_FILE = 50 * 2**20
_EFFECTS = (
    *("os.remove", "os.rmdir", "os.rename", "os.truncate", "os.mkdir", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.utime", "os.kill", "os.system", "os.exec", "os.spawn"),
    *("os.posix_spawn", "os.fork", "subprocess.", "socket.", "ctypes.", "open"),
)
# These audit events change a path. Each is given with the positions of its paths and its `dir_fd`.
_CHANGES: dict[str, tuple[tuple[int, int | None], ...]] = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.truncate", "os.setxattr"), ((0, None),)),
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime"), ((0, -1),)),
    **dict.fromkeys(("os.rename", "os.link"), ((0, 2), (1, 3))),
    "os.chown": ((0, -1),),
    "os.symlink": ((1, -1),),
}


class NoResult(Enum):
    """NoResult says why a call has no result."""

    BLOCKED = "it reached outside its process"
    OVER_LIMIT = "it took too long, or crashed"


class Meter:
    """A Meter adds up the time that forks spend computing or asleep.

    Time in which they wait for a processor is left out, so a busy machine gives the same results
    as an idle one.
    """

    def __init__(self) -> None:
        self.seconds = 0.0


class _Fork:
    """A fork starts at once, contains itself, and calls a function on each item."""

    def __init__(
        self, function: Callable[[Item], Any], items: Sequence[Item], writable: Sequence[str] | None
    ) -> None:
        self._results, sender = Pipe(duplex=False)
        gc.freeze()  # The fork's collector would otherwise copy every page that it looks at.
        with warnings.catch_warnings(action="ignore"):  # Python warns if there are threads.
            self._pid = os.fork()
        if not self._pid:
            _serve(function, items, sender, writable)
        sender.close()
        self._process, self._cpu = psutil.Process(self._pid), 0.0
        self._status: int | None = None

    def take_results(self, number: int, seconds_each: float, meter: Meter) -> Iterator[Any]:
        """Yield so many results. If a call is stopped, yield its NoResult and no more."""
        is_contained = False
        try:
            with suppress(EOFError):
                is_contained = self._wait(_SECONDS_TO_START, meter) and self._results.recv()
                while is_contained and number and self._wait(seconds_each, meter):
                    yield self._results.recv()
                    number -= 1
        finally:
            status = self.end()
        if number:
            was_blocked = not is_contained or abs(status) in (signal.SIGSYS, signal.SIGSEGV)
            yield NoResult.BLOCKED if was_blocked else NoResult.OVER_LIMIT

    def _wait(self, seconds: float, meter: Meter) -> bool:
        """Wait until the fork sends something or ends. Return False once it has had `seconds`."""
        limit, is_ready = meter.seconds + seconds, False
        while not is_ready and meter.seconds <= limit:
            is_ready = self._results.poll(_TICK)
            with suppress(psutil.Error):  # The fork has just ended.
                cpu = sum(self._process.cpu_times()[:2])
                is_asleep = not is_ready and self._process.status() != psutil.STATUS_RUNNING
                meter.seconds += max(cpu - self._cpu, _TICK * is_asleep)
                self._cpu = cpu
        return is_ready

    def end(self) -> int:
        """Kill the fork if it still runs, and return its exit status."""
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            self._results.close()
        return self._status


def map_contained(
    function: Callable[[Item], Value],
    items: Sequence[Item],
    seconds_each: float,
    writable: Sequence[str] | None = (),
    meter: Meter | None = None,
) -> Iterator[Value | NoResult]:
    """Call a function on each item in a contained fork, and yield the results.

    After a call that is stopped, a new fork takes the rest. Results must be picklable. `writable`
    names folders that the calls may change; where the system cannot limit writing to those,
    nothing may be written. With None for `writable`, the user has waived containment, and only the
    time limit holds. The time is measured by a Meter, which the caller may supply.
    """
    if writable is None and not CAN_CONTAIN:
        yield from map(function, items)
        return
    pending, meter = deque(items), meter or Meter()
    while pending:
        fork = _Fork(function, pending, writable)
        for result in fork.take_results(len(pending), seconds_each, meter):
            pending.popleft()
            yield result


def call_each_contained(
    calls: Sequence[Callable[[], Value]], seconds_each: float, folders: Sequence[str], meter: Meter
) -> Iterator[Value | NoResult]:
    """Make each call in a contained fork of its own, and yield the results in order.

    As many run side by side as there are `folders`. Each may write only in one of them, which is
    its temporary folder, so they cannot meet.
    """

    def call_in(folder: str, call: Callable[[], Value]) -> Value:
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        return call()

    waiting, running = zip(cycle(folders), calls, strict=False), deque[_Fork]()
    try:
        for _ in calls:
            for folder, call in islice(waiting, len(folders) - len(running)):
                running.append(_Fork(partial(call_in, folder), [call], [folder]))
            yield from running.popleft().take_results(1, seconds_each, meter)
    finally:
        for fork in running:
            fork.end()


def _serve(
    function: Callable[[Item], Value],
    items: Sequence[Item],
    sender: Connection,
    writable: Sequence[str] | None,
) -> NoReturn:
    """Contain this fork, send the results, and exit. If it cannot be contained, call nothing."""
    try:
        if writable is not None:
            _contain(sender.fileno(), writable)
        sender.send(True)
        for item in items:
            sender.send(function(item))
    finally:
        os._exit(0)


def contain_pytest(writable: Sequence[str], temp_folder: str) -> None:
    """Contain this process, before it runs pytest. If stopped, it exits with BLOCKED_STATUS."""
    platform.processor()  # Reporting plugins ask for this, and the first call starts a process.
    tempfile.tempdir = os.environ["TMPDIR"] = temp_folder
    _contain(None, writable)


def _contain(kept: int | None, writable: Sequence[str]) -> None:
    sys.dont_write_bytecode = True
    connections = _disconnect(kept)
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: _LARGEST_FILE}
    if not linux.restrict(connections, writable):
        limits[resource.RLIMIT_NOFILE] = 0
        sys.addaudithook(_stop_at_an_effect)
    elif writable:
        folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in writable)
        sys.addaudithook(partial(_stop_at_a_change_outside, folders))
    for limit, most in limits.items():
        with suppress(ValueError):  # The user's own limit is lower.
            resource.setrlimit(limit, (most, most))


def _disconnect(kept: int | None) -> list[int]:
    """Point every descriptor but `kept` at something harmless.

    Return those that led to a database, a socket or the like: code that uses one now gets
    nonsense, so its result means nothing. Output and logs are not among them.
    """
    inherited = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # The listing names its own descriptor too.
            if descriptor != kept:
                inherited[descriptor] = os.fstat(descriptor)
    nothing = os.open(os.devnull, os.O_RDWR)
    twins: dict[int, int] = {}  # The keys are inodes.
    connections = []
    for descriptor, status in inherited.items():
        if stat.S_ISREG(status.st_mode) and not status.st_nlink:
            # pytest captures output in nameless files, and has to read it back.
            if status.st_ino not in twins:
                twins[status.st_ino], name = tempfile.mkstemp()
                os.unlink(name)
            os.dup2(twins[status.st_ino], descriptor)
            continue
        is_log = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        if descriptor > 2 and not is_log and not stat.S_ISCHR(status.st_mode):
            connections.append(descriptor)
        os.dup2(nothing, descriptor)
    return connections


def _stop_at_an_effect(event: str, _: object) -> None:
    if event.startswith(_EFFECTS):
        os._exit(signal.SIGSYS)


def _stop_at_a_change_outside(folders: tuple[str, ...], event: str, args: tuple[Any, ...]) -> None:
    """End the fork if Python is about to change a path outside these folders.

    The kernel would only refuse the call. The code would then go on with an error that it does not
    get for the user, and its result would be taken for a real one.
    """
    if event == "open" and (isinstance(args[0], int) or not args[2] & linux.WRITING):
        return
    for place, folder in _CHANGES.get(event, ()):
        name, descriptor = args[place], -1 if folder is None else args[folder]
        name = f"/dev/fd/{name}" if isinstance(name, int) else os.fsdecode(name)
        if event == "sqlite3.connect":  # The name may be a URI.
            name = "" if "memory" in name.rpartition("/")[2] else name.removeprefix("file:")
        start = f"/dev/fd/{descriptor}" if descriptor >= 0 else "."
        path = os.path.realpath(os.path.join(start, name))
        is_no_change = path == os.devnull or (event == "os.mkdir" and os.path.isdir(path))
        if name and not is_no_change and not f"{path}/".startswith(folders):
            os._exit(signal.SIGSYS)
