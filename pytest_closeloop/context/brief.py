"""Packs a failure and its suspects into a task of a given size."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.text import clip
from ..records import Brief, Excerpt, Failure
from . import changes
from .evidence import Evidence
from .excerpts import lines_to_show, render
from .failures import describe
from .imports import about_missing_names
from .overview import overview
from .suspects import rank
from .values import call_lines

_LEADING = 4  # These are shown whatever their scores, and may fill the brief to its limit.
_FILL = 0.7  # Weaker suspects stop at this share of it,
_FLOOR = 0.4  # or at this share of the best score.
_WITH_PROSE, _WITH_VALUES = 2, 4  # So many keep a long docstring, and get their calls.
_SMALL = 1000  # Characters. A class or file this small is shown though a part of it ranks higher.
_NAMED = 30
_FOR_ANOTHER_GROUP = 7000  # Characters, at most.
_CLOSEST = 5  # Suspects that are shown for a later failure.
_LISTED_GROUPS = 30


def full_brief(
    failures: Sequence[Failure], suspects: Sequence[Excerpt], evidence: Evidence, size: int
) -> Brief:
    """The first prompt about a group of failures, in at most `size` characters."""
    sections = [f"# The failure\n\n{describe(failures, evidence, min(size // 3, 6000))}"]
    sections.append(changes.by_the_developer(suspects, evidence, size // 6))
    sections.append(about_missing_names(failures, evidence, size // 3))
    room = size - len("\n\n".join(sections)) - min(size // 8, 2000)
    code, shown = pack(suspects, failures, evidence, room)
    if shown:
        sections.append(f"# The code, likeliest first\n\n{code}")
    unshown = [s for s in suspects if not is_within(s, shown) and not _is_among(s, shown)]
    if unshown:
        names = _by_file(unshown[: min(_NAMED, size // 500)])
        sections.append(f"# Other suspects, which you can READ\n\n{names}")
    sections.append(overview(failures, shown, evidence, size // (30 if shown else 8)))
    return Brief("\n\n".join(filter(None, sections)), shown)


def _by_file(suspects: Sequence[Excerpt]) -> str:
    names: dict[str, list[str]] = {}
    for suspect in suspects:
        names.setdefault(suspect.path, []).append(suspect.name)
    return "\n".join(
        f"{path}::{', '.join(filter(None, inside))}".removesuffix("::")
        for path, inside in names.items()
    )


def _is_among(excerpt: Excerpt, others: Sequence[Excerpt]) -> bool:
    return any(other.target == excerpt.target for other in others)


def next_brief(
    failures: Sequence[Failure],
    suspects: Sequence[Excerpt],
    evidence: Evidence,
    shown: Sequence[Excerpt],
    size: int,
    *,
    lead: bool = True,
) -> Brief:
    """For a conversation that is under way: more failures, with the code not yet `shown`."""
    parts = (
        describe(failures, evidence, size // 3),
        about_missing_names(failures, evidence, size // 3, lead),
    )
    described = "\n\n".join(filter(None, parts))
    unseen = [s for s in suspects[:_CLOSEST] if not is_within(s, shown)]
    code, more = pack(unseen, failures, evidence, size - len(described))
    return Brief(f"{described}\n\n{code}".strip(), more)


def with_other_groups(
    brief: Brief, others: Sequence[Sequence[Failure]], evidence: Evidence, size: int
) -> Brief:
    """Adds as many groups in full as fit into `size` characters in all, and lists the rest."""
    text, shown, left = brief.text, brief.shown, list(others)
    for_the_list = min(size // 12, 200 * len(others))
    while left and size - for_the_list - len(text) > _FOR_ANOTHER_GROUP // 10:
        other = next_brief(
            left[0], rank(left[0], evidence), evidence, shown, _FOR_ANOTHER_GROUP, lead=False
        )
        section = f"\n\n# Another failure, to fix in the same reply if you can\n\n{other.text}"
        if len(text) + len(section) > size - for_the_list:
            break
        text, shown, left = text + section, (*shown, *other.shown), left[1:]
    if left:
        most = max(min(_LISTED_GROUPS, (size - len(text)) // 200), 1)
        lines = [clip(f"{group[0].nodeid}: {group[0].headline}", 190) for group in left[:most]]
        lines += [f"and {len(left) - most} more"] * (len(left) > most)
        text += "\n\n# Further failures, which come later\n\n" + "\n".join(lines)
    return Brief(text, shown)


def pack(
    suspects: Sequence[Excerpt], failures: Sequence[Failure], evidence: Evidence, room: int
) -> tuple[str, tuple[Excerpt, ...]]:
    """Whole definitions by rank, until the scores fall away. Those that do not fit are skipped."""
    texts: dict[Excerpt, str] = {}
    best = max((suspect.score for suspect in suspects), default=0)
    for place, suspect in enumerate(suspects[:80]):
        leading = place < _LEADING
        if is_within(suspect, tuple(texts)) or (not leading and suspect.score < _FLOOR * best):
            continue
        free = room * (1 if leading else _FILL) - sum(len(text) + 2 for text in texts.values())
        values = _values(suspect, failures[0], evidence) if place < _WITH_VALUES else ""
        forms = [(False, values)] * (place < _WITH_PROSE) + [(True, values), (True, "")]
        options = (render(suspect, evidence, failures, terse=t) + extra for t, extra in forms)
        if text := next((text for text in options if len(text) <= free), ""):
            suspect = _as_shown(suspect, failures, evidence)
            inside = [shown for shown in texts if is_within(shown, (suspect,))]
            if not inside or len(text) < _SMALL:
                texts[suspect] = text
                texts |= {shown: _values(shown, failures[0], evidence).strip() for shown in inside}
    return "\n\n".join(filter(None, texts.values())), tuple(texts)


def _as_shown(suspect: Excerpt, failures: Sequence[Failure], evidence: Evidence) -> Excerpt:
    source = evidence.tree.source(suspect.path)
    is_whole = suspect.name or lines_to_show(source, failures) == (1, len(source.lines))
    return replace(suspect, is_partial=not is_whole)


def _values(suspect: Excerpt, failure: Failure, evidence: Evidence) -> str:
    calls = evidence.values.get(failure.nodeid, {}).get(suspect.target)
    lines = [f"\n  {line}" for line in call_lines(suspect.target, calls, 3)] if calls else []
    return "".join(["\nIn the failing test:", *lines]) if lines else ""


def is_within(excerpt: Excerpt, others: Sequence[Excerpt]) -> bool:
    return any(
        other.path == excerpt.path and f"{excerpt.name}.".startswith(f"{other.name}.".lstrip("."))
        for other in others
        if not other.is_partial
    )
