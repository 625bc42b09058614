"""Prints the result of a session, cut to fit one screen."""

from collections.abc import Sequence
from textwrap import indent

from ..core.text import clip, count, some
from ..records import Untested
from ..sessions.result import Fix, SessionResult, Unverified
from . import wording
from .diff import show_diff, show_files
from .explanation import DETAIL_LINES, show_clue
from .parsed_diff import parse_diff
from .terminal import Terminal

_DIFF_LINES = 30
_HANDOVER_LINES = 14
_UNTESTED_LINES = 6
_MOST_CLUES = 5


def show_summary(terminal: Terminal, result: SessionResult, verbosity: int = 0) -> None:
    """Print the fixes, what still fails, the cost and the next command.

    With a `verbosity` above 0, diffs and the handover are not cut, and untested lines are shown.
    Below 0, the explanations, the handover and all but the first line of each fix's evidence are
    left out.
    """
    colour = (
        "red" if not result.fixes else "yellow" if result.flags or result.remaining else "green"
    )
    terminal.rule(f"closeloop: {wording.headline(result)}", f"bold {colour}")
    most = None if verbosity > 0 else max(_DIFF_LINES // max(len(result.fixes), 1), 10)
    show_files(terminal, [file for fix in result.fixes for file in parse_diff(fix.diff)])
    for fix in result.fixes:
        show_fix(terminal, fix, most, terse=verbosity < 0)
    for test in (test for test in result.challenge if test.changed_patch):
        terminal.paragraph(wording.CHANGED_PATCH, "bold yellow")
        terminal.say(indent(clip(test.source, 1500), "    "))
    if verbosity > 0:
        show_untested(terminal, result.untested)
        for line in result.not_checked:
            terminal.paragraph(f"--  {line}", "dim")
    if result.stop != "success":
        terminal.paragraph(f"Stopped ({result.stop}): {result.message}", "bold red")
    if result.remaining:
        shown = len(result.remaining) if verbosity > 0 else 3
        terminal.paragraph(f"Still failing: {some(result.remaining, shown)}", "red")
    handover = result.handover if verbosity > 0 else result.handover[:_HANDOVER_LINES]
    for line in handover if verbosity >= 0 else ():
        if line.strip() not in result.message:
            terminal.paragraph(line.strip(), indent=4 if line.startswith(" ") else 2)
    _show_clues(terminal, result, verbosity)
    for edits in result.unverified:
        show_unverified(terminal, result, edits, most)
    for note in result.notes:
        terminal.paragraph(f"Note: {note}", "yellow")
    terminal.paragraph(f"Cost: {wording.cost(result)}", "dim")
    with_git = wording.git_apply(result, result.patch) if result.patch else ""
    if with_git.startswith("git -C") and not result.applied:
        terminal.say(f"The patch reaches outside this folder. With git: {with_git}")
    if offer := wording.offer_new_tests(result):
        terminal.say(offer)
    if result.resume:
        terminal.say(f"To go on from here: {result.resume}", "bold")
    if command := wording.next_command(result):
        terminal.say(command, "bold")


def _show_clues(terminal: Terminal, result: SessionResult, verbosity: int) -> None:
    """Print what was found out. A clue about tests that are fixed is cut to its sentence."""
    for clue in result.clues if verbosity > 0 else result.clues[:_MOST_CLUES]:
        is_open = verbosity > 0 or not set(clue.tests).isdisjoint(result.remaining)
        if is_open or not clue.text.endswith(":"):  # Without its list, that would say nothing.
            about = "" if clue.tests[0] in clue.text else f" for {some(clue.tests, 1)}"
            most, detail = None if verbosity > 0 else DETAIL_LINES, clue.detail * is_open
            show_clue(terminal, f"Found{about}: {clue.text}", detail, most, 0)


def show_untested(terminal: Terminal, entries: Sequence[Untested]) -> None:
    if entries:
        terminal.say("Untested:", "bold yellow")
    for line in wording.list_untested(entries, _UNTESTED_LINES):
        terminal.paragraph(line, "yellow", 2)


def show_unverified(
    terminal: Terminal, result: SessionResult, edits: Unverified, most: int | None
) -> None:
    """Print a draft or advice, with at most `most` lines of its diff."""
    terminal.say()
    terminal.paragraph(wording.unverified_title(edits.kind), "bold yellow")
    files = parse_diff(edits.diff)
    show_files(terminal, files)
    show_diff(terminal, files, most=most)
    terminal.paragraph(edits.finding)
    if result.draft if edits.kind == "draft" else result.advice:
        terminal.say(wording.how_to_use(result, edits))
    terminal.say()


def show_fix(terminal: Terminal, fix: Fix, most: int | None = None, *, terse: bool = False) -> None:
    """Print a fix with its flags and evidence, and at most `most` lines of its diff."""
    state = f" (rejected: {fix.reason or 'no reason given'})" if fix.state == "rejected" else ""
    if fix.uncovered:
        state += f", where {count(fix.uncovered, 'test')} could not be collected"
    terminal.paragraph(f"Fixed {some(fix.tests, 3 if most else 20)}{state}", "bold green")
    if not terse:
        explanation = clip(fix.explanation, 300) if most else fix.explanation
        terminal.paragraph(
            f"From {fix.fixer}{f': {explanation}' if explanation else '.'}", "italic"
        )
        terminal.say()
    show_diff(terminal, parse_diff(fix.diff), fix.flags, most)
    terminal.say()
    for line in fix.evidence[: 1 if terse else None]:
        terminal.paragraph(f"ok  {line}", "green")
