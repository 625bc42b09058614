"""The session's wall time."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from .records import Halt

T = TypeVar("T")


class Clock:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._started = monotonic()

    @property
    def elapsed(self) -> float:
        return monotonic() - self._started

    def left(self) -> float:
        """The seconds that remain. When there are none, the loop ends here."""
        left = self._limit - self.elapsed
        if left <= 0:
            raise Halt("time", f"The limit of {self._limit:g} s ran out. Raise max_seconds.")
        return left

    def wait_for(self, work: Callable[[], T]) -> T:
        """Do something that blocks and never raises, but wait no longer than the time left."""
        results: queue.Queue[T] = queue.Queue()
        threading.Thread(target=lambda: results.put(work()), daemon=True).start()
        while True:
            with suppress(queue.Empty):  # On Windows, a long wait would not hear Ctrl-C.
                return results.get(timeout=min(0.5, self.left()))

    def refund(self, seconds: float) -> None:
        """Time spent waiting for the user is not the loop's."""
        self._started += seconds

    def expire(self) -> None:
        self._limit = 0
