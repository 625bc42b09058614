"""Prints a session's journal, for `closeloop log`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .. import events
from ..core.serialization import revive
from ..core.text import some
from .diff import show_diff
from .parsed_diff import parse_diff
from .terminal import Terminal
from .wording import challenge_news, draft_news, spending


def show_log(terminal: Terminal, entries: Sequence[dict[str, Any]], *, full: bool) -> None:
    """Print each entry of a journal. `full` adds each exact prompt and raw reply."""
    for entry in entries:
        with suppress(TypeError, AttributeError):  # Skip an event that only a later release knows.
            _show_event(terminal, revive(getattr(events, entry["event"]), entry), full)
    if not entries or entries[-1]["event"] != "Stopped":
        terminal.say(
            "The journal ends here: the session is still running, or was killed.", "yellow"
        )


def _show_event(terminal: Terminal, event: events.Event, full: bool) -> None:
    def row(label: str, text: str, style: str = "") -> None:
        first, *rest = text.split("\n")
        terminal.paragraph(f"{label}: {first}", style, 2)
        for line in rest:
            terminal.paragraph(line, style, 4)

    match event:
        case events.Started(failures):
            terminal.paragraph(f"Failing: {some(failures, 10)}", "bold")
        case events.ModelChosen(model, endpoint, window):
            size = f", window {window}" if window else ""
            terminal.paragraph(f"Model: {model} at {endpoint}{size}")
        case events.Asked(iteration, model, tests, strategy, context, prompt, temperature):
            terminal.rule(f"iteration {iteration}")
            row("task", some(tests, 3))
            sent = f"{temperature:g}" if event.is_temperature_sent else "not sent"
            row("decision", f"{strategy}; {model}, temperature {sent}")
            row("context", "\n".join(["", *context]) if context else "no source")
            if full:
                terminal.say(prompt, "dim")
        case events.Answered(_, reply, tokens, cost):
            row("reply", f"{len(reply):,} characters; {spending(tokens, cost)} so far")
            if full:
                terminal.say(reply, "dim")
        case events.LookedUp(lookups):
            row("action", ", ".join(lookups))
        case events.Proposed(fixer, explanation, diff, notes):
            row("action", f"an edit from {fixer}. {explanation}".strip())
            show_diff(terminal, parse_diff(diff))
            for note in notes:
                row("note", note)
        case events.StageDone(stage, passed, detail):
            word, style = ("ok", "") if passed else ("failed", "red")
            row(stage, f"{word} ({detail})" if detail else word, style)
        case events.Challenged(tests):
            lines = (
                f"{t.name}: {t.before} before, {t.after} now. {t.detail}".strip() for t in tests
            )
            row("challenge tests", "\n".join([challenge_news(tests), *lines]))
        case events.Drafted():
            row("draft", draft_news(event))
        case events.Judged(None, _, fixed):
            row("provisional" if event.is_provisional else "verified", some(fixed), "green")
        case events.Judged(fault, message):
            row(f"missed, at fault is {fault}", message, "yellow")
        case events.Escalated(_, reason, to):
            row("stuck", f"{reason} Next: {to or 'a person'}.")
        case events.Noted(message):
            row("note", message, "yellow")
        case events.Stopped(stop, outcome, message):
            terminal.rule(f"{outcome} ({stop})")
            if message:
                blame = "The endpoint failed. " if stop == "endpoint_error" else ""
                terminal.paragraph(blame + message)
