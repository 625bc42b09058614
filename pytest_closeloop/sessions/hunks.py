"""Records a file's changes as hunks, which can be applied after it has changed elsewhere.

A session keeps these and not whole files, so it holds no more of the source than its patch. Lines
are bytes, decoded as Latin-1 so that any encoding survives JSON.
"""

from dataclasses import dataclass

from ..core.diffing import differences
from ..patches import CONTEXT, byte_lines, digest


class Conflict(Exception):
    """An edit no longer fits its file. The message names the file."""


@dataclass(frozen=True)
class Hunk:
    """A Hunk replaces the lines `old` by `new`. `above` and `below` are the lines around them."""

    at: int  # The index of the first old line in the file as it was recorded.
    old: tuple[str, ...]
    new: tuple[str, ...]
    above: tuple[str, ...]
    below: tuple[str, ...]
    least: int  # How many lines of context, on each side, make this place unique in the file.


@dataclass(frozen=True)
class FileEdit:
    """A FileEdit holds the hunks that turn one version of a file into another."""

    path: str
    before: str | None  # The digest of the old content; None if the file did not exist.
    after: str | None  # The digest of the new content; None if the edit removes the file.
    hunks: tuple[Hunk, ...]
    mode: int | None = None  # The permissions for a file that is moved here or restored.
    moved_from: str = ""


def record(
    path: str, before: bytes | None, after: bytes | None, mode: int | None = None
) -> FileEdit:
    """Return the edit that turns `before` into `after`. None stands for a missing file."""
    old, new = _split_lines(before), _split_lines(after)
    hunks = []
    for a, b, c, d in differences(old, new):
        least = 1
        while len(_occurrences(old, old[max(a - least, 0) : b + least])) > 1 and old:
            least *= 2
        size = max(least, CONTEXT)
        hunks.append(
            Hunk(a, old[a:b], new[c:d], old[max(a - size, 0) : a], old[b : b + size], least)
        )
    return FileEdit(path, digest_of(before), digest_of(after), tuple(hunks), mode)


def digest_of(data: bytes | None) -> str | None:
    return None if data is None else digest(data)


def apply(edit: FileEdit, data: bytes | None) -> bytes | None:
    """Return a file's content with the edit made, or raise Conflict if it no longer fits.

    None stands for a missing file. Content that already is the edit's result is returned as it is.
    An edit that creates or removes a file applies only to the exact state that it was recorded on.
    """
    if digest_of(data) == edit.after:
        return data
    is_unchanged = digest_of(data) == edit.before
    if not is_unchanged and None in (edit.before, edit.after, data):
        state = "is gone" if data is None else "has changed" if edit.before else "already exists"
        raise Conflict(f"{edit.path} {state}")
    lines = _split_lines(data)
    starts = [hunk.at if is_unchanged else _locate(hunk, lines, edit.path) for hunk in edit.hunks]
    result: list[str] = []
    position = 0
    for start, hunk in zip(starts, edit.hunks, strict=True):
        if start < position:
            raise Conflict(f"{edit.path} has been rearranged")
        result += [*lines[position:start], *hunk.new]
        position = start + len(hunk.old)
    return None if edit.after is None else "".join([*result, *lines[position:]]).encode("latin-1")


def _locate(hunk: Hunk, lines: tuple[str, ...], path: str) -> int:
    """Return the index at which a hunk's old lines now start, or raise Conflict.

    The full context is tried first. If an edit nearby has changed it, the least context that was
    unique is enough. Either must match in exactly one place. An insertion at either end of a file
    still matches once it is made, so it is looked for too.
    """
    for size in (max(hunk.least, CONTEXT), hunk.least):
        above, below = hunk.above[-size:], hunk.below[:size]
        if not hunk.old and not (above and below) and _occurrences(lines, above + hunk.new + below):
            break
        places = _occurrences(lines, above + hunk.old + below)
        if len(places) == 1:
            return places[0] + len(above)
    raise Conflict(f"{path} has changed near line {hunk.at + 1}")


def _occurrences(lines: tuple[str, ...], part: tuple[str, ...]) -> list[int]:
    """Return each index at which `part` occurs in `lines`."""
    starts = (n for n, line in enumerate(lines) if part and line == part[0])
    return [n for n in starts if lines[n : n + len(part)] == part]


def _split_lines(data: bytes | None) -> tuple[str, ...]:
    return tuple(line.decode("latin-1") for line in byte_lines(data or b""))
