"""The session's wall time."""

from time import monotonic

from .records import Halt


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

    def refund(self, seconds: float) -> None:
        """Time spent waiting for the user is not the loop's."""
        self._started += seconds

    def expire(self) -> None:
        self._limit = 0
