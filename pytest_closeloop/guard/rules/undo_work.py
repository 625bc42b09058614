"""Flags a patch that takes back the user's uncommitted work.

That work may be right, and the test out of date.
"""

import re
from collections.abc import Iterator, Sequence

from ...core.diffing import differences
from ...core.source import Source
from ...patches import FileChange
from ...records import Finding
from ..case import Case
from ..rule import Rule

_ADVICE = "If your change was deliberate, it is the test that is out of date."
_TOKEN = re.compile(r"""^\s+|"[^"]*"|'[^']*'|#.*|\S""")
# Lines such as `else:` or `)` are everywhere, so putting one back proves nothing.
_SAYS_LITTLE = re.compile(r"\W*(else|try|finally|pass|return(None)?|continue|break)?\W*")


def static(case: Case) -> Iterator[Finding]:
    """Yield a flag wherever the patch restores a file or lines of the last commit."""
    for change in (change for change in case.patch.changes if not change.deleted):
        if change.before is None:
            if any(case.committed(path) is not None for path in _spellings(change.path)):
                message = f"This brings back {change.path}, which you removed or moved. {_ADVICE}"
                yield Finding("", change.path, 1, message)
        elif (committed := case.committed(change.path)) is not None:
            message = f"This undoes uncommitted work of yours. {_ADVICE}"
            for line in _undone_lines(Source(change.path, committed), change):
                yield Finding("", change.path, line, message)


def _spellings(path: str) -> set[str]:
    """Return the paths that import as the same module: `cart.py` and `cart/__init__.py`."""
    module = path.removesuffix("/__init__.py").removesuffix(".py")
    return {f"{module}.py", f"{module}/__init__.py"} if module != path else {path}


def _undone_lines(committed: Source, change: FileChange) -> Iterator[int]:
    """Yield the lines at which the patch restores what the user removed, or removes their addition.

    Correcting a line of the user's new code does neither.
    """
    (_, base), (_, mine), (numbers, patched) = map(_code_lines, (committed, change.old, change.new))
    by_patch = differences(mine, patched)
    for a, b, c, d in differences(base, mine):
        removed = {line for line in base[a:b] if not _SAYS_LITTLE.fullmatch(line)} - {*mine[c:d]}
        for start, end, new_start, new_end in by_patch:
            if start > d + 1 or end < c - 1:
                continue  # This edit is elsewhere.
            restored = [n for n in range(new_start, new_end) if patched[n] in removed]
            if restored or _is_as_committed(base, patched, (a, b), (new_start, new_end)):
                place = min([*restored, new_start][0], len(numbers) - 1)
                yield numbers[place] if numbers else 1
                break


def _is_as_committed(
    base: Sequence[str], patched: Sequence[str], hunk: tuple[int, int], edit: tuple[int, int]
) -> bool:
    """Say whether the committed lines of a hunk, with their neighbours, stand again at an edit."""
    wanted = ["", *base, ""][hunk[0] : hunk[1] + 2]
    near = ["", *patched, ""][max(edit[0] - len(wanted), 0) : edit[1] + 2 + len(wanted)]
    return any(near[n : n + len(wanted)] == wanted for n in range(len(near)))


def _code_lines(source: Source) -> tuple[list[int], list[str]]:
    """Return the numbers and the text of the lines that hold code.

    In Python, comments, spaces between words and the kind of quotes are ignored.
    """
    numbers, lines = [], []
    for number, line in enumerate(source.lines, 1):
        if source.is_python:
            tokens = (token for token in _TOKEN.findall(line) if not token.startswith("#"))
            line = "".join(tokens).replace("'", '"')
        if line.strip():
            numbers.append(number)
            lines.append(line)
    return numbers, lines


RULE = Rule("undo-work", static)
