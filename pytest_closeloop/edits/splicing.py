"""Puts edited text, which has plain line feeds, back into a file's own encoding and endings."""

from collections.abc import Sequence

from ..core.diffing import differences
from ..core.source import Source, ending_of


class EditError(Exception):
    """An EditError says why an edit cannot be made. Its message is for the model."""


def text_of(lines: Sequence[str]) -> str:
    """Join lines into a text in which each ends with a line feed."""
    return "".join(f"{line}\n" for line in lines)


def lines_of(text: str) -> list[str]:
    """Split a text at its line feeds only, unlike `str.splitlines`."""
    return text.removesuffix("\n").split("\n") if text else []


def with_text(source: Source, text: str) -> Source:
    """Return a version of the file with this text, for parsing. It has plain line feeds."""
    return Source(source.path, _encode(source, text))


def splice_into_bytes(original: Source, text: str) -> bytes:
    """Return the file's bytes with its text changed to `text`.

    Unchanged lines keep their bytes, and new lines get the ending of the old line at their place. A
    file without a final newline stays so. Raise EditError if the encoding lacks a new character, or
    would not reproduce the old bytes.
    """
    raw, lines = list(original.raw_lines), lines_of(text)
    if _encode(original, "".join(raw)) != original.data:
        raise EditError(f"{original.path} cannot be rewritten safely in {original.encoding}.")
    is_unterminated = bool(raw) and not ending_of(raw[-1])
    if is_unterminated:
        raw[-1] += original.newline
    result: list[str] = []
    position = 0
    for a, b, c, d in differences(original.lines, lines):
        ending = ending_of(raw[min(a, len(raw) - 1)]) if raw else original.newline
        result += [*raw[position:a], *(line + ending for line in lines[c:d])]
        position = b
    result += raw[position:]
    if is_unterminated and result:
        result[-1] = result[-1].rstrip("\r\n")
    return _encode(original, "".join(result))


def _encode(source: Source, text: str) -> bytes:
    try:
        return text.encode(source.encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise EditError(
            f"{source.path} is in {source.encoding}, which lacks {character}. Use an escape code."
        ) from None
