"""Prints the diagnosis of `--closeloop-explain`."""

from collections.abc import Sequence
from itertools import islice

from ..core.diagnosis import Cause, Diagnosis
from ..core.text import clip, count
from ..records import Frame
from .terminal import Terminal

_MOST_TESTS, _MOST_VALUES = 3, 4
DETAIL_LINES = 16


def show_diagnosis(terminal: Terminal, diagnosis: Diagnosis, verbosity: int) -> None:
    terminal.rule(f"closeloop: {count(len(diagnosis.causes), 'likely cause')}")
    for number, cause in enumerate(diagnosis.causes, 1):
        terminal.say()
        terminal.hanging(f"{number}. {cause.error}", "bold red")
        _show_cause(terminal, cause, is_verbose=verbosity > 0)
    terminal.say()
    for note in diagnosis.notes:
        terminal.hanging(f"Note: {note}", "yellow")


def show_interruption(terminal: Terminal, nodeid: str, frames: Sequence[Frame]) -> None:
    """Print the project's frames at the moment of Ctrl-C, the innermost last."""
    terminal.rule("closeloop: interrupted")
    terminal.hanging(f"{nodeid or 'The collection'} was running.", "bold red")
    for frame in frames:
        terminal.hanging(
            f"at {frame.path}:{frame.line} in {frame.function}: {frame.code}", indent=3
        )
        for name, text in islice(frame.values.items(), _MOST_VALUES):
            terminal.hanging(f"with {name} = {clip(text, 120)}", "dim", 5)
    if not frames:
        terminal.say("None of your code was on this process's stack. With xdist, try -n0.")


def _show_cause(terminal: Terminal, cause: Cause, *, is_verbose: bool) -> None:
    for fact in cause.facts:
        terminal.hanging(fact, indent=3)
    for clue in cause.clues:
        show_clue(terminal, clue.text, clue.detail, None if is_verbose else DETAIL_LINES, 3)
    most_tests = len(cause.tests) if is_verbose else _MOST_TESTS
    terminal.say("   Fails:", "bold")
    for nodeid in cause.tests[:most_tests]:
        terminal.say(f"     {nodeid}")
    if len(cause.tests) > most_tests:
        terminal.say(f"     and {len(cause.tests) - most_tests:,} more")
    if cause.leads:
        terminal.say("   Look at:", "bold")
    for lead in cause.leads:
        terminal.say(f"     {lead.target}", "bold cyan")
        terminal.hanging(f"{lead.place}, {lead.reason}", "dim", 7)
        for call in lead.calls:
            terminal.hanging(call, indent=7)


def show_clue(terminal: Terminal, text: str, detail: str, most: int | None, indent: int) -> None:
    """Print a clue's sentence, and at most `most` lines of its detail."""
    terminal.paragraph(text, "yellow", indent)
    lines = detail.splitlines()
    for line in lines[:most]:
        terminal.say(
            f"{'':{indent + 2}}{line}".rstrip(), {"+": "green", "-": "red"}.get(line[:1], "")
        )
    if most and len(lines) > most:
        terminal.say(f"{'':{indent + 2}}-v shows {count(len(lines) - most, 'more line')}.", "dim")
