"""Applies a search and replace, or a hunk of a diff. The old text must identify one place."""

from collections.abc import Callable, Sequence

from ..core.source import indent_of, parse
from ..records import Replacement
from .layout import shifted
from .marks import with_marks_restored
from .splicing import EditError, lines_of, text_of


def replace_text(path: str, text: str, old: str, new: str) -> str:
    """Return the text with its one occurrence of `old` replaced by `new`.

    If there is no exact match, whole lines are matched whatever their indentation. Raise EditError
    if there is no match, or more than one.
    """
    if old not in text:
        old, new = (with_marks_restored(side, text) for side in (old, new))
    start = text.find(old)
    if start < 0:
        return _replace_loosely(path, lines_of(text), old, new)
    if text.find(old, start + 1) >= 0:
        raise _ambiguity_error(path)
    end = start + len(old)
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    if not new and not margin.strip() and text[end : end + 1] == "\n":
        return text[: start - len(margin)] + text[end + 1 :]  # Leave no blank line behind.
    as_written = text[:start] + new + text[end:]
    if not margin.isspace() or "\n" in old.strip("\n") or "\n" not in new:
        return as_written
    # One line becomes several, and the file indents it further than the reply does. The other new
    # lines move right with it, unless the file parses only with them left as they are: then the
    # reply omitted just the first line's indentation.
    first, *rest = new.split("\n")
    moved = text[:start] + "\n".join([first, *(shifted(s, "", margin) for s in rest)]) + text[end:]
    is_mistake = path.endswith((".py", ".pyi")) and not parse(moved) and parse(as_written)
    return as_written if is_mistake else moved


def _replace_loosely(path: str, lines: list[str], old: str, new: str) -> str:
    """Replace the one run of whole lines that matches `old` when indentation is ignored."""
    wanted = lines_of(old.strip("\n"))
    starts = _find_starts(wanted, lines, str.strip)
    if len(starts) > 1:
        raise _ambiguity_error(path)
    if not starts:
        raise EditError(f"The SEARCH text is not in {path}. Copy it exactly from the code.")
    return _replace_lines(lines, starts[0], wanted, lines_of(new.strip("\n")))


def replace_hunk(path: str, text: str, hunk: Replacement) -> str:
    """Return the text with a hunk of a diff applied.

    If the old lines occur more than once, the anchors after the hunk's `@@` decide between the
    places, and failing that its line number. Raise EditError unless one place remains.
    """
    lines = lines_of(text)
    old, new = (
        (side if hunk.old in text else with_marks_restored(side, text)).split("\n")
        for side in (hunk.old, hunk.new)
    )
    new = new if hunk.new else []
    starts = _find_starts(old, lines, str.rstrip) or _find_starts(old, lines, str.strip)
    if not starts and len(_find_starts(new, lines, str.rstrip)) == 1:
        return text  # The hunk only repeats what an earlier block has already changed.
    if not starts:
        raise EditError(f"A hunk's old lines are not in {path}. Copy them exactly from the code.")
    if len(starts) > 1 and (top := _find_anchors(hunk.below, lines)) is not None:
        starts = [start for start in starts if start >= top][:1] or starts
    if len(starts) > 1:
        starts = [start for start in starts if start + 1 == hunk.line]
    if len(starts) != 1:
        raise EditError(f"A hunk's old lines occur more than once in {path}. Add more context.")
    return _replace_lines(lines, starts[0], old, new)


def _find_anchors(anchors: Sequence[str], lines: list[str]) -> int | None:
    """Return the index of the last anchor's line, looking for each from the one before.

    Return None if there are none, one is missing, or the first occurs more than once.
    """
    top = None
    for anchor in anchors:
        found = [n for n in range(top or 0, len(lines)) if lines[n].strip().startswith(anchor)]
        if not found or (top is None and len(found) > 1):
            return None
        top = found[0]
    return top


def _find_starts(wanted: list[str], lines: list[str], normalize: Callable[[str], str]) -> list[int]:
    """Return each index at which the `wanted` lines occur, comparing them after `normalize`."""
    wanted, lines = [*map(normalize, wanted)], [*map(normalize, lines)]
    firsts = (n for n, line in enumerate(lines) if wanted and line == wanted[0])
    return [n for n in firsts if lines[n : n + len(wanted)] == wanted]


def _replace_lines(lines: list[str], start: int, old: list[str], new: list[str]) -> str:
    """Return the text with the `old` lines at `start` replaced by `new`, indented to fit."""
    end = start + len(old)
    return text_of([*lines[:start], *_reindented(new, old, lines[start:end]), *lines[end:]])


def _reindented(new: list[str], theirs: list[str], ours: list[str]) -> list[str]:
    """Indent the new lines to fit the file.

    `theirs` are the old lines as the reply quotes them, and `ours` are the same lines in the file.
    Each indentation in `theirs` is mapped to the one in `ours`, and a line that is unchanged is
    taken from the file.
    """
    unchanged = {their.rstrip(): our for their, our in zip(theirs, ours, strict=True)}
    indents = {indent_of(their): indent_of(our) for their, our in unchanged.items() if their}
    # A line further left than all the old ones moves as the leftmost of those does.
    their_least = min(indents, key=len)
    shared = min(len(their_least), len(indents[their_least]))
    indents.setdefault(their_least[shared:], indents[their_least][shared:])

    def adapt(line: str) -> str:
        known = max((i for i in indents if line.startswith(i)), key=len, default=None)
        moved = line if known is None else shifted(line, known, indents[known])
        return unchanged.get(line.rstrip(), moved) if line.strip() else line

    return [adapt(line) for line in new]


def _ambiguity_error(path: str) -> EditError:
    return EditError(f"The SEARCH text occurs more than once in {path}. Include more of it.")
