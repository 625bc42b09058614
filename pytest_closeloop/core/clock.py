"""Enforces the session's limit on wall time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import TypeVar

from ..records import Halt

T = TypeVar("T")


class Clock:
    """A Clock counts towards a limit in seconds, of which `spent` were used before it began."""

    def __init__(self, limit: float, spent: float = 0) -> None:
        self._limit = limit
        self._started = monotonic() - spent
        self._reserved = 0.0

    @property
    def elapsed(self) -> float:
        return monotonic() - self._started

    def check_deadline(self) -> None:
        """Raise Halt if the time is up."""
        if self.elapsed >= self._limit - self._reserved:
            raise Halt("time", f"The limit of {self._limit:g} s ran out. Raise max_seconds.")

    def remaining(self) -> float:
        """Return the seconds that may still be waited. Raise Halt if there are none."""
        self.check_deadline()
        return max(0, self._limit - self._reserved - self.elapsed)

    def wait_for(self, work: Callable[[], T]) -> T:
        """Call `work` in a thread and return its result. At the deadline, abandon it with Halt."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not future.done():  # On Windows, a long wait would not hear Ctrl-C.
            wait([future], timeout=min(0.5, self.remaining()))
        return future.result()

    def reserve(self, seconds: float) -> None:
        """Bring the deadline forward by `seconds`, in place of any earlier reservation.

        If less time than that is left, nothing is reserved.
        """
        self._reserved = seconds if self.elapsed + seconds < self._limit else 0

    def refund(self, seconds: float) -> None:
        """Give back time that was spent waiting for the user."""
        self._started += seconds

    def expire(self) -> None:
        """End the time now, so that the next check raises Halt in any thread."""
        self._limit = 0
