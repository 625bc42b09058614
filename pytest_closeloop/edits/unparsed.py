"""Whole definitions for a file that does not parse, found by their indentation."""

import re
from difflib import SequenceMatcher

from ..source import Source, indent_of
from .elision import refuse_elision
from .layout import laid_out
from .lines import EditError, splice
from .pieces import Piece


def merge_by_text(source: Source, pieces: list[Piece], code: str) -> Source:
    lines = code.strip("\n").split("\n")
    refuse_elision(lines, source.lines, source.path)
    if _is_whole_file(lines, source):
        return splice(source, 0, len(source.lines), lines)
    parts = [
        part
        for piece in pieces
        if not piece.looks_like_a_test
        for part in piece.members or [piece]
        if part.name
    ]
    for part in parts:
        start, stop = _extent(source, part.name)
        new = laid_out(part, indent_of(source.lines[start]), source)
        while (
            new[0].lstrip().startswith("@")
            and start
            and source.lines[start - 1].lstrip()[:1] == "@"
        ):
            start -= 1
        source = splice(source, start, stop, new)
    return source


def _is_whole_file(lines: list[str], source: Source) -> bool:
    """The reply has all of the file's lines, apart from a few that it changes."""
    matcher = SequenceMatcher(None, source.lines, lines, autojunk=False)
    spans = [span for tag, *span in matcher.get_opcodes() if tag != "equal"]
    lost = sum(
        max(sum(bool(s.strip()) for s in source.lines[a:b]) - (d - c), 0) for a, b, c, d in spans
    )
    return lost == 0 and matcher.ratio() > 0.5


def _extent(source: Source, name: str) -> tuple[int, int]:
    opening = re.compile(rf"\s*(async\s+)?(def|class)\s+{name}\b|{name}\s*[:=]")
    starts = [n for n, line in enumerate(source.lines) if opening.match(line)]
    if len(starts) != 1:
        raise EditError(f"{source.path} does not parse. Use search and replace on the faulty line.")
    depth, stop = len(indent_of(source.lines[starts[0]])), starts[0] + 1
    for number, line in enumerate(source.lines[stop:], stop):
        if len(indent_of(line)) > depth or line.lstrip()[:1] in (")", "]", "}"):
            stop = number + 1 if line.strip() else stop
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return starts[0], stop
