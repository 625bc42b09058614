"""Chooses the suspects whose code is shown: the best ones, and those that are cheap to show."""

from collections.abc import Sequence
from dataclasses import replace

from ..records import Excerpt, Failure
from .evidence import Evidence
from .excerpts import lines_to_show, render
from .values import call_lines

_LEADING = 3  # This many suspects are shown with their calls, whatever their scores.
# How many of the best suspects keep a long docstring, and how many characters it may have.
_WITH_DOCSTRING, _LONGEST_DOCSTRING = 2, 1200
_CLOSE = 10  # Up to this rank, a suspect of any size is shown if it has half the best score.
_CONSIDERED = 80  # No suspect below this rank is shown.
_LEAST_SHARE = 0.25  # Any other suspect needs this share of the best score.
# Such a suspect must also be short: at most `_WORTH * share ** _POWER` characters. That is 4,000
# at the best score, and 250 at half of it.
_WORTH, _POWER = 4000, 4
# A class or file of fewer characters than this replaces any of its parts that are already shown.
_SMALL = 1000


def pack(
    suspects: Sequence[Excerpt], failures: Sequence[Failure], evidence: Evidence, room: int
) -> tuple[str, tuple[Excerpt, ...]]:
    """Return the code of the suspects that fit into `room` characters, and those suspects.

    A definition is shown whole or not at all. Room goes first to the leading suspects, then to
    those that score close to them, then to the rest by their worth per character. The result is in
    the order of rank.
    """
    suspects = [_mark_if_partial(suspect, failures, evidence) for suspect in suspects[:_CONSIDERED]]
    texts: dict[Excerpt, str] = {}

    def take(suspect: Excerpt, options: Sequence[str]) -> None:
        """Show the first of the `options` that fits, unless the suspect is already shown."""
        free = room - sum(len(text) + 2 for text in texts.values())
        text = next((text for text in options if len(text) <= free), "")
        inside = [shown for shown in texts if is_within(shown, (suspect,))]
        if text and not is_within(suspect, tuple(texts)) and (not inside or len(text) < _SMALL):
            texts[suspect] = text
            texts.update({s: _describe_calls(s, failures[0], evidence).strip() for s in inside})

    for place, suspect in enumerate(suspects[:_LEADING]):
        whole, terse = (render(suspect, evidence, failures, terse=t) for t in (False, True))
        calls = _describe_calls(suspect, failures[0], evidence)
        keeps_docstring = place < _WITH_DOCSTRING and len(whole) - len(terse) <= _LONGEST_DOCSTRING
        take(suspect, [(whole if keeps_docstring else terse) + calls, terse + calls, terse])
    for suspect in suspects[_LEADING:_CLOSE]:
        if suspect.score >= suspects[0].score / 2:
            take(suspect, [render(suspect, evidence, failures, terse=True)])
    best = max((suspect.score for suspect in suspects), default=0) or 1
    rest = [s for s in suspects[_LEADING:] if s not in texts and s.score >= _LEAST_SHARE * best]
    codes = {suspect: render(suspect, evidence, failures, terse=True) for suspect in rest}
    worth = {s: _WORTH * (s.score / best) ** _POWER / len(code) for s, code in codes.items()}
    for suspect in sorted(rest, key=lambda suspect: -worth[suspect]):
        take(suspect, [codes[suspect]] if worth[suspect] >= 1 else [])
    shown = tuple(suspect for suspect in suspects if suspect in texts)
    return "\n\n".join(filter(None, map(texts.get, shown))), shown


def _mark_if_partial(suspect: Excerpt, failures: Sequence[Failure], evidence: Evidence) -> Excerpt:
    """Return the suspect with `is_partial` set if it is a file that is shown only in part."""
    source = evidence.tree.source(suspect.path)
    is_whole = suspect.name or lines_to_show(source, failures) == (1, len(source.lines))
    return replace(suspect, is_partial=not is_whole)


def _describe_calls(suspect: Excerpt, failure: Failure, evidence: Evidence) -> str:
    """Return a few of the suspect's calls in the failing test, as lines to go below its code."""
    calls = evidence.values.get(failure.nodeid, {}).get(suspect.target)
    lines = [f"\n  {line}" for line in call_lines(suspect.target, calls, 3)] if calls else []
    return "".join(["\nIn the failing test:", *lines]) if lines else ""


def is_within(excerpt: Excerpt, others: Sequence[Excerpt]) -> bool:
    """Tell whether an excerpt is, or lies inside, one of the others that was shown in full."""
    return any(
        other.path == excerpt.path and f"{excerpt.name}.".startswith(f"{other.name}.".lstrip("."))
        for other in others
        if not other.is_partial
    )
