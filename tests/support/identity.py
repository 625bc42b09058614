"""Replaces definitions with themselves, as a model would send them back."""

from pytest_closeloop.edits.layout import laid_out
from pytest_closeloop.edits.merge import merge
from pytest_closeloop.edits.pieces import split
from pytest_closeloop.edits.placement import owns_its_lines
from pytest_closeloop.source import Source, indent_of, parse


def changed_by_themselves(source, definitions, flush_every=1):
    """The names whose own code changes the file: as it stands, or by way of column 0."""
    for number, definition in enumerate(d for d in definitions if owns_its_lines(source, d)):
        code = source.code(definition)
        [piece] = split(code)
        versions = [piece]
        if definition.kind == "function" and indent_of(code) and not number % flush_every:
            flush = "\n".join(laid_out(piece, "", Source("other.py", b"")))
            versions += split(flush) if parse(flush) else []
        for version in versions:
            if merge(source, definition.parent, version).data != source.data:
                yield definition.name
