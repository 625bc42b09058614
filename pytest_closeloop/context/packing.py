"""Chooses the suspects whose code is shown: the best ones, and those that are cheap to show."""

from collections.abc import Sequence
from dataclasses import replace

from ..records import Excerpt, Failure
from .evidence import Evidence
from .excerpts import lines_to_show, render
from .values import call_lines

_LEADING = 3  # These are shown with their calls, whatever their scores.
_WITH_DOCSTRING, _LONGEST_DOCSTRING = 2, 1200
_CLOSE = 8  # Up to this rank, half the best score is enough, whatever the size.
_CONSIDERED = 80
_LEAST_SHARE = 0.25  # Of the best score.
# Any other is worth so many characters at the best score, and far fewer as its score falls.
_WORTH, _POWER = 3000, 4
_SMALL = 1000  # Characters. A class or file this small is shown though a part of it ranks higher.


def pack(
    suspects: Sequence[Excerpt], failures: Sequence[Failure], evidence: Evidence, room: int
) -> tuple[str, tuple[Excerpt, ...]]:
    """Whole definitions, in the order of their rank, in at most `room` characters."""
    suspects = [_mark_if_partial(suspect, failures, evidence) for suspect in suspects[:_CONSIDERED]]
    texts: dict[Excerpt, str] = {}

    def take(suspect: Excerpt, options: Sequence[str]) -> None:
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
    rest = [suspect for suspect in suspects[_CLOSE:] if suspect.score >= _LEAST_SHARE * best]
    codes = {suspect: render(suspect, evidence, failures, terse=True) for suspect in rest}
    worth = {s: _WORTH * (s.score / best) ** _POWER / len(code) for s, code in codes.items()}
    for suspect in sorted(rest, key=lambda suspect: -worth[suspect]):
        take(suspect, [codes[suspect]] if worth[suspect] >= 1 else [])
    shown = tuple(suspect for suspect in suspects if suspect in texts)
    return "\n\n".join(filter(None, map(texts.get, shown))), shown


def _mark_if_partial(suspect: Excerpt, failures: Sequence[Failure], evidence: Evidence) -> Excerpt:
    source = evidence.tree.source(suspect.path)
    is_whole = suspect.name or lines_to_show(source, failures) == (1, len(source.lines))
    return replace(suspect, is_partial=not is_whole)


def _describe_calls(suspect: Excerpt, failure: Failure, evidence: Evidence) -> str:
    calls = evidence.values.get(failure.nodeid, {}).get(suspect.target)
    lines = [f"\n  {line}" for line in call_lines(suspect.target, calls, 3)] if calls else []
    return "".join(["\nIn the failing test:", *lines]) if lines else ""


def is_within(excerpt: Excerpt, others: Sequence[Excerpt]) -> bool:
    return any(
        other.path == excerpt.path and f"{excerpt.name}.".startswith(f"{other.name}.".lstrip("."))
        for other in others
        if not other.is_partial
    )
