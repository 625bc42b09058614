"""Packs a failure and its suspects into a task of a given size."""

from collections.abc import Sequence

from ..core.text import clip, some
from ..patches import Patch
from ..records import Brief, Excerpt, Failure
from .evidence import Evidence
from .excerpts import render
from .failures import describe, fenced

_LEADING = 4  # These keep their docstrings, and may fill the brief to its limit.
_FILL = 0.7  # Weaker suspects stop at this share of it.
_NAMED = 25


def full_brief(
    failures: Sequence[Failure], suspects: Sequence[Excerpt], evidence: Evidence, size: int
) -> Brief:
    """The first prompt about a group of failures, in at most `size` characters."""
    sections = [f"# The failure\n\n{describe(failures, evidence, min(size // 3, 6000))}"]
    if recent := _uncommitted(suspects, evidence):
        diff = fenced(clip(recent, size // 6).rstrip(), "diff")
        sections.append(f"# Uncommitted changes to this code, the likeliest cause\n\n{diff}")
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


def _uncommitted(suspects: Sequence[Excerpt], evidence: Evidence) -> str:
    paths = dict.fromkeys(
        suspect.path
        for suspect in suspects
        if suspect.target in evidence.recently_changed or not suspect.name
    )
    changes = [evidence.uncommitted[path] for path in paths if path in evidence.uncommitted]
    return Patch(tuple(change for change in changes if change.before is not None)).diff
