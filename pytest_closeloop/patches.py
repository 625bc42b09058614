"""Changes to files, byte for byte, and the diff that `git apply` takes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .core.diffing import Span, differences
from .core.source import Definition, Source

CONTEXT = 3


@dataclass(frozen=True)
class FileChange:
    path: str  # Relative to the root, with forward slashes.
    before: bytes | None  # None for a new file.
    after: bytes

    @cached_property
    def old(self) -> Source:
        return Source(self.path, self.before or b"")

    @cached_property
    def new(self) -> Source:
        return Source(self.path, self.after)

    @cached_property
    def spans(self) -> list[Span]:
        return differences(self.old.lines, self.new.lines)

    @cached_property
    def added_lines(self) -> frozenset[int]:
        """Numbers of the new file's lines that were added or changed."""
        return frozenset(n + 1 for _, _, start, end in self.spans for n in range(start, end))

    @property
    def first_line(self) -> int:
        return self.spans[0][2] + 1 if self.spans else 1

    @cached_property
    def touched(self) -> list[Definition]:
        """The new file's functions and assignments that are new or differ."""
        near = {line for _, _, start, end in self.spans for line in range(start, end + 2)}
        return [
            new
            for new in self.new.definitions
            if new.kind != "class" and not new.nested
            if not near.isdisjoint(range(new.start, new.end + 1))
            if self.new.code(new) not in map(self.old.code, self.old.named(new.name))
        ]

    def former(self, definition: Definition) -> Definition | None:
        """The old file's version of a definition."""
        old, new = self.old.named(definition.name), self.new.named(definition.name)
        return old[min(new.index(definition), len(old) - 1)] if old else None


@dataclass(frozen=True)
class Patch:
    changes: tuple[FileChange, ...] = ()

    @cached_property
    def data(self) -> bytes:
        """A unified diff. It has no `diff --git` lines: git skips those in a subfolder."""
        return b"".join(line for change in self.changes for line in _unified(change))

    @property
    def diff(self) -> str:
        """The diff for reading."""
        return self.data.decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def fingerprint(self) -> str:
        """Equal for patches that differ only in comments and layout."""
        meanings = sorted((change.path, change.new.meaning) for change in self.changes)
        return digest(ascii(meanings).encode())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def byte_lines(data: bytes) -> list[bytes]:
    """Lines as git counts them."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _unified(change: FileChange) -> Iterator[bytes]:
    old, new = byte_lines(change.before or b""), byte_lines(change.after)
    if change.before is None and not new:
        # Only git's own header can create an empty file, so such a file holds one newline.
        raise ValueError(f"a patch cannot create the empty file {change.path}")
    yield b"--- /dev/null\n" if change.before is None else b"--- " + _label("a", change.path)
    yield b"+++ " + _label("b", change.path)
    for spans in _nearby(differences(old, new)):
        lead = min(CONTEXT, spans[0][0])
        trail = min(CONTEXT, len(old) - spans[-1][1])
        position, stop = spans[0][0] - lead, spans[-1][1] + trail
        ranges = _range(position, stop), _range(spans[0][2] - lead, spans[-1][3] + trail)
        yield b"@@ -%s +%s @@\n" % ranges
        for a, b, c, d in spans:
            yield from _marked(b" ", old[position:a])
            yield from _marked(b"-", old[a:b])
            yield from _marked(b"+", new[c:d])
            position = b
        yield from _marked(b" ", old[position:stop])


def _nearby(spans: list[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    for span in spans:
        if groups and span[0] - groups[-1][-1][1] <= 2 * CONTEXT:
            groups[-1].append(span)
        else:
            groups.append([span])
    return groups


def _range(start: int, stop: int) -> bytes:
    return b"%d,%d" % (start + (stop > start), stop - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _label(side: str, path: str) -> bytes:
    name = f"{side}/{path}".encode(errors="surrogateescape")
    if re.search(rb'["\\\x00-\x1f]', name):
        return b'"%s"\n' % re.sub(rb'["\\\x00-\x1f]', lambda c: b"\\%03o" % c[0][0], name)
    return name + (b"\t\n" if b" " in name else b"\n")
