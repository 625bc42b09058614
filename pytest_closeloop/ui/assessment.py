"""Presents the result of `closeloop verify` on a terminal, as JSON, and as Markdown."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.assessment import Assessment
from ..core.ids import file_of
from ..core.text import clip, count, some
from ..records import UNTESTED, Finding
from ..sessions.result import Flag
from .diff import show_diff
from .markdown import as_block, as_code, as_list, challenge_table, join_paragraphs, untested_section
from .parsed_diff import FileDiff, parse_diff
from .summary import show_untested
from .terminal import Terminal
from .wording import accept_flags, cost

_MOST_ACCEPTED, _MOST_FILES = 5, 8
_LONGEST_HUNK = 60  # A hunk that covers more lines is not printed.
_COLOURS = {"sound": "green", "doubtful": "yellow", "refused": "red", None: "magenta"}


def headline(found: Assessment) -> str:
    """Return the verdict with its counts, such as "doubtful, 2 fixed, 1 doubt"."""
    doubts = sum(not finding.reject for finding in _without_untested(found))
    counts = {"fixed": found.fixed, "broken": found.broken, "still failing": found.remaining}
    parts = [f"{len(tests)} {word}" for word, tests in counts.items() if tests]
    parts += [count(doubts, "doubt")] if doubts else []
    parts += [count(len(found.untested), "untested line")] if found.untested else []
    return ", ".join([found.verdict or "no verdict", *parts])


def how_to_accept(found: Assessment) -> str:
    """Return the advice for a person who agrees with a change to failing tests, or nothing."""
    names = found.to_accept
    if len(names) > _MOST_ACCEPTED:
        names = tuple(dict.fromkeys(file_of(name) for name in names))
    flags = accept_flags(names)
    return f"If those tests were wrong or had to change, add: {flags}" if flags else ""


def show_assessment(terminal: Terminal, found: Assessment) -> None:
    terminal.rule(f"closeloop verify: {headline(found)}", f"bold {_COLOURS[found.verdict]}")
    if found.base:
        terminal.paragraph(f"Base: {found.base}")
        terminal.paragraph(f"Changed: {some(found.changed, _MOST_FILES) or 'nothing'}")
    errors = {failure.nodeid: failure.headline for failure in found.failures}
    for nodeid in found.broken[:10]:
        terminal.paragraph(f"Broken: {nodeid or 'the whole suite'}", "bold red")
        terminal.paragraph(clip(errors.get(nodeid, "It no longer runs."), 300), indent=2)
    if len(found.broken) > 10:
        terminal.say(f"and {len(found.broken) - 10} more", "red")
    if findings := _without_untested(found):
        flags = [Flag(f.rule, f.path, f.line, _message(f)) for f in findings]
        show_diff(terminal, _hunks_with_findings(replace(found, findings=findings)), flags)
        terminal.say()
    if found.fixed:
        terminal.paragraph(f"Fixed {some(found.fixed, 3)}", "bold green")
    if found.remaining:
        terminal.paragraph(f"Still failing, as before: {some(found.remaining, 3)}", "red")
    for line in found.evidence:
        terminal.paragraph(f"ok  {line}", "green")
    show_untested(terminal, found.untested)
    for line in found.not_checked:
        terminal.paragraph(f"--  {line}", "dim")
    for note in found.notes:
        terminal.paragraph(f"Note: {note}", "bold magenta" if note == found.obstacle else "yellow")
    if found.cost:
        terminal.paragraph(f"Cost: {cost(found.cost)}", "dim")
    if advice := how_to_accept(found):
        terminal.say(advice, "bold")


def _without_untested(found: Assessment) -> tuple[Finding, ...]:
    """Return the findings, apart from those that the list of untested lines shows anyway."""
    return tuple(finding for finding in found.findings if finding.rule != UNTESTED)


def _message(finding: Finding) -> str:
    return f"Refused. {finding.message}" if finding.reject else finding.message


def _hunks_with_findings(found: Assessment) -> list[FileDiff]:
    """Return the diff, reduced to the short hunks in which a finding lies."""
    kept = []
    for file in parse_diff(found.diff):
        lines = [finding.line for finding in found.findings if finding.path == file.path]
        hunks = tuple(h for h in file.hunks if h.touches(lines) and h.length <= _LONGEST_HUNK)
        if file.path and hunks:
            kept.append(replace(file, hunks=hunks))
    return kept


def as_data(found: Assessment) -> dict[str, Any]:
    """Return the fields of the JSON report, which is part of the public surface."""
    return {
        "verdict": found.verdict,
        "fixed": found.fixed,
        "broken": found.broken,
        "remaining": found.remaining,
        "flags": [vars(finding) for finding in found.findings],
        "evidence": found.evidence,
        "notes": found.notes,
        "base": found.base,
        "changed": found.changed,
        "passed": found.passed,
        "skipped": found.skipped,
        "not_checked": found.not_checked,
        "untested": [vars(entry) for entry in found.untested],
        "challenge": [vars(test) for test in found.challenge],
        "cost": found.cost and vars(found.cost),
    }


def as_markdown(found: Assessment, root: Path | None = None) -> str:
    return join_paragraphs(_markdown_paragraphs(found), root)


def _markdown_paragraphs(found: Assessment) -> Iterator[str]:
    """Yield the paragraphs of the Markdown report."""
    yield f"## closeloop verify: {headline(found)}"
    if found.base:
        yield f"Compared with {as_code(found.base)}, {count(len(found.changed), 'file')} changed."
        yield from [as_list(found.changed)] if found.changed else ()
    for finding in _without_untested(found):
        kind = "Refused" if finding.reject else "Doubt"
        yield f"**{kind}** at {as_code(f'{finding.path}:{finding.line}')}, {as_code(finding.rule)}:"
        yield as_block(finding.message)
    sections = {"Broken": found.broken, "Fixed": found.fixed, "Still failing": found.remaining}
    yield from (f"### {title}\n\n{as_list(tests)}" for title, tests in sections.items() if tests)
    yield from [as_block(found.advice)] if found.advice else ()
    yield from untested_section(found.untested)
    yield from challenge_table(found.challenge)
    remarks = {"Evidence": found.evidence, "Not checked": found.not_checked, "Notes": found.notes}
    for title, lines in remarks.items():
        yield from (f"{title}:", as_block("\n".join(lines))) if lines else ()
    yield from [f"Cost: {as_code(cost(found.cost))}"] if found.cost else ()
    yield from [as_block(how_to_accept(found))] if found.to_accept else ()
