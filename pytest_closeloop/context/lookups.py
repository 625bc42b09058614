"""Answers READ and FIND from the tree, which holds nothing private, ignored or outside."""

import posixpath
from collections.abc import Callable, Sequence

from ..core.source import Source
from ..core.text import some
from ..records import Brief, Excerpt
from .evidence import Evidence
from .excerpts import render

_MOST_LOOKUPS = 8
_MOST_HITS = 25
_LARGEST_FILE = 2_000_000
Redact = Callable[[str], str]


def answer(lookups: Sequence[str], evidence: Evidence, size: int, redact: Redact) -> Brief:
    """The answers, in `size` characters, and the code that they show."""
    parts: list[str] = []
    shown: list[Excerpt] = []
    asked = lookups[:_MOST_LOOKUPS]
    for done, lookup in enumerate(asked):
        room = (size - sum(map(len, parts))) // min(len(asked) - done, 2)
        verb, _, subject = lookup.partition(" ")
        if verb == "FIND":
            text = _find(subject, evidence, redact)
        else:
            text, excerpt = _read(subject, evidence, room)
            shown += filter(None, [excerpt])
        text = redact(text)
        if len(text) > room:
            text = text[:room].rpartition("\n")[0] + "\n(cut here; edit it by search and replace)"
        parts.append(text)
    if len(lookups) > len(asked):
        parts.append(f"Only {_MOST_LOOKUPS} look-ups are answered at a time.")
    return Brief("\n\n".join(parts), tuple(shown))


def _read(target: str, evidence: Evidence, room: int) -> tuple[str, Excerpt | None]:
    path, _, name = target.partition("::")
    path = posixpath.normpath(path)
    if path not in evidence.tree:
        inside = [p for p in evidence.tree.paths if path == "." or p.startswith(f"{path}/")]
        similar = inside or [p for p in evidence.tree.paths if p.endswith(f"/{path}")]
        advice = f" These can: {some(similar, 40)}" if similar else ""
        return f"READ {target}: no file of that name can be read.{advice}", None
    source = evidence.tree.source(path)
    if not _is_text(source.data):
        return f"READ {target}: not a text file of a readable size.", None
    if name and not source.named(name):
        alike = {d.name for d in source.definitions if d.short_name == name}
        if len(alike) != 1:
            return f"READ {target}: no such definition. {_outline(source, '')}", None
        name = alike.pop()
    excerpt = Excerpt(path, name, reason="looked up")
    text = render(excerpt, evidence)
    has_parts = any(d.parent == name and not d.nested for d in source.definitions)
    if len(text) > room and has_parts:
        return f"READ {target}: too long to show. {_outline(source, name)}", None
    return text, excerpt


def _outline(source: Source, within: str) -> str:
    names = dict.fromkeys(d.name for d in source.definitions if d.parent == within)
    return f"{source.path} defines: {some(list(names), 150)}"


def _find(text: str, evidence: Evidence, redact: Redact) -> str:
    needle, hits = text.encode(errors="replace"), []
    for path in sorted(evidence.tree.paths, key=lambda path: not evidence.editable(path)):
        data = evidence.tree.read(path) or b""
        if needle in data and _is_text(data):
            # Redacted whole, and first: one line of a key block does not look like a secret.
            lines = redact(evidence.tree.source(path).text).split("\n")
            hits += [f"{path}:{n}: {s.strip()[:160]}" for n, s in enumerate(lines, 1) if text in s]
        if len(hits) > _MOST_HITS:
            hits[_MOST_HITS:] = ["(and more)"]
            break
    return f"FIND {text}\n" + ("\n".join(hits) or "Nothing found.")


def _is_text(data: bytes) -> bool:
    return len(data) <= _LARGEST_FILE and b"\0" not in data[:8000]
