"""Sums up a group of failures for a person, as `--closeloop-explain` shows it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ..core.diagnosis import Cause, Lead
from ..core.ids import file_of
from ..core.text import clip
from ..records import Excerpt, Failure
from .evidence import Evidence
from .suspects import rank
from .values import call_lines

_LONGEST_VALUE = 160
_LEAST_SHARE = 0.5  # A suspect needs this share of the best score to be shown as a lead.


def cause_of(failures: Sequence[Failure], evidence: Evidence, most_leads: int) -> Cause:
    """Return a group's error, what is known about it, and up to `most_leads` likely suspects."""
    first, suspects = failures[0], rank(failures, evidence)[:most_leads]
    likely = [suspect for suspect in suspects if suspect.score >= _LEAST_SHARE * suspects[0].score]
    return Cause(
        tuple(failure.nodeid for failure in failures),
        clip(first.headline, 300),
        tuple(_facts_about(first, evidence)),
        tuple(_as_lead(suspect, first, evidence) for suspect in likely),
        tuple(clue for clue in evidence.clues_about(failures) if clue.text),
    )


def _facts_about(failure: Failure, evidence: Evidence) -> Iterator[str]:
    """Yield short lines on where the error was raised, what that line used, and the cause."""
    for frame in failure.frames[-1:]:
        code = f": {frame.code}" if frame.path in evidence.tree else ""
        yield f"at {frame.path}:{frame.line}{code}"
        named = set(re.findall(r"\w+", code))
        values = (f"{name} = {text}" for name, text in frame.values.items() if name in named)
        yield from (f"with {clip(value, _LONGEST_VALUE)}" for value in islice(values, 3))
    if failure.raised_in:
        version = evidence.installed.version_of(file_of(failure.raised_in).split(".")[0])
        yield f"raised in {failure.raised_in}" + (f" ({version})" if version else "")
    if failure.signature:
        yield f"its signature is {failure.signature}"
    causes = [line for line in failure.message.split("\n") if line.startswith("Caused by ")]
    for frame, cause in zip(failure.cause_frames[-1:], causes[-1:], strict=False):
        yield f"{clip(cause, 200)}, at {frame.path}:{frame.line}".replace("Caused", "caused", 1)


def _as_lead(suspect: Excerpt, failure: Failure, evidence: Evidence) -> Lead:
    """Return the suspect with its line number and its calls in the failing test."""
    _, definitions = evidence.find(suspect.target)
    lines = [frame.line for frame in failure.frames if frame.path == suspect.path]
    line = definitions[-1].node.lineno if definitions else (lines or [1])[-1]
    calls = evidence.values.get(failure.nodeid, {}).get(suspect.target)
    shown = tuple(call_lines(suspect.target, calls, 2, _LONGEST_VALUE)) if calls else ()
    return Lead(suspect.target, f"{suspect.path}:{line}", suspect.reason, shown)
