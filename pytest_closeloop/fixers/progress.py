"""Whether attempts are getting anywhere, and what to try next. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ..records import Failure, Stop, Verdict

_WORSE_IN_A_ROW = 3
_INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|\S*closeloop-\d+-\S+|for \d+ s|(?<=\.py):\d+")
Move = Literal["continue", "fresh", "narrow"]


def outcome_of(failures: Iterable[Failure]) -> str:
    return _INCIDENTAL.sub(
        "", repr(sorted((f.nodeid, f.exception, f.message, f.compared) for f in failures))
    )


def observation(verdict: Verdict) -> str | None:
    """What an attempt showed; None if it made no edit, and so showed nothing."""
    if verdict.fault in ("reply form", "edit"):
        return None
    return (
        outcome_of(verdict.failures) if verdict.failures else _INCIDENTAL.sub("", verdict.message)
    )


@dataclass(frozen=True)
class Progress:
    """What one model's attempts on one group of failures have shown so far."""

    seen: frozenset[str] = frozenset()
    stale: int = 0  # Attempts in a row that showed nothing new.
    breaking: tuple[int, ...] = ()  # The tests broken by each of a run of ever worse attempts.
    requests: int = 0

    def after(self, observed: Iterable[str | None], broken: int | None = None) -> "Progress":
        """With one more attempt. `broken` counts the tests that it broke; None if it ran none."""
        new = {one for one in observed if one is not None} - self.seen
        breaking = self.breaking
        if broken is not None:
            is_worse = breaking and broken > breaking[-1]
            breaking = (*breaking, broken) if is_worse else (broken,) if broken else ()
        stale = 0 if new else self.stale + 1
        return replace(
            self, seen=self.seen | new, stale=stale, breaking=breaking, requests=self.requests + 1
        )

    def stuck(self, patience: int) -> Stop | None:
        if len(self.breaking) >= _WORSE_IN_A_ROW:
            return "degradation"
        return "no_progress" if self.stale >= patience else None

    def next_move(self, patience: int, turns: int) -> Move:
        """Whether to go on with the conversation, start afresh, or ask for less.

        `turns` counts the replies in the current conversation.
        """
        if self.stale >= 2 and self.stale == patience - 1:
            return "narrow"  # The last chance.
        return "fresh" if self.stale and turns >= 2 else "continue"
