"""Search and replace: the old text must occur exactly once."""

from ..core.source import indent_of, parse
from .layout import shifted
from .marks import with_marks_restored
from .splicing import EditError, lines_of, text_of


def replace_text(path: str, text: str, old: str, new: str) -> str:
    if old not in text:
        old, new = (with_marks_restored(side, text) for side in (old, new))
    start = text.find(old)
    if start < 0:
        return _replace_loosely(path, lines_of(text), old, new)
    if text.find(old, start + 1) >= 0:
        raise _ambiguous(path)
    end = start + len(old)
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    if not new and not margin.strip() and text[end : end + 1] == "\n":
        return text[: start - len(margin)] + text[end + 1 :]  # The lines go, endings and all.
    as_written = text[:start] + new + text[end:]
    if not margin.isspace() or "\n" in old.strip("\n") or "\n" not in new:
        return as_written
    # One line that stands further right than the reply has it. So should the lines that follow,
    # unless the reply left out only the first line's indentation.
    first, *rest = new.split("\n")
    moved = text[:start] + "\n".join([first, *(shifted(s, "", margin) for s in rest)]) + text[end:]
    is_mistake = path.endswith((".py", ".pyi")) and not parse(moved) and parse(as_written)
    return as_written if is_mistake else moved


def _replace_loosely(path: str, lines: list[str], old: str, new: str) -> str:
    """Forgive trailing spaces and indentation, which models often get wrong."""
    wanted = old.strip("\n").split("\n")
    bare, stripped = [line.strip() for line in wanted], [line.strip() for line in lines]
    firsts = (n for n, line in enumerate(stripped) if line == bare[0])
    starts = [n for n in firsts if stripped[n : n + len(bare)] == bare]
    if len(starts) > 1:
        raise _ambiguous(path)
    if not starts:
        raise EditError(f"The SEARCH text is not in {path}. Copy it exactly from the code.")
    start, end = starts[0], starts[0] + len(wanted)
    replacement = _reindented(lines_of(new.strip("\n")), wanted, lines[start:end])
    return text_of([*lines[:start], *replacement, *lines[end:]])


def _reindented(new: list[str], theirs: list[str], ours: list[str]) -> list[str]:
    """Indents the new lines as the file's (`ours`) are indented against the reply's old ones."""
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


def _ambiguous(path: str) -> EditError:
    return EditError(f"The SEARCH text occurs more than once in {path}. Include more of it.")
