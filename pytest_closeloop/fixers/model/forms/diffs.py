"""Unified diffs and `*** Begin Patch` envelopes.

Models often get line numbers and counts wrong, so a hunk is found by its content.
"""

import re
from collections.abc import Iterator, Sequence

from ....records import Deletion, Edit, Move, Replacement
from .defect import CUT_OFF, Defect

BEGIN, _END = "*** Begin Patch", "*** End Patch"
_NOTHING = "/dev/null"
_ENVELOPE = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to): *(.*)")
_RENAME = re.compile(r"rename (from|to) (.*)")
_SAYS_NOTHING = re.compile(
    r"diff -|index \w+\.\.|(new|deleted) file mode|similarity index"
    r"|\\ No newline|\*\*\* End of File"
)
_HUNK = re.compile(r"@@(?: *+-[\d,]++ \+(\d{1,9})[\d,]*+| *+\.\.\.)?(?: *+@@)?(.*)")


def starts_at(lines: Sequence[str], at: int) -> bool:
    line = lines[at]
    return (
        line.strip() == BEGIN
        or line.startswith(("diff --git ", "@@ -"))
        or bool(_ENVELOPE.match(line))
        or _is_file_header(lines, at)
    )


def end_of(lines: Sequence[str], start: int) -> int:
    """The number of the first line after a diff that has no fence around it."""
    is_envelope = lines[start].strip() == BEGIN
    for at in range(start + 1, len(lines)):
        line = lines[at]
        if line.strip() == _END:
            return at + 1
        is_part = line[:1] in ("", " ", "+", "-", "@") or line.startswith("*** ")
        is_bullet = not lines[at - 1] and re.match(r"- \w", line)
        if not is_envelope and (
            is_bullet or not (is_part or _SAYS_NOTHING.match(line) or _RENAME.match(line))
        ):
            return at
    return len(lines)


def read_diff(lines: Sequence[str], path: str, cut_off: bool) -> Iterator[Edit]:
    """`path` is that of a heading, for a diff that names no file."""
    stripped = [line.strip() for line in lines]
    if cut_off and _END not in stripped:
        raise Defect(CUT_OFF)
    if BEGIN in stripped:  # What stands around it is a shell command.
        start = stripped.index(BEGIN)
        lines = [s for s in lines[start : _last(stripped, _END)] if s.strip() not in (BEGIN, _END)]
    body: list[str] = []
    kind, at = "update", 0
    while at < len(lines):
        line, before = lines[at], (body, path, kind)
        at += 1
        moves: list[Edit] = []
        if _is_file_header(lines, at - 1):
            old, new = _paths(line, lines[at])
            at += 1
            kind = "add" if old == _NOTHING else "delete" if new == _NOTHING else "update"
            path = old if kind == "delete" else new
        elif found := _ENVELOPE.match(line) or _RENAME.match(line):
            named = found[2].strip()
            moves += [Move(path, named)] if found[1] in ("Move to", "to") else []
            kind, path = {"Add File": "add", "Delete File": "delete"}.get(found[1], "update"), named
        else:
            body += [] if _SAYS_NOTHING.match(line) else [line]
            continue
        yield from _of_file(*before)
        yield from moves
        body = []
    yield from _of_file(body, path, kind)


def _last(lines: list[str], wanted: str) -> int:
    return max((n for n, line in enumerate(lines) if line == wanted), default=len(lines))


def _is_file_header(lines: Sequence[str], at: int) -> bool:
    return lines[at].startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ ")


def _paths(old_line: str, new_line: str) -> tuple[str, str]:
    """Without git's `a/` and `b/`, a date, or a remark such as "(fixed)"."""
    old, new = (re.split(r"\t| \(", line[4:])[0].strip(' "') for line in (old_line, new_line))
    if old.startswith(("a/", _NOTHING)) and new.startswith(("b/", _NOTHING)):
        return old.removeprefix("a/"), new.removeprefix("b/")
    return old, new


def _of_file(body: list[str], path: str, kind: str) -> Iterator[Edit]:
    if kind == "delete":
        yield Deletion(path)
    elif kind == "add":
        added = [line.removeprefix("+") for line in body if not line.startswith("@@")]
        yield Replacement(path, "", "\n".join(added))
    else:
        starts = [0, *(n for n, line in enumerate(body) if n and line.startswith("@@"))]
        anchors: list[str] = []  # An envelope may name a class, then its method.
        for start, end in zip(starts, [*starts[1:], len(body)], strict=True):
            header = _HUNK.match(body[start]) if body else None
            anchors += [header[2].strip()] if header and header[2].strip() else []
            hunk = body[start + bool(header) : end]
            if any(line.startswith(("+", "-")) for line in hunk):
                yield _of_hunk(hunk, path, tuple(anchors), int(header[1] or 0) if header else 0)
            anchors = [] if hunk else anchors


def _of_hunk(hunk: list[str], path: str, anchors: tuple[str, ...], line: int) -> Replacement:
    filled = [n for n, text in enumerate(hunk) if text.strip()]
    hunk, line = hunk[filled[0] : filled[-1] + 1], line and line + filled[0]
    context = [text for text in hunk if text.strip() and text[0] not in "+-"]
    # With its mark, a line of context has an odd indentation. Models often leave the mark out.
    is_marked = any((len(text) - len(text.lstrip(" "))) % 2 for text in context)

    def side(mark: str) -> str:
        return "\n".join(
            text[1:] if text[:1] == mark or (is_marked and text[:1] == " ") else text
            for text in hunk
            if text[:1] == mark or text[:1] not in ("+", "-")
        )

    if not side("-").strip():
        raise Defect("A hunk of the diff has no lines of the old code, so it has no place.")
    return Replacement(path, side("-"), side("+"), whole_lines=True, below=anchors, line=line)
