"""Tells the person who takes over where the fault probably is, and what was tried."""

from collections.abc import Iterator

from ..core.text import clip, some
from ..fixers.protocol import Attempt
from ..patches import Patch
from .groups import Group

_LISTED_ATTEMPTS = 4


def write_handover(group: Group) -> Iterator[str]:
    yield f"{some(group.tests, 2)}: {clip(group.failures[0].headline, 200)}"
    if group.suspects:
        yield f"  probably in {some([suspect.target for suspect in group.suspects[:3]])}"
    tried = dict.fromkeys(_in_one_line(a) for a in group.history if a.is_miss)
    yield from (f"  tried {line}" for line in list(tried)[-_LISTED_ATTEMPTS:])
    if group.stop == "gave_up":
        yield f"  {group.message}"


def _in_one_line(attempt: Attempt) -> str:
    verdict = attempt.verdict
    edit = _gist(attempt.patch) if attempt.patch else "a reply with no usable edit"
    if not verdict.failures:
        return f"{edit}: {clip(' '.join(verdict.message.split()), 160)}"
    first = verdict.failures[0]
    broke = f"broke {first.nodeid}: " if verdict.broken else ""
    return f"{edit}: {broke}{clip(first.headline, 120)}"


def _gist(patch: Patch) -> str:
    """Return the first new line of code in a patch, which is usually enough to recognise it."""
    added = [c.new.lines[n - 1].strip() for c in patch.edited for n in sorted(c.added_lines)]
    code = next((line for line in added if line and not line.startswith(("#", "def "))), "")
    return f"`{clip(code, 70)}`" if code else "a move" if patch.moves else "a deletion"
