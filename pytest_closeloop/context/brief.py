"""Packs a failure and its suspects into a task of a given size."""

from collections.abc import Sequence

from ..core.text import clip, some
from ..records import Brief, Excerpt, Failure
from . import changes
from .evidence import Evidence
from .excerpts import render
from .failures import describe
from .suspects import rank

_LEADING = 4  # These keep their docstrings, and may fill the brief to its limit.
_FILL = 0.7  # Weaker suspects stop at this share of it.
_NAMED = 25
_FOR_ANOTHER_GROUP = 7000  # Characters, at most.
_CLOSEST = 5  # Suspects that are shown for a later failure.
_LISTED_GROUPS = 30


def full_brief(
    failures: Sequence[Failure], suspects: Sequence[Excerpt], evidence: Evidence, size: int
) -> Brief:
    """The first prompt about a group of failures, in at most `size` characters."""
    sections = [f"# The failure\n\n{describe(failures, evidence, min(size // 3, 6000))}"]
    sections += filter(None, [changes.by_the_developer(suspects, evidence, size // 6)])
    room = size - len("\n\n".join(sections)) - min(size // 12, 1200)
    code, shown = pack(suspects, failures, evidence, room)
    if shown:
        sections.append(f"# The code, likeliest first\n\n{code}")
    if unshown := [suspect.target for suspect in suspects if not is_within(suspect, shown)]:
        names = unshown[: min(_NAMED, size // 600)]
        sections.append("# Other suspects, which you can READ\n\n" + "\n".join(names))
    if not shown:
        files = [p for p in evidence.tree.paths if p.endswith(".py") and evidence.editable(p)]
        sections.append(f"# The project's source files\n\n{some(files, 40) or 'None yet.'}")
    return Brief("\n\n".join(sections), shown)


def next_brief(
    failures: Sequence[Failure],
    suspects: Sequence[Excerpt],
    evidence: Evidence,
    shown: Sequence[Excerpt],
    size: int,
) -> Brief:
    """For a conversation that is under way: more failures, with the code not yet `shown`."""
    described = describe(failures, evidence, size // 3)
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
        other = next_brief(left[0], rank(left[0], evidence), evidence, shown, _FOR_ANOTHER_GROUP)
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
    """Whole definitions by rank, skipping those that do not fit."""
    texts: dict[Excerpt, str] = {}
    for place, suspect in enumerate(suspects[:80]):
        if is_within(suspect, tuple(texts)):
            continue
        leading = place < _LEADING
        free = room * (1 if leading else _FILL) - sum(len(text) + 2 for text in texts.values())
        for terse in (False, True) if leading else (True,):
            if len(text := render(suspect, evidence, failures, terse=terse)) <= free:
                if not any(is_within(shown, (suspect,)) for shown in texts) or len(text) < 1000:
                    texts[suspect] = text
                break
    return "\n\n".join(texts.values()), tuple(texts)


def is_within(excerpt: Excerpt, others: Sequence[Excerpt]) -> bool:
    return any(
        other.path == excerpt.path and f"{excerpt.name}.".startswith(f"{other.name}.".lstrip("."))
        for other in others
    )
