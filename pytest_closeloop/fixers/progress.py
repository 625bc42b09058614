"""Tracks whether a model's attempts are getting anywhere, and chooses what to try next."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..records import Failure, Stop, Verdict

_WORSE_IN_A_ROW = 3  # A model is stopped after this many attempts that each break more tests.
# Text that can differ between two runs of the same failure: memory addresses, paths in the scratch
# copy, the seconds of a time-out, and line numbers.
_INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|\S*closeloop-\d+-\S+|for \d+ s|(?<=\.py):\d+")
NextMove = Literal["continue", "fresh", "narrow"]


def failure_signature(failures: Iterable[Failure]) -> str:
    """Return a text that is equal for two runs whose tests fail in the same way."""
    return _INCIDENTAL.sub(
        "", repr(sorted((f.nodeid, f.exception, f.message, f.compared) for f in failures))
    )


def verdict_signature(verdict: Verdict) -> str | None:
    """Return a text that is equal for attempts with the same result; None if no edit was made."""
    if verdict.fault in ("reply form", "edit"):
        return None
    if verdict.failures:
        return failure_signature(verdict.failures)
    return _INCIDENTAL.sub("", verdict.message)


@dataclass(frozen=True)
class Progress:
    """A Progress sums up what one model's attempts on one group of failures have shown so far."""

    seen: frozenset[str] = frozenset()  # The results, look-ups and drafts so far, each as a text.
    stale: int = 0  # How many of the latest attempts in a row showed nothing new.
    breaking: tuple[int, ...] = ()  # How many tests each of the latest, ever worse attempts broke.
    requests: int = 0

    def after(self, observed: Iterable[str | None], broken: int | None = None) -> "Progress":
        """Return the progress after one more request, which showed the texts in `observed`.

        `broken` counts the tests that the attempt broke. It is None unless the tests refused it.
        """
        new = {one for one in observed if one is not None} - self.seen
        breaking = self.breaking
        if broken is not None:
            is_worse = breaking and broken > breaking[-1]
            breaking = (*breaking, broken) if is_worse else (broken,) if broken else ()
        stale = 0 if new else self.stale + 1
        return Progress(self.seen | new, stale, breaking, self.requests + 1)

    def stuck(self, patience: int) -> Stop | None:
        """Return why the model should stop, or None. `patience` is `no_progress_after`."""
        if len(self.breaking) >= _WORSE_IN_A_ROW:
            return "degradation"
        return "no_progress" if self.stale >= patience else None

    def next_move(self, patience: int, turns: int) -> NextMove:
        """Choose whether to continue the conversation, start a fresh one, or ask for less.

        `patience` is `no_progress_after`, and `turns` counts the replies in this conversation.
        """
        if self.stale >= 2 and self.stale == patience - 1:
            return "narrow"  # One more stale attempt would end this model's work on the group.
        return "fresh" if self.stale and turns >= 2 else "continue"
