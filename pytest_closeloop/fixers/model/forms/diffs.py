"""Parses unified diffs and `*** Begin Patch` envelopes.

Models often get line numbers and counts wrong, so a hunk is found by its content.
"""

import re
from collections.abc import Iterator, Sequence

from ....records import Deletion, Edit, Move, Replacement
from .defect import CUT_OFF, Defect

BEGIN, _END = "*** Begin Patch", "*** End Patch"
_NO_FILE = "/dev/null"
_ENVELOPE = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to): *(.*)")
_RENAME = re.compile(r"rename (from|to) (.*)")
# Lines that belong to a diff but say nothing about the edit.
_METADATA = re.compile(
    r"diff -|index \w+\.\.|(new|deleted) file mode|similarity index"
    r"|\\ No newline|\*\*\* End of File"
)
# A hunk's header: `@@ -6,2 +6,2 @@ def b():`, `@@ ... @@` or `@@ def b():`. The groups are the new
# line number and the text after the marks.
_HUNK = re.compile(r"@@(?: *+-[\d,]++ \+(\d{1,9})[\d,]*+| *+\.\.\.)?(?: *+@@)?(.*)")


def starts_at(lines: Sequence[str], at: int) -> bool:
    """Return whether a diff or an envelope begins at line `at`."""
    line = lines[at]
    return (
        line.strip() == BEGIN
        or line.startswith(("diff --git ", "@@ -"))
        or bool(_ENVELOPE.match(line))
        or _is_file_header(lines, at)
    )


def end_of(lines: Sequence[str], start: int) -> int:
    """Return the index of the first line after a diff that has no fence around it.

    After a blank line, "- That is all." is taken for a Markdown bullet, not for a removed line.
    """
    is_envelope = lines[start].strip() == BEGIN
    for at in range(start + 1, len(lines)):
        line = lines[at]
        if line.strip() == _END:
            return at + 1
        is_part = line[:1] in ("", " ", "+", "-", "@") or line.startswith("*** ")
        is_bullet = not lines[at - 1] and re.match(r"- \w", line)
        if not is_envelope and (
            is_bullet or not (is_part or _METADATA.match(line) or _RENAME.match(line))
        ):
            return at
    return len(lines)


def read_diff(lines: Sequence[str], path: str, cut_off: bool) -> Iterator[Edit]:
    """Yield the edits of a diff or an envelope, file by file.

    `path` comes from the heading, and is used if the diff names no file. A diff that was `cut_off`
    is refused, unless `*** End Patch` shows that it is complete.
    """
    stripped = [line.strip() for line in lines]
    if cut_off and _END not in stripped:
        raise Defect(CUT_OFF)
    if BEGIN in stripped:  # Drop the shell command that may surround the envelope.
        start = stripped.index(BEGIN)
        lines = [
            s for s in lines[start : _last_index(stripped, _END)] if s.strip() not in (BEGIN, _END)
        ]
    body: list[str] = []
    kind, at = "update", 0
    while at < len(lines):
        line, previous_file = lines[at], (body, path, kind)
        at += 1
        moves: list[Edit] = []
        if _is_file_header(lines, at - 1):
            old, new = _header_paths(line, lines[at])
            at += 1
            kind = "add" if old == _NO_FILE else "delete" if new == _NO_FILE else "update"
            path = old if kind == "delete" else new
        elif found := _ENVELOPE.match(line) or _RENAME.match(line):
            named = found[2].strip()
            moves += [Move(path, named)] if found[1] in ("Move to", "to") else []
            kind, path = {"Add File": "add", "Delete File": "delete"}.get(found[1], "update"), named
        else:
            body += [] if _METADATA.match(line) else [line]
            continue
        yield from _file_edits(*previous_file)
        yield from moves
        body = []
    yield from _file_edits(body, path, kind)


def _last_index(lines: list[str], wanted: str) -> int:
    """Return the index of the last line that equals `wanted`, or else the number of lines."""
    return max((n for n, line in enumerate(lines) if line == wanted), default=len(lines))


def _is_file_header(lines: Sequence[str], at: int) -> bool:
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")


def _header_paths(old_line: str, new_line: str) -> tuple[str, str]:
    """Return the old and new path, without git's `a/` and `b/`, a date or "(fixed)"."""
    old, new = (re.split(r"\t| \(", line[4:])[0].strip(' "') for line in (old_line, new_line))
    if old.startswith(("a/", _NO_FILE)) and new.startswith(("b/", _NO_FILE)):
        return old.removeprefix("a/"), new.removeprefix("b/")
    return old, new


def _file_edits(body: list[str], path: str, kind: str) -> Iterator[Edit]:
    """Yield the edits for one file's part of a diff. `kind` is "add", "delete" or "update"."""
    if kind == "delete":
        yield Deletion(path)
    elif kind == "add":
        added = [line.removeprefix("+") for line in body if not line.startswith("@@")]
        yield Replacement(path, "", "\n".join(added))
    else:
        starts = [0, *(n for n, line in enumerate(body) if n and line.startswith("@@"))]
        # The texts of consecutive `@@` lines: an envelope may name a class, then its method.
        anchors: list[str] = []
        for start, end in zip(starts, [*starts[1:], len(body)], strict=True):
            header = _HUNK.match(body[start]) if body else None
            anchors += [header[2].strip()] if header and header[2].strip() else []
            hunk = body[start + bool(header) : end]
            if any(line.startswith(("+", "-")) for line in hunk):
                yield _hunk_replacement(
                    hunk, path, tuple(anchors), int(header[1] or 0) if header else 0
                )
            anchors = [] if hunk else anchors


def _hunk_replacement(
    hunk: list[str], path: str, anchors: tuple[str, ...], line: int
) -> Replacement:
    """Return a hunk as a replacement. `anchors` and `line` only decide between equal places."""
    filled = [n for n, text in enumerate(hunk) if text.strip()]
    hunk, line = hunk[filled[0] : filled[-1] + 1], line and line + filled[0]
    context = [text for text in hunk if text.strip() and text[0] not in "+-"]
    # A context line should start with one extra space, which makes its indentation odd. Models
    # often leave that space out.
    is_marked = any((len(text) - len(text.lstrip(" "))) % 2 for text in context)

    def side(mark: str) -> str:
        """Return the old text for the mark "-", or the new text for "+"."""
        return "\n".join(
            text[1:] if text[:1] == mark or (is_marked and text[:1] == " ") else text
            for text in hunk
            if text[:1] == mark or text[:1] not in ("+", "-")
        )

    if not side("-").strip():
        raise Defect("A hunk of the diff has no old lines, so there is no place to apply it.")
    return Replacement(path, side("-"), side("+"), whole_lines=True, below=anchors, line=line)
