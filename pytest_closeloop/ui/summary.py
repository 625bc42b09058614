"""The result of a session, on one screen."""

from ..core.text import clip, some
from ..sessions.result import Fix, SessionResult
from . import wording
from .diff import show_diff
from .terminal import Terminal

_DIFF_LINES = 30
_HANDOVER_LINES = 14


def show_summary(terminal: Terminal, result: SessionResult, verbosity: int = 0) -> None:
    """Above 0, nothing is cut. Below 0, only the verdict, flags and next command are shown."""
    colour = (
        "red" if not result.fixes else "yellow" if result.flags or result.remaining else "green"
    )
    terminal.rule(f"closeloop: {wording.headline(result)}", f"bold {colour}")
    most = None if verbosity > 0 else max(_DIFF_LINES // max(len(result.fixes), 1), 10)
    for fix in result.fixes:
        show_fix(terminal, fix, most, terse=verbosity < 0)
    if result.stop != "success":
        terminal.paragraph(f"Stopped ({result.stop}): {result.message}", "bold red")
    if result.remaining:
        shown = len(result.remaining) if verbosity > 0 else 3
        terminal.paragraph(f"Still failing: {some(result.remaining, shown)}", "red")
    handover = result.handover if verbosity > 0 else result.handover[:_HANDOVER_LINES]
    for line in handover if verbosity >= 0 else ():
        if line.strip() not in result.message:
            terminal.paragraph(line.strip(), indent=4 if line.startswith(" ") else 2)
    for note in result.notes:
        terminal.paragraph(f"Note: {note}", "yellow")
    terminal.paragraph(f"Cost: {wording.cost(result)}", "dim")
    if command := wording.next_command(result):
        terminal.say(command, "bold")


def show_fix(terminal: Terminal, fix: Fix, most: int | None = None, *, terse: bool = False) -> None:
    state = {"rejected": f" (rejected: {fix.reason or 'no reason given'})"}.get(fix.state, "")
    terminal.paragraph(f"Fixed {some(fix.tests, 3 if most else 20)}{state}", "bold green")
    if not terse:
        explanation = clip(fix.explanation, 300) if most else fix.explanation
        terminal.paragraph(
            f"From {fix.fixer}{f': {explanation}' if explanation else '.'}", "italic"
        )
        terminal.say()
    show_diff(terminal, fix.diff, fix.flags, most)
    terminal.say()
    for line in fix.evidence[: 1 if terse else None]:
        terminal.paragraph(f"ok  {line}", "green")
