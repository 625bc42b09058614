"""Parses the text of one of our own diffs into files, hunks and lines.

Saved sessions hold diffs as redacted text, in which a key of many lines has become one word. The
counts in a hunk's header may therefore be wrong, so a hunk ends only where the next header begins.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

# These are the three kinds of file header that `Patch.diff` writes: for a file whose lines change,
# for a moved file, and for an empty file that is new or deleted.
_FILE_HEADER = re.compile(
    r"""^---\ (?P<old>.*)\n \+\+\+\ (?P<new>.*)\n (?=@@\ )
      | ^diff\ --git\ .*\n rename\ from\ (?P<origin>.*)\n rename\ to\ (?P<target>.*)\n
      | ^diff\ --git\ (?:.*\ b/)?(?P<empty>.*)\n (?P<state>new|deleted)\ file\ mode\ .*\n""",
    re.MULTILINE | re.VERBOSE,
)
_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+),(\d+)")


@dataclass(frozen=True)
class DiffLine:
    """A DiffLine is one line of a hunk, which may be its `@@` header."""

    text: str
    number: int | None = None  # The line's number in the new file, if it is in that file.

    @property
    def mark(self) -> str:
        """Return the first character, such as `+` for an added line."""
        return self.text[:1]


@dataclass(frozen=True)
class DiffHunk:
    """A DiffHunk is an `@@` header and the lines under it."""

    start: int  # The number of its first line in the new file.
    length: int  # How many lines of the new file it covers.
    lines: tuple[DiffLine, ...]

    @classmethod
    def parse(cls, text: str) -> "DiffHunk":
        header = _HUNK_HEADER.match(text)
        start, length = map(int, header.groups()) if header else (0, 0)
        lines, number = [], start
        for line in text.removesuffix("\n").split("\n"):
            is_in_new_file = line.startswith((" ", "+"))
            lines.append(DiffLine(line, number if is_in_new_file else None))
            number += is_in_new_file
        return cls(start, length, tuple(lines))

    def touches(self, numbers: Collection[int]) -> bool:
        """Say whether one of these lines of the new file is in the hunk, or directly after it."""
        return any(self.start <= number <= self.start + self.length for number in numbers)


@dataclass(frozen=True)
class FileDiff:
    """A FileDiff is the part of a diff under one file header.

    A file that is both moved and edited has two: one for the move and one for the edits.
    """

    title: str  # Such as "cart.py" or "old.py (deleted)". Text before any header has none.
    path: str  # The file in which the hunks' line numbers count; empty if there is none.
    hunks: tuple[DiffHunk, ...]

    @property
    def lines(self) -> list[DiffLine]:
        return [line for hunk in self.hunks for line in hunk.lines]


def parse_diff(text: str) -> list[FileDiff]:
    """Return the files of a diff. Text that is no valid diff is kept, as lines without a title."""
    files, title, path, position = [], "", "", 0
    for header in [*_FILE_HEADER.finditer(text), None]:
        body = text[position : header.start() if header else None]
        if title or body:
            files.append(FileDiff(title, path, tuple(_parse_hunks(body))))
        if header:
            (title, path), position = _title_and_path(header), header.end()
    return files


def _parse_hunks(text: str) -> Iterator[DiffHunk]:
    return (DiffHunk.parse(part) for part in re.split(r"(?m)^(?=@@ )", text) if part)


def _title_and_path(header: re.Match[str]) -> tuple[str, str]:
    if header["origin"]:
        return f"{header['origin']} -> {header['target']} (moved)", ""
    if header["state"]:
        return f"{header['empty']} (empty, {header['state']})", ""
    # A name with a space ends with a tab, and one with special characters is quoted.
    old, new = (header[side].strip('"\t') for side in ("old", "new"))
    if new == "/dev/null":
        return f"{old.removeprefix('a/')} (deleted)", ""
    path = new.removeprefix("b/")
    return path, path
