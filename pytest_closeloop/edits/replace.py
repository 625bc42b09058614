"""Search and replace: the old text must occur exactly once."""

from ..source import Source, indent_of
from .elision import refuse_elision
from .lines import EditError, splice


def replace_text(source: Source, old: str, new: str) -> Source:
    refuse_elision(new.split("\n"), old.split("\n"), source.path)
    start = source.text.find(old)
    if start < 0:
        return _replace_loosely(source, old, new)
    if source.text.find(old, start + 1) >= 0:
        raise _ambiguous(source)
    end = start + len(old)
    whole_lines = (
        source.text[start - 1 : start] in ("", "\n") and source.text[end : end + 1] == "\n"
    )
    if whole_lines and not new:
        end += 1  # Deleted lines take their line ending with them.
    text = source.text[:start] + new + source.text[end:]
    return splice(source, 0, len(source.lines), text.removesuffix("\n").split("\n") if text else [])


def _replace_loosely(source: Source, old: str, new: str) -> Source:
    """Forgive trailing spaces and indentation, which models often get wrong."""
    wanted = old.strip("\n").split("\n")
    bare, lines = [line.strip() for line in wanted], [line.strip() for line in source.lines]
    starts = [n for n in range(len(lines)) if lines[n : n + len(bare)] == bare]
    if len(starts) > 1:
        raise _ambiguous(source)
    if not starts:
        raise EditError(f"The SEARCH text is not in {source.path}. Copy it exactly from the code.")
    found = source.lines[starts[0] : starts[0] + len(wanted)]
    kept = {theirs.rstrip(): ours for theirs, ours in zip(wanted, found, strict=True)}
    indents = {indent_of(theirs): indent_of(ours) for theirs, ours in kept.items() if theirs}

    def adapt(line: str) -> str:
        known = max((i for i in indents if line.startswith(i)), key=len, default=None)
        if not line.strip() or known is None:
            return line
        return kept.get(line.rstrip(), indents[known] + line[len(known) :])

    replacement = [adapt(line) for line in new.strip("\n").split("\n")] if new else []
    return splice(source, starts[0], starts[0] + len(wanted), replacement)


def _ambiguous(source: Source) -> EditError:
    return EditError(f"The SEARCH text occurs more than once in {source.path}. Include more of it.")
