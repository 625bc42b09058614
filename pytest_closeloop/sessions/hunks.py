"""Edits that can be made on a file that has since changed elsewhere.

A session keeps these and not whole files, so it holds no more of the source than its patch.
Lines are bytes, written as Latin-1 so that they survive JSON.
"""

from dataclasses import dataclass

from ..core.diffing import differences
from ..patches import CONTEXT, byte_lines, digest


class Conflict(Exception):
    """An edit no longer fits its file. The message names the file."""


@dataclass(frozen=True)
class Hunk:
    at: int
    old: tuple[str, ...]
    new: tuple[str, ...]
    above: tuple[str, ...]
    below: tuple[str, ...]
    least: int  # The lines of context that it took to tell this place from all others.


@dataclass(frozen=True)
class FileEdit:
    path: str
    before: str | None  # A digest; None where the file does not exist.
    after: str | None
    hunks: tuple[Hunk, ...]
    mode: int | None = None  # For a file that is moved here or brought back.
    moved_from: str = ""


def record(
    path: str, before: bytes | None, after: bytes | None, mode: int | None = None
) -> FileEdit:
    old, new = _lines(before), _lines(after)
    hunks = []
    for a, b, c, d in differences(old, new):
        least = 1
        while len(_places(old, old[max(a - least, 0) : b + least])) > 1 and old:
            least *= 2
        size = max(least, CONTEXT)
        hunks.append(
            Hunk(a, old[a:b], new[c:d], old[max(a - size, 0) : a], old[b : b + size], least)
        )
    return FileEdit(path, digest_of(before), digest_of(after), tuple(hunks), mode)


def digest_of(data: bytes | None) -> str | None:
    return None if data is None else digest(data)


def apply(edit: FileEdit, data: bytes | None) -> bytes | None:
    if digest_of(data) == edit.after:
        return data
    is_as_it_was = digest_of(data) == edit.before
    if not is_as_it_was and None in (edit.before, edit.after, data):
        state = "is gone" if data is None else "has changed" if edit.before else "exists now"
        raise Conflict(f"{edit.path} {state}")
    lines = _lines(data)
    starts = [hunk.at if is_as_it_was else _locate(hunk, lines, edit.path) for hunk in edit.hunks]
    result: list[str] = []
    position = 0
    for start, hunk in zip(starts, edit.hunks, strict=True):
        if start < position:
            raise Conflict(f"{edit.path} has been rearranged")
        result += [*lines[position:start], *hunk.new]
        position = start + len(hunk.old)
    return None if edit.after is None else "".join([*result, *lines[position:]]).encode("latin-1")


def _locate(hunk: Hunk, lines: tuple[str, ...], path: str) -> int:
    for size in (max(hunk.least, CONTEXT), hunk.least):
        above = hunk.above[-size:]
        places = _places(lines, (*above, *hunk.old, *hunk.below[:size]))
        if len(places) == 1:
            return places[0] + len(above)
    raise Conflict(f"{path} has changed near line {hunk.at + 1}")


def _places(lines: tuple[str, ...], part: tuple[str, ...]) -> list[int]:
    starts = (n for n, line in enumerate(lines) if part and line == part[0])
    return [n for n in starts if lines[n : n + len(part)] == part]


def _lines(data: bytes | None) -> tuple[str, ...]:
    return tuple(line.decode("latin-1") for line in byte_lines(data or b""))
