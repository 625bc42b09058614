"""Changes to files, byte for byte, and the diff that `git apply` takes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .core.diffing import Span, differences
from .core.repository import from_top, is_outside
from .core.source import Definition, Source, is_overload

CONTEXT = 3
_File = tuple[str, bytes | None]  # A path, and the content if the file exists.


@dataclass(frozen=True)
class FileChange:
    path: str  # Relative to the root, with forward slashes.
    before: bytes | None  # None for a new file.
    after: bytes  # Empty for a deleted one.
    deleted: bool = False
    moved_from: str = ""  # A move is a new file with this set, and a deleted one.
    mode: int | None = None  # The permissions of a moved or deleted file.

    @property
    def content(self) -> bytes | None:
        """The file with the change; None if it is gone."""
        return None if self.deleted else self.after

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

    def lines_now(self, old_line: int) -> tuple[int, int]:
        """Return the first and the last line of the new file that stand for a line of the old."""
        shift = 0
        for start, end, new_start, new_end in self.spans:
            if start < old_line <= end:
                return new_start + 1, new_end
            shift = new_end - end if end < old_line else shift
        return old_line + shift, old_line + shift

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
        """The old file's version of a definition. An `@overload` stub pairs only with a stub."""
        is_stub = is_overload(definition.node)
        old, new = (
            [one for one in source.named(definition.name) if is_overload(one.node) == is_stub]
            for source in (self.old, self.new)
        )
        return old[min(new.index(definition), len(old) - 1)] if old else None


@dataclass(frozen=True)
class Patch:
    changes: tuple[FileChange, ...] = ()

    @cached_property
    def moves(self) -> dict[str, FileChange]:
        """The files that only get another path: the deleted half of each, by its new path."""
        targets = {change.moved_from: change.path for change in self.changes}
        return {targets[c.path]: c for c in self.changes if c.deleted and c.path in targets}

    @cached_property
    def targets(self) -> frozenset[str]:
        """Return the new and changed definitions, named as in the call map."""
        return frozenset(f"{c.path}::{d.name}" for c in self.changes for d in c.touched)

    @cached_property
    def deletions(self) -> list[FileChange]:
        """The files that are gone, and not moved."""
        return [c for c in self.changes if c.deleted and c not in self.moves.values()]

    @cached_property
    def edited(self) -> list[FileChange]:
        """The changes to the files that remain. A moved one is compared with its former self."""
        changes = (
            replace(c, before=self.moves[c.path].before) if c.path in self.moves else c
            for c in self.changes
        )
        return [change for change in changes if change.content not in (None, change.before)]

    @cached_property
    def data(self) -> bytes:
        """A unified diff."""
        return self.for_git("")

    @property
    def reaches_outside(self) -> bool:
        return any(is_outside(change.path) for change in self.changes)

    def for_git(self, prefix: str) -> bytes:
        """The diff for `git apply` in the project's root, which is `prefix` in its repository.

        One that reaches outside the root is for the repository's top instead.

        A plain diff works in any folder. Only a move and an empty file need git's own headers,
        whose paths start at the repository's top. They come last: git would read a plain diff
        that followed as part of them.
        """
        if prefix and self.reaches_outside:
            return Patch(tuple(_from_top(change, prefix) for change in self.changes)).data
        plain, with_header = list[bytes](), list[bytes]()
        for change in (c for c in self.changes if c not in self.moves.values()):
            origin = self.moves.get(change.path, change)
            old, new = (origin.path, origin.before), (change.path, change.content)
            if origin is change and (change.before or change.after):
                plain += _unified(old, new)
            else:
                old, new = ((prefix + path, data) for path, data in (old, new))
                with_header += [*_git_header(old, new, change.mode), *_unified(old, new)]
        return b"".join([*plain, *with_header])

    @property
    def diff(self) -> str:
        """The diff for reading."""
        return self.data.decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def fingerprint(self) -> str:
        """Equal for patches that differ only in comments and layout."""
        meanings = sorted((c.path, *([] if c.deleted else [c.new.meaning])) for c in self.changes)
        return digest(ascii(meanings).encode())


def _from_top(change: FileChange, prefix: str) -> FileChange:
    moved_from = change.moved_from and from_top(change.moved_from, prefix)
    return replace(change, path=from_top(change.path, prefix), moved_from=moved_from)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def byte_lines(data: bytes) -> list[bytes]:
    """Lines as git counts them."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _git_header(old: _File, new: _File, mode: int | None) -> Iterator[bytes]:
    yield b"diff --git %s %s\n" % (_quoted(f"a/{old[0]}"), _quoted(f"b/{new[0]}"))
    if old[0] != new[0]:
        yield b"rename from %s\nrename to %s\n" % (_quoted(old[0]), _quoted(new[0]))
    else:
        permissions = b"755" if (mode or 0) & 0o100 else b"644"
        yield b"%s file mode 100%s\n" % (b"new" if old[1] is None else b"deleted", permissions)


def _unified(before: _File, after: _File) -> Iterator[bytes]:
    old, new = byte_lines(before[1] or b""), byte_lines(after[1] or b"")
    if old != new:
        yield b"--- %s\n+++ %s\n" % (_label("a", before), _label("b", after))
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


def _label(side: str, file: _File) -> bytes:
    name = b"/dev/null" if file[1] is None else _quoted(f"{side}/{file[0]}")
    return name + b"\t" if b" " in name and not name.startswith(b'"') else name


def _quoted(path: str) -> bytes:
    name = path.encode(errors="surrogateescape")
    if re.search(rb'["\\\x00-\x1f]', name):
        return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda c: b"\\%03o" % c[0][0], name)
    return name
