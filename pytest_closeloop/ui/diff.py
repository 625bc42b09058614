"""A diff in colour, with each flag under its line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..sessions.result import Flag
from .terminal import Terminal

_MANY_FILES, _MANY_LINES, _LISTED_FILES = 4, 30, 40
_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_UNSHOWN = re.compile(r"\+\+\+ /dev/null$|diff --git |rename to |(new|deleted) file mode ")


def show_diff(
    terminal: Terminal, diff: str, flags: Sequence[Flag] = (), most: int | None = None
) -> None:
    """Flags are shown even where their lines are cut."""
    waiting = list(flags)
    lines = list(_numbered(diff)) if diff else []
    most = None if most is None or len(lines) <= most + 3 else most
    for line, style, place in lines[:most]:
        terminal.say(line, style)
        for flag in [flag for flag in waiting if (flag.path, flag.line) == place]:
            terminal.paragraph(f"^ flag ({flag.rule}): {flag.message}", "bold yellow", 2)
            waiting.remove(flag)
    if most is not None and len(lines) > most:
        terminal.say(f"... {len(lines) - most} more lines: closeloop show", "dim")
    for flag in waiting:
        terminal.paragraph(describe_flag(flag), "bold yellow")


def show_files(terminal: Terminal, diff: str) -> None:
    """For a large patch: each file, with the lines that it gains and loses."""
    lines = list(_numbered(diff))
    by_file: dict[str, Counter[str]] = {}
    marks: Counter[str] = Counter()
    for line, style, _ in lines:
        if style == "bold":
            marks = by_file.setdefault(line, Counter())
        else:
            marks[line[:1]] += 1
    if len(by_file) < 2 or (len(by_file) < _MANY_FILES and len(lines) < _MANY_LINES):
        return
    terminal.say(f"{len(by_file)} files change:", "bold")
    for name, marks in list(by_file.items())[:_LISTED_FILES]:
        terminal.say(f"  {name}  +{marks['+']} -{marks['-']}")
    if len(by_file) > _LISTED_FILES:
        terminal.say(f"  and {len(by_file) - _LISTED_FILES} more")
    terminal.say()


def describe_flag(flag: Flag) -> str:
    return f"flag ({flag.rule}) at {flag.path}:{flag.line}: {flag.message}"


def _numbered(diff: str) -> Iterator[tuple[str, str, tuple[str, int] | None]]:
    """Each line with its style, and its place in the new file."""
    path, number = "", 0
    lines = diff.removesuffix("\n").split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("--- ") and following == "+++ /dev/null":
            yield line[4:].strip('"\t').removeprefix("a/") + " (deleted)", "bold", None
        elif line.startswith("diff --git ") and not following.startswith("rename "):
            name = line.rpartition(" b/")[2]
            yield f"{name} (empty, {following.partition(' ')[0]})", "bold", None
        elif line.startswith("rename from "):
            yield f"{line[12:]} -> {following.removeprefix('rename to ')} (moved)", "bold", None
        elif _UNSHOWN.match(line) or (line.startswith("--- ") and following.startswith("+++ ")):
            continue
        elif line.startswith("+++ ") and following.startswith("@@ "):
            path = line[4:].strip('"\t').removeprefix("b/")
            yield path, "bold", None
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
            yield line, _STYLES["@"], None
        elif line[:1] in (" ", "+"):
            yield line, _STYLES.get(line[0], ""), (path, number)
            number += 1
        else:
            yield line, _STYLES.get(line[:1], "dim"), None
