"""Prints the diagnosis of `--closeloop-explain`."""

from ..core.diagnosis import Cause, Diagnosis
from ..core.text import count
from .terminal import Terminal

_MOST_TESTS = 3


def show_diagnosis(terminal: Terminal, diagnosis: Diagnosis, verbosity: int) -> None:
    terminal.rule(f"closeloop: {count(len(diagnosis.causes), 'likely cause')}")
    for number, cause in enumerate(diagnosis.causes, 1):
        terminal.say()
        terminal.hanging(f"{number}. {cause.error}", "bold red")
        _show_cause(terminal, cause, len(cause.tests) if verbosity > 0 else _MOST_TESTS)
    terminal.say()
    for note in diagnosis.notes:
        terminal.hanging(f"Note: {note}", "yellow")


def _show_cause(terminal: Terminal, cause: Cause, most_tests: int) -> None:
    for fact in cause.facts:
        terminal.hanging(fact, indent=3)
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
