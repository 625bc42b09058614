"""Represents changes to files byte for byte, and writes the diff that `git apply` takes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .core.diffing import Span, differences
from .core.repository import from_top, is_outside
from .core.source import Definition, Source, is_overload

CONTEXT = 3  # How many unchanged lines a diff shows on each side of a change.
_File = tuple[str, bytes | None]  # A path, and the content if the file exists.


@dataclass(frozen=True)
class FileChange:
    """A FileChange holds one file's content before and after a patch.

    A move is two changes: the old path is deleted, and the new one is created with `moved_from`.
    """

    path: str  # The path from pytest's root, with forward slashes.
    before: bytes | None  # This is None for a new file.
    after: bytes  # This is empty for a deleted file.
    deleted: bool = False
    moved_from: str = ""  # The former path, if this new file is the result of a move.
    mode: int | None = None  # The permissions of a moved or deleted file.

    @property
    def content(self) -> bytes | None:
        """Return the file's bytes after the change, or None if it is deleted."""
        return None if self.deleted else self.after

    @cached_property
    def old(self) -> Source:
        return Source(self.path, self.before or b"")

    @cached_property
    def new(self) -> Source:
        return Source(self.path, self.after)

    @cached_property
    def spans(self) -> list[Span]:
        """Return the ranges of lines that differ between the old and the new file."""
        return differences(self.old.lines, self.new.lines)

    @cached_property
    def added_lines(self) -> frozenset[int]:
        """Return the numbers of the new file's lines that were added or changed."""
        return frozenset(n + 1 for _, _, start, end in self.spans for n in range(start, end))

    @property
    def first_line(self) -> int:
        """Return the number of the new file's line at which the first difference lies."""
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
        """Return the new file's functions and assignments that are new or differ."""
        near = {line for _, _, start, end in self.spans for line in range(start, end + 2)}
        return [
            new
            for new in self.new.definitions
            if new.kind != "class" and not new.nested
            if not near.isdisjoint(range(new.start, new.end + 1))
            if self.new.code(new) not in map(self.old.code, self.old.named(new.name))
        ]

    def former(self, definition: Definition) -> Definition | None:
        """Return the old file's version of a definition, or None if it is new.

        Definitions that share a name, such as a property's getter and setter, are paired in order.
        An `@overload` stub is paired only with a stub.
        """
        is_stub = is_overload(definition.node)
        old, new = (
            [one for one in source.named(definition.name) if is_overload(one.node) == is_stub]
            for source in (self.old, self.new)
        )
        return old[min(new.index(definition), len(old) - 1)] if old else None


