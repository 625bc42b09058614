"""The memory that a child holds, together with all the processes that its tests start."""

from contextlib import suppress
from time import monotonic

import psutil

_SECONDS_BETWEEN_LOOKS = 0.25  # Each reads the list of all processes.


def resident_mb(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


class ProcessTree:
    """Remembers each process that it has seen, since one whose parent ends leaves the tree."""

    def __init__(self, pid: int) -> None:
        self._seen: set[psutil.Process] = set()
        self._next_look = 0.0
        self._root: psutil.Process | None = None
        with suppress(psutil.Error):
            self._root = psutil.Process(pid)

    def look(self) -> bool:
        """Notes the processes that there are now. False if it is too soon for another look."""
        if monotonic() < self._next_look:
            return False
        self._next_look = monotonic() + _SECONDS_BETWEEN_LOOKS
        with suppress(psutil.Error):
            if self._root:
                self._seen |= {self._root, *self._root.children(recursive=True)}
        self._seen = {process for process in self._seen if process.is_running()}
        return True

    def holds_more_than(self, most_mb: float) -> bool:
        if not self.look():
            return False
        # The quick figure counts the pages that forks share once for each of them.
        return self._total_mb(exact=False) > most_mb and self._total_mb(exact=True) > most_mb

    def _total_mb(self, *, exact: bool) -> float:
        total = 0
        for process in self._seen:
            with suppress(psutil.Error):
                size = process.memory_info().rss
                with suppress(psutil.AccessDenied):
                    size = getattr(process.memory_full_info(), "pss", size) if exact else size
                total += size
        return total / 1e6

    def kill(self) -> None:
        """Also those that left the child's process group."""
        for process in self._seen:
            with suppress(psutil.Error):
                process.kill()
