"""Writes the brief: a group of failures and its suspects, as text of a given size."""

from collections.abc import Sequence

from ..core.text import clip
from ..records import Brief, Excerpt, Failure
from . import changes
from .evidence import Evidence
from .failures import describe, fenced
from .imports import describe_missing_names
from .overview import describe_project
from .packing import is_within, pack
from .suspects import rank

_MOST_NAMED = 30  # The most suspects that are listed by name, without their code.
_OTHER_GROUP_SIZE = 7000  # The most characters for each further group in a brief.
_MOST_LATER_SUSPECTS = 5  # The most suspects that `write_follow_up` shows.
_MOST_LISTED_GROUPS = 30


def write_first_brief(
    failures: Sequence[Failure], suspects: Sequence[Excerpt], evidence: Evidence, size: int
) -> Brief:
    """Write the first prompt about a group of failures, in at most `size` characters.

    The failure, its clues, the uncommitted changes and any missing names each get a capped share.
    The suspects' code gets the rest, less a reserve for the two lists at the end.
    """
    sections = [f"# The failure\n\n{describe(failures, evidence, min(size // 3, 6000))}"]
    sections.append(_describe_clues(failures, evidence, size // 5))
    sections.append(changes.describe_uncommitted(suspects, evidence, size // 6))
    sections.append(describe_missing_names(failures, evidence, size // 3))
    room = size - len("\n\n".join(sections)) - min(size // 8, 2000)
    code, shown = pack(suspects, failures, evidence, room)
    if shown:
        sections.append(f"# The code, likeliest first\n\n{code}")
    targets = {excerpt.target for excerpt in shown}
    unshown = [s for s in suspects if not is_within(s, shown) and s.target not in targets]
    if unshown:
        names = _list_by_file(unshown[: min(_MOST_NAMED, size // 500)])
        sections.append(f"# Other suspects, which you can READ\n\n{names}")
    sections.append(describe_project(failures, shown, evidence, size // (30 if shown else 8)))
    return Brief("\n\n".join(filter(None, sections)), shown)


def _describe_clues(failures: Sequence[Failure], evidence: Evidence, size: int) -> str:
    """Write the section on what was found out. The clues' details share `size` characters."""
    clues = [clue for clue in evidence.clues_about(failures) if clue.text]
    each = size // max(sum(bool(clue.detail) for clue in clues), 1)
    parts = (
        "\n".join(filter(None, [c.text, c.detail and fenced(clip(c.detail, each), ""), c.advice]))
        for c in clues
    )
    return "\n\n".join(["# What was found out", *parts]) if clues else ""


def _list_by_file(suspects: Sequence[Excerpt]) -> str:
    """List the suspects with one line for each file, as in `cart.py::total, label`."""
    names: dict[str, list[str]] = {}
    for suspect in suspects:
        names.setdefault(suspect.path, []).append(suspect.name)
    return "\n".join(
        f"{path}::{', '.join(filter(None, inside))}".removesuffix("::")
        for path, inside in names.items()
    )


def write_follow_up(
    failures: Sequence[Failure],
    suspects: Sequence[Excerpt],
    evidence: Evidence,
    shown: Sequence[Excerpt],
    size: int,
    *,
    is_main: bool = True,
) -> Brief:
    """Describe further failures in a conversation that is under way.

    Code that is already `shown` is not repeated. `is_main` is false for a group that is only
    appended to the brief of another.
    """
    parts = (
        describe(failures, evidence, size // 3),
        _describe_clues(failures, evidence, size // 5),
        describe_missing_names(failures, evidence, size // 3, is_main),
    )
    described = "\n\n".join(filter(None, parts))
    unseen = [s for s in suspects[:_MOST_LATER_SUSPECTS] if not is_within(s, shown)]
    code, more = pack(unseen, failures, evidence, size - len(described))
    return Brief(f"{described}\n\n{code}".strip(), more)


def append_other_groups(
    brief: Brief, others: Sequence[Sequence[Failure]], evidence: Evidence, size: int
) -> Brief:
    """Return the brief with other groups of failures appended, in about `size` characters in all.

    As many groups as fit are described in full. The rest get one line each, or are only counted.
    """
    text, shown, left = brief.text, brief.shown, list(others)
    list_room = min(size // 12, 200 * len(others))
    while left and size - list_room - len(text) > _OTHER_GROUP_SIZE // 10:
        other = write_follow_up(
            left[0], rank(left[0], evidence), evidence, shown, _OTHER_GROUP_SIZE, is_main=False
        )
        section = f"\n\n# Another failure, to fix in the same reply if you can\n\n{other.text}"
        if len(text) + len(section) > size - list_room:
            break
        text, shown, left = text + section, (*shown, *other.shown), left[1:]
    if left:
        most = max(min(_MOST_LISTED_GROUPS, (size - len(text)) // 200), 1)
        lines = [clip(f"{group[0].nodeid}: {group[0].headline}", 190) for group in left[:most]]
        lines += [f"and {len(left) - most} more"] * (len(left) > most)
        text += "\n\n# Further failures, which come later\n\n" + "\n".join(lines)
    return Brief(text, shown)