@dataclass(frozen=True)
class Patch:
    """A Patch is a set of changes to files, which are judged and applied together."""

    changes: tuple[FileChange, ...] = ()

    @cached_property
    def moves(self) -> dict[str, FileChange]:
        """Return the deleted half of each move, keyed by the file's new path."""
        targets = {change.moved_from: change.path for change in self.changes}
        return {targets[c.path]: c for c in self.changes if c.deleted and c.path in targets}

    @cached_property
    def targets(self) -> frozenset[str]:
        """Return the new and changed definitions, named as in the call map."""
        return frozenset(f"{c.path}::{d.name}" for c in self.changes for d in c.touched)

    @cached_property
    def deletions(self) -> list[FileChange]:
        """Return the changes that delete a file without moving it."""
        return [c for c in self.changes if c.deleted and c not in self.moves.values()]

    @cached_property
    def edited(self) -> list[FileChange]:
        """Return the changes that create a file or alter its content.

        A moved file is compared with its content at the old path, so a pure move is left out.
        """
        changes = (
            replace(c, before=self.moves[c.path].before) if c.path in self.moves else c
            for c in self.changes
        )
        return [change for change in changes if change.content not in (None, change.before)]

    @cached_property
    def data(self) -> bytes:
        """Return the patch as a unified diff, with paths that start at pytest's root."""
        return self.for_git("")

    @property
    def reaches_outside(self) -> bool:
        """Say whether the patch changes a file outside pytest's root."""
        return any(is_outside(change.path) for change in self.changes)

    def for_git(self, prefix: str) -> bytes:
        """Return the diff for `git apply` in pytest's root, which is `prefix` in its repository.

        A patch that reaches outside the root is written for the repository's top instead.

        A plain diff works in any folder. Only a move and an empty file need git's own headers,
        whose paths start at the repository's top. They come last, because git would read a plain
        diff that followed as part of them.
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
        """Return the diff as text for reading. It may not apply, since CRLF has become LF."""
        return self.data.decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def fingerprint(self) -> str:
        """Return a digest that is equal for patches that differ only in comments and layout."""
        meanings = sorted((c.path, *([] if c.deleted else [c.new.meaning])) for c in self.changes)
        return digest(ascii(meanings).encode())


def _from_top(change: FileChange, prefix: str) -> FileChange:
    """Return the change with paths that start at the repository's top."""
    moved_from = change.moved_from and from_top(change.moved_from, prefix)
    return replace(change, path=from_top(change.path, prefix), moved_from=moved_from)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def byte_lines(data: bytes) -> list[bytes]:
    """Split bytes into lines as git does: only a line feed ends one, and it is kept."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _git_header(old: _File, new: _File, mode: int | None) -> Iterator[bytes]:
    """Yield git's extended header for a move, or for an empty file that is new or deleted."""
    yield b"diff --git %s %s\n" % (_quoted(f"a/{old[0]}"), _quoted(f"b/{new[0]}"))
    if old[0] != new[0]:
        yield b"rename from %s\nrename to %s\n" % (_quoted(old[0]), _quoted(new[0]))
    else:
        permissions = b"755" if (mode or 0) & 0o100 else b"644"
        yield b"%s file mode 100%s\n" % (b"new" if old[1] is None else b"deleted", permissions)


def _unified(before: _File, after: _File) -> Iterator[bytes]:
    """Yield the lines of one file's unified diff."""
    old, new = byte_lines(before[1] or b""), byte_lines(after[1] or b"")
    if old != new:
        yield b"--- %s\n+++ %s\n" % (_label("a", before), _label("b", after))
    for spans in _group_into_hunks(differences(old, new)):
        lead = min(CONTEXT, spans[0][0])
        trail = min(CONTEXT, len(old) - spans[-1][1])
        position, stop = spans[0][0] - lead, spans[-1][1] + trail
        ranges = (
            _format_range(position, stop),
            _format_range(spans[0][2] - lead, spans[-1][3] + trail),
        )
        yield b"@@ -%s +%s @@\n" % ranges
        for a, b, c, d in spans:
            yield from _marked(b" ", old[position:a])
            yield from _marked(b"-", old[a:b])
            yield from _marked(b"+", new[c:d])
            position = b
        yield from _marked(b" ", old[position:stop])


def _group_into_hunks(spans: list[Span]) -> list[list[Span]]:
    """Group the spans whose context lines meet. Each group becomes one hunk."""
    groups: list[list[Span]] = []
    for span in spans:
        if groups and span[0] - groups[-1][-1][1] <= 2 * CONTEXT:
            groups[-1].append(span)
        else:
            groups.append([span])
    return groups


def _format_range(start: int, stop: int) -> bytes:
    """Format a range for a hunk's header. An empty range is named by the line before it."""
    return b"%d,%d" % (start + (stop > start), stop - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    """Yield the lines with their diff mark, and git's note on a missing final newline."""
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _label(side: str, file: _File) -> bytes:
    """Return a file's name for a `---` or `+++` line. As in git, one with a space gets a tab."""
    name = b"/dev/null" if file[1] is None else _quoted(f"{side}/{file[0]}")
    return name + b"\t" if b" " in name and not name.startswith(b'"') else name


def _quoted(path: str) -> bytes:
    """Encode a path, quoted as git expects if it has a quote, backslash or control character."""
    name = path.encode(errors="surrogateescape")
    if re.search(rb'["\\\x00-\x1f]', name):
        return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda c: b"\\%03o" % c[0][0], name)
    return name
