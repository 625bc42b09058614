"""Prints a parsed diff in colour, with each flag under its line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

from ..sessions.result import Flag
from .parsed_diff import FileDiff
from .terminal import Terminal

_MANY_FILES, _MANY_LINES, _LISTED_FILES = 4, 30, 40
_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": ""}


def show_diff(
    terminal: Terminal,
    files: Sequence[FileDiff],
    flags: Sequence[Flag] = (),
    most: int | None = None,
) -> None:
    """Print a diff, cut to `most` lines unless that would save only three or fewer.

    A flag whose line is not printed follows the diff, so no flag is ever lost. So does a challenge
    test, which is about the whole patch.
    """
    waiting = list(flags)
    rows = list(_rows(files))
    most = None if most is None or len(rows) <= most + 3 else most
    for text, style, place in rows[:most]:
        terminal.say(text, style)
        for flag in [flag for flag in waiting if _place_of(flag) == place]:
            terminal.paragraph(f"^ flag ({flag.rule}): {flag.message}", "bold yellow", 2)
            waiting.remove(flag)
    if most is not None:
        terminal.say(f"... {len(rows) - most} more lines: closeloop show", "dim")
    for flag in waiting:
        show_flag(terminal, flag)


def show_files(terminal: Terminal, files: Sequence[FileDiff]) -> None:
    """List the files of a large diff with the lines that each gains and loses.

    Nothing is printed for a single file, or for a short diff of a few files.
    """
    by_title: dict[str, Counter[str]] = {}  # Several fixes may change the same file.
    for file in (file for file in files if file.title):
        by_title.setdefault(file.title, Counter()).update(line.mark for line in file.lines)
    is_short = len(by_title) < _MANY_FILES and len(list(_rows(files))) < _MANY_LINES
    if len(by_title) < 2 or is_short:
        return
    terminal.say(f"{len(by_title)} files change:", "bold")
    for title, marks in list(by_title.items())[:_LISTED_FILES]:
        terminal.say(f"  {title}  +{marks['+']} -{marks['-']}")
    if len(by_title) > _LISTED_FILES:
        terminal.say(f"  and {len(by_title) - _LISTED_FILES} more")
    terminal.say()


def show_flag(terminal: Terminal, flag: Flag) -> None:
    """Print a flag on its own. The lines after its first may be code, so they are not wrapped."""
    first, _, rest = flag.message.partition("\n")
    place = f" at {flag.path}:{flag.line}" if _place_of(flag) else ""
    terminal.paragraph(f"flag ({flag.rule}){place}: {first}", "bold yellow")
    if rest:
        terminal.say(indent(rest, "    "), "yellow")


def _place_of(flag: Flag) -> tuple[str, int] | None:
    return None if flag.rule == "challenge" else (flag.path, flag.line)


def _rows(files: Sequence[FileDiff]) -> Iterator[tuple[str, str, tuple[str, int | None]]]:
    """Yield each line to print, with its style and its path and number in the new file."""
    for file in files:
        if file.title:
            yield file.title, "bold", (file.path, None)
        for line in file.lines:
            yield line.text, _STYLES.get(line.mark, "dim"), (file.path, line.number)
