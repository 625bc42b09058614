"""The result of `closeloop verify`: for a terminal, as JSON, and as Markdown."""

import re
from collections.abc import Iterator
from typing import Any

from ..core.assessment import Assessment
from ..core.text import clip, count, some
from ..records import Finding
from ..sessions.result import Flag
from .diff import show_diff, show_files
from .markdown import as_block, as_code, as_list
from .terminal import Terminal

_COLOURS = {"sound": "green", "doubtful": "yellow", "refused": "red"}


def headline(found: Assessment) -> str:
    doubts = sum(not finding.reject for finding in found.findings)
    counts = {"fixed": found.fixed, "broken": found.broken, "still failing": found.remaining}
    parts = [f"{len(tests)} {word}" for word, tests in counts.items() if tests]
    return ", ".join([found.verdict, *parts, *([count(doubts, "doubt")] if doubts else [])])


def show_assessment(terminal: Terminal, found: Assessment) -> None:
    terminal.rule(f"closeloop verify: {headline(found)}", f"bold {_COLOURS[found.verdict]}")
    errors = {failure.nodeid: failure.headline for failure in found.failures}
    for nodeid in found.broken[:10]:
        terminal.paragraph(f"Broken: {nodeid}", "bold red")
        terminal.paragraph(clip(errors.get(nodeid, "It no longer runs."), 300), indent=2)
    if len(found.broken) > 10:
        terminal.say(f"and {len(found.broken) - 10} more", "red")
    show_files(terminal, found.diff)
    if found.findings:
        flags = [Flag(f.rule, f.path, f.line, _message(f)) for f in found.findings]
        show_diff(terminal, _hunks_with_findings(found), flags)
        terminal.say()
    if found.fixed:
        terminal.paragraph(f"Fixed {some(found.fixed, 3)}", "bold green")
    if found.remaining:
        terminal.paragraph(f"Still failing, as before: {some(found.remaining, 3)}", "red")
    for line in found.evidence:
        terminal.paragraph(f"ok  {line}", "green")
    for note in found.notes:
        terminal.paragraph(f"Note: {note}", "yellow")


def _message(finding: Finding) -> str:
    return f"Refused. {finding.message}" if finding.reject else finding.message


def _hunks_with_findings(found: Assessment) -> str:
    """The rest of the diff is the user's own to look at."""
    kept = []
    for file in re.split(r"(?m)^(?=--- .*\n\+\+\+ )", found.diff):
        head, *hunks = re.split(r"(?m)^(?=@@ )", file)
        lines = [f.line for f in found.findings if f"+++ b/{f.path}\n" in head]
        wanted = [hunk for hunk in hunks if any(line in _lines_of(hunk) for line in lines)]
        kept += [head, *wanted] if wanted else []
    return "".join(kept)


def _lines_of(hunk: str) -> range:
    """In the new file; none for a hunk that is too long to show."""
    start, length = map(int, re.findall(r"\+(\d+),(\d+)", hunk)[0])
    return range(start, start + length + 1) if length <= 60 else range(0)


def as_data(found: Assessment) -> dict[str, Any]:
    return {
        "verdict": found.verdict,
        "fixed": found.fixed,
        "broken": found.broken,
        "remaining": found.remaining,
        "flags": [vars(finding) for finding in found.findings],
        "evidence": found.evidence,
        "notes": found.notes,
    }


def as_markdown(found: Assessment) -> str:
    return "\n\n".join(_parts(found)) + "\n"


def _parts(found: Assessment) -> Iterator[str]:
    yield f"## closeloop verify: {headline(found)}"
    for finding in found.findings:
        kind = "Refused" if finding.reject else "Doubt"
        yield f"**{kind}** at {as_code(f'{finding.path}:{finding.line}')}, {as_code(finding.rule)}:"
        yield as_block(finding.message)
    sections = {"Broken": found.broken, "Fixed": found.fixed, "Still failing": found.remaining}
    yield from (f"### {title}\n\n{as_list(tests)}" for title, tests in sections.items() if tests)
    yield from [as_block(found.advice)] if found.advice else ()
    yield f"Evidence:\n\n{as_block(chr(10).join([*found.evidence, *found.notes]))}"
