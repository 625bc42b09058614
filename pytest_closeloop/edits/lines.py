"""Splices lines into a file's bytes. Lines that stay keep their own bytes."""

from collections.abc import Sequence

from ..diffing import differences
from ..source import Source, ending_of


class EditError(Exception):
    """An edit that cannot be made. The message is for the model."""


def splice(source: Source, start: int, stop: int, lines: Sequence[str]) -> Source:
    """Replace `source.lines[start:stop]`."""
    raw = list(source.raw_lines)
    if _encode(source, raw) != source.data:
        raise EditError(f"{source.path} cannot be rewritten safely in {source.encoding}.")
    unterminated = bool(raw) and not ending_of(raw[-1])
    if unterminated:
        raw[-1] += source.newline
    for a, b, c, d in reversed(differences(source.lines[start:stop], lines)):
        neighbour = raw[min(start + a, len(raw) - 1)] if raw else source.newline
        raw[start + a : start + b] = [line + ending_of(neighbour) for line in lines[c:d]]
    if unterminated and raw:
        raw[-1] = raw[-1].rstrip("\r\n")
    return Source(source.path, _encode(source, raw))


def _encode(source: Source, raw: list[str]) -> bytes:
    try:
        return "".join(raw).encode(source.encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise EditError(
            f"{source.path} is in {source.encoding}, which lacks {character}. Write an escape."
        ) from None
