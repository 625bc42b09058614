"""Writes a session's result as Markdown, for a pull request or a job summary.

Text from tests and models appears only as code, so that it cannot add links, images or HTML.
The report is read on other machines, so it names no saved file and no folder of this one.
"""

import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..core.platforms import without_root
from ..core.repository import top_of
from ..core.text import some, ticks_around
from ..records import ChallengeTest, Untested
from ..sessions.result import SessionResult
from . import wording
from .terminal import harmless

_MOST_TESTS = 20
_LIBRARY = re.compile(r"(?<![\w.~/])(\w:)?[\\/][^\s'\"()]{0,300}[\\/](site|dist)-packages[\\/]")


def markdown(result: SessionResult, root: Path | None = None) -> str:
    """Return the whole report. `root` is the project's folder, which it must not name."""
    return join_paragraphs(_paragraphs(result), root)


def join_paragraphs(paragraphs: Iterable[str], root: Path | None) -> str:
    """Return a report in which no path leads to this machine's own folders.

    A path into the project or a library is cut to its part inside. Any other under the home folder
    or a run's temporary folder gets a placeholder.
    """
    text = "\n\n".join(paragraphs) + "\n"
    text = _LIBRARY.sub("", text)
    temporary = re.escape(tempfile.gettempdir()) + r"[\\/](closeloop-|pytest-of-)[^\s\\/'\"]+"
    folders = {root.resolve(): "", root: "", top_of(root): ""} if root else {}
    for folder, instead in {**folders, Path(sys.prefix): "", Path.home(): "~/"}.items():
        if len(folder.parts) > 2 or folder == Path.home():  # `/usr` and `/app` tell nothing.
            text = without_root(text, folder, instead)
            whole = rf"(?<![\w/.]){re.escape(str(folder))}(?![\w.-])"
            text = re.sub(whole, instead[:1] or ".", text) if folder.name else text
    return re.sub(temporary, "<tmp>", text)


def _paragraphs(result: SessionResult) -> Iterator[str]:
    """Yield the paragraphs of the report."""
    yield f"## closeloop: {wording.headline(result)}"
    for number, fix in enumerate(result.fixes, 1):
        yield f"### Fix {number}, from {as_code(fix.fixer)}"
        yield as_list(fix.tests)
        if fix.explanation:
            yield as_block(fix.explanation)
        yield as_block(fix.diff, "diff")
        for flag in fix.flags:
            place = as_code(f"{flag.path}:{flag.line}")
            first, _, rest = flag.message.partition("\n")
            yield f"**Flag** at {place}: {as_code(f'{flag.rule}: {first}')}"
            yield from [as_block(rest)] if rest else ()
        yield "Evidence:"
        yield as_block("\n".join(fix.evidence))
    yield from ["### What was found out"] if result.clues else ()
    for clue in result.clues:
        yield as_block(f"{some(clue.tests, 3)}\n{clue.text}\n{clue.detail}")
    yield from untested_section(result.untested)
    yield from challenge_table(result.challenge)
    for test in (test for test in result.challenge if test.changed_patch):
        yield from (wording.CHANGED_PATCH, as_block(test.source, "python"))
    if result.remaining:
        yield f"### Still failing\n\n{as_list(result.remaining)}"
    if result.stop != "success":
        yield f"Stopped: {as_code(result.stop)}"
        yield as_block("\n".join([result.message, *result.handover]))
    for edits in result.unverified:
        yield f"### {wording.unverified_title(edits.kind)}"
        yield as_block(edits.diff, "diff")
        yield as_block(edits.finding)
    yield from map(as_block, result.notes)
    yield f"Cost: {as_code(wording.cost(result))}"


def untested_section(entries: Sequence[Untested]) -> list[str]:
    """Return the paragraphs on the untested lines, or none if there is no such line."""
    lines = wording.list_untested(entries, _MOST_TESTS)
    return ["### Untested lines", as_block("\n".join(lines))] if lines else []


def challenge_table(tests: Sequence[ChallengeTest]) -> list[str]:
    """Return the paragraphs on how each challenge test ended, or none if there is no test."""
    rows = [f"| {as_code(test.name)} | {test.before} | {test.after} |" for test in tests]
    table = ["| Test | Before | With the patch |", "|---|---|---|", *rows]
    return ["### Challenge tests, written by a model", "\n".join(table)] if tests else []


def as_list(nodeids: Sequence[str]) -> str:
    """Return the first node ids as a bulleted list, and the number of the rest."""
    lines = [f"- {as_code(nodeid)}" for nodeid in nodeids[:_MOST_TESTS]]
    if len(nodeids) > _MOST_TESTS:
        lines.append(f"- and {len(nodeids) - _MOST_TESTS} more")
    return "\n".join(lines)


def as_code(text: str) -> str:
    """Return any text as inline code on one line."""
    text = " ".join(harmless(text).split())
    pad = " " if "`" in text or not text else ""
    ticks = ticks_around(text, 1)
    return f"{ticks}{pad}{text}{pad}{ticks}"


def as_block(text: str, language: str = "text") -> str:
    """Return any text as a fenced block that it cannot break out of."""
    fence, content = ticks_around(text), harmless(text).strip("\n")
    return f"{fence}{language}\n{content}\n{fence}"
