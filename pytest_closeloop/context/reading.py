"""Answers READ from the project's tree or from installed code.

The tree holds no private or git-ignored files, so those cannot be read.
"""

import posixpath
import re

from ..core.ids import Address
from ..core.source import Definition, Source
from ..core.text import some
from ..records import Brief, Excerpt
from .evidence import Evidence
from .excerpts import definition_text
from .failures import fenced
from .installed import module_of
from .references import Resolved, Resolver

_LARGEST_FILE = 2_000_000  # A file of more bytes is neither read nor searched.
# Matches a path with line numbers, such as `a.py:10`, `a.py lines 10 to 20` or `a.py#L10-L20`.
_RANGE = re.compile(r"(.+?)(?:::?| lines? |#)L?(\d{1,9})(?:\s*(?:-|\u2013|:|to)\s*L?(\d{1,9}))?")
_DEFAULT_LINES = 60  # The lines that are shown after the first, if no last one is given.
_NOT_EDITABLE = " (installed; it cannot be edited)"


def read(target: str, evidence: Evidence, room: int) -> Brief:
    """Return the file, definition or range of lines that a READ asks for.

    What does not fit into `room` characters is cut at a line, and the answer gives the READ that
    continues it. Installed code is not recorded as shown, because it cannot be edited.
    """
    ranged = _RANGE.fullmatch(target)
    path, name = Address.parse(ranged[1] if ranged else target)
    name = name.replace("::", ".")
    place = _find_in_project(posixpath.normpath(path), name, evidence)
    is_installed = place is None
    source, name = place or _find_installed(path, name, evidence) or (None, "")
    if source is None:
        return Brief(f"READ {target}: {_why_unreadable(posixpath.normpath(path), evidence)}", ())
    if not is_text(source.data):
        return Brief(f"READ {target}: the file is binary, or too large to read.", ())
    label = module_of(source.path) if is_installed else source.path
    note = _NOT_EDITABLE if is_installed else ""
    first, last, definitions = 1, len(source.lines), _definitions_named(source, name)
    if ranged:
        first = max(int(ranged[2]), 1)
        last = min(int(ranged[3] or first + _DEFAULT_LINES), last)
    elif definitions:
        name = definitions[0].name
        codes = (definition_text(source, definitions, terse) for terse in (False, True))
        if code := next((code for code in codes if len(code) + 100 <= room), ""):
            shown = () if is_installed else (Excerpt(source.path, name, 0, "looked up"),)
            return Brief(f"{label}::{name}{note}\n{code}", shown)
        first, last = definitions[-1].start, definitions[-1].end
    text, is_whole = _render_lines(source, label + note, first, last, room - 200)
    if name and not definitions:
        text = f"READ {target}: no such definition. {outline(source)}\n\n{text if is_whole else ''}"
    excerpt = Excerpt(source.path, "", 0, "looked up", is_partial=not is_whole)
    return Brief(text.strip(), () if is_installed else (excerpt,))


def _find_in_project(path: str, name: str, evidence: Evidence) -> Resolved | None:
    """Find a project file by its path, by the end of its path, or as a dotted module.

    Return the file and the name to show in it. For an imported or inherited name, that is the file
    that defines it.
    """
    tree, resolver = evidence.tree, evidence.resolver
    paths = [path] if path in tree else [p for p in tree.paths if p.endswith(f"/{path}")]
    if len(paths) == 1:
        source = tree.source(paths[0])
        if not name or _definitions_named(source, name):
            return source, name
        found = resolver.resolve_in(source, name.split("."))  # An imported or inherited name.
    else:
        found = resolver.resolve_dotted(f"{path}.{name}".rstrip("."))
        source = tree.source(evidence.file_of(path))
    return found or ((source, name) if source.path else None)


def _find_installed(module: str, name: str, evidence: Evidence) -> Resolved | None:
    """Find installed code by its module or path, and return the file and the name to show in it."""
    installed = evidence.installed
    module = module.rpartition("-packages/")[2]  # A traceback gives `.../site-packages/a/b.py`.
    module = module_of(module) if module.endswith((".py", ".pyi")) else module
    resolver = Resolver(installed, installed.file_of)
    path = installed.file_of(module)
    if path and not name:
        return installed.source(path), ""
    found = resolver.resolve_dotted(f"{module}.{name}".rstrip("."))
    if not found:
        names = name.split(".") if name else [module.rpartition(".")[2]]
        places = (resolver.resolve_in(f, names) for f in installed.files_defining(module, names[0]))
        found = next(filter(None, places), None)
    return found or ((installed.source(path), name) if path else None)


def _definitions_named(source: Source, name: str) -> list[Definition]:
    """Return the definitions with this qualified name or, if it is unambiguous, this short name."""
    alike = source.with_short_name(name)
    return source.named(name) or (alike if len({d.name for d in alike}) == 1 else [])


def _why_unreadable(path: str, evidence: Evidence) -> str:
    """Say that a path cannot be read, and suggest the files inside it or of the same name."""
    paths = evidence.tree.paths
    inside = [p for p in paths if path == "." or p.startswith(f"{path}/")]
    similar = inside or [p for p in paths if p.endswith(f"/{posixpath.basename(path)}")]
    advice = f" Try one of these: {some(similar, 60)}" if similar else ""
    return f"there is no file of that name, or Python module, that can be read.{advice}"


def _render_lines(source: Source, label: str, first: int, last: int, room: int) -> tuple[str, bool]:
    """Return a range of lines under a heading, and whether they are the whole file.

    If the range is cut to fit `room`, the text ends with the READ for the rest and an outline of
    it.
    """
    total, path = len(source.lines), label.removesuffix(_NOT_EDITABLE)
    if first > last:
        return f"{label} has {total} lines.", total == 0
    lines = source.lines[first - 1 : last]
    if sum(len(line) + 1 for line in lines) > room:
        lines = _as_many_as_fit(lines, room * 7 // 8)
    end = first + len(lines) - 1
    is_cut = len(lines) == 1 and lines[0] != source.lines[first - 1]
    is_whole = len(lines) == total and not is_cut
    heading = label if is_whole else f"{label}, lines {first}-{end} of {total}"
    heading += ", cut short" * is_cut
    text = f"{heading}\n" + fenced("\n".join(lines), "python" if source.is_python else "")
    if end < last:
        rest = _outline_of(source, end + 1, last, room // 320)
        text += f"\nIt goes on: READ {path}:{end + 1}-{last}"
        text += f"\nThose lines define: {rest}" if rest else ""
    return text, is_whole


def _as_many_as_fit(lines: list[str], room: int) -> list[str]:
    """Return the first lines that fit into `room`. If not even one fits, return its start."""
    used = 0
    for number, line in enumerate(lines):
        if (used := used + len(line) + 1) > room:
            return lines[:number] or [line[: max(room, 100)]]
    return lines


def outline(source: Source) -> str:
    """Return a line that lists a file's top-level definitions."""
    names = dict.fromkeys(d.name for d in source.definitions if not d.parent)
    return f"{source.path} defines: {some(list(names), 120) or 'nothing'}"


def _outline_of(source: Source, first: int, last: int, most: int) -> str:
    """List the outermost definitions that begin in these lines, with their line numbers."""
    inside = [d for d in source.definitions if first <= d.start <= last and not d.nested]
    names = {d.name for d in inside}
    return some([f"{d.name} ({d.start})" for d in inside if d.parent not in names], max(most, 3))


def is_text(data: bytes) -> bool:
    """Tell whether a file is small enough to read, and has no null byte near its start."""
    return len(data) <= _LARGEST_FILE and b"\0" not in data[:8000]
