"""Measures the memory that a child holds, together with all the processes that its tests start."""

from contextlib import suppress
from time import monotonic

import psutil

_SECONDS_BETWEEN_LOOKS = 0.25  # Each look reads the list of all processes.


def resident_mb(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


class ProcessTree:
    """A ProcessTree follows a process and its descendants.

    It remembers each descendant that it has seen, since a process whose parent ends leaves the
    tree.
    """

    def __init__(self) -> None:
        self._root: psutil.Process | None = None
        self._seen: set[psutil.Process] = set()
        self._next_look = 0.0

    def look(self, pid: int) -> bool:
        """Note a process's present descendants. Return False if it is too soon to look again."""
        if monotonic() < self._next_look:
            return False
        self._next_look = monotonic() + _SECONDS_BETWEEN_LOOKS
        with suppress(psutil.Error):
            self._root = psutil.Process(pid)
            self._seen.update(self._root.children(recursive=True))
        self._seen = {process for process in self._seen if process.is_running()}
        return True

    def holds_more_than(self, most_mb: float) -> bool:
        """Say whether the process and its descendants together exceed a limit."""
        # The quick figure counts shared pages once for each fork, so the exact one must confirm it.
        return self._total_mb(exact=False) > most_mb and self._total_mb(exact=True) > most_mb

    def _total_mb(self, *, exact: bool) -> float:
        """Sum the processes' memory. With `exact`, shared pages are divided among their users."""
        total = 0
        for process in filter(None, {self._root, *self._seen}):
            with suppress(psutil.Error):
                size = process.memory_info().rss
                with suppress(psutil.AccessDenied):
                    size = getattr(process.memory_full_info(), "pss", size) if exact else size
                total += size
        return total / 1e6

    def kill(self) -> None:
        """Kill every descendant that was seen, including those that left the process group."""
        for process in self._seen:
            with suppress(psutil.Error):
                process.kill()
