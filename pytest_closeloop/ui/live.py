"""What the user sees while the loop runs: a live line on a terminal, plain lines elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.live import Live
from rich.text import Text

from .. import events
from ..core.text import clip, count
from .terminal import Terminal
from .wording import draft_news, spending, tests_among

_BAR = 12


class LiveDisplay:
    def __init__(self, terminal: Terminal, verbosity: int, *, shows_notes: bool = True) -> None:
        self._shows_notes = shows_notes
        self._terminal = terminal
        self._verbosity = verbosity
        self._started = monotonic()
        self._working = events.Working("starting")
        self._attempt = self._cap = 0
        self._spent = ""
        self._model = self._label = ""
        self._live: Live | None = None

    def start(self) -> None:
        if self._terminal.is_live and self._verbosity >= 0:
            console = self._terminal.console
            self._live = Live(console=console, get_renderable=self._status, transient=True)
            self._live.start()

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _status(self) -> Text:
        working = self._working
        line = clip(working.stage, 50)
        if working.total:
            filled = min(_BAR * working.done // working.total, _BAR)
            line += f" [{'#' * filled:-<{_BAR}}] {working.done}/{working.total}"
        attempt = f"attempt {self._attempt}/{self._cap}" if self._attempt else ""
        totals = ", ".join(
            filter(None, (attempt, f"{monotonic() - self._started:.0f} s", self._spent))
        )
        detail = working.detail.strip()[: self._terminal.console.width - 4]
        rest = f"  {detail}\n{totals}" if detail else totals
        return self._terminal.text(f"{line}\n", "bold") + self._terminal.text(rest, "dim")

    def hear(self, event: events.Event) -> None:
        match event:
            case events.Working():
                self._working = event
            case events.Started(failures, cap):
                self._cap = cap
                self._say(
                    0, f"closeloop: working on {count(len(failures), 'failure')} in a scratch copy"
                )
            case events.ModelChosen(model, endpoint):
                self._say(-9, f"closeloop: sending source to {model} at {endpoint}")
            case events.Asked(iteration, model, _, strategy):
                self._model = model
                self._attempt, self._label = iteration, f"attempt {iteration}/{self._cap}"
                self._say(1, f"{self._label}: asking ({strategy})", "dim")
            case events.Answered(_, _, tokens, cost):
                self._spent = spending(tokens, cost)
            case events.Proposed(fixer):
                is_asked = fixer == self._model
                self._label = f"attempt {self._attempt}/{self._cap}" if is_asked else fixer
            case events.LookedUp(lookups):
                self._say(0, f"{self._label}: {', '.join(lookups)}")
            case events.Drafted():
                self._say(0, f"{self._label}: {draft_news(event)}")
            case events.Noted(message) if self._shows_notes and not self._attempt:
                # Before anything is spent, it may be a reason to stop.
                self._say(0, f"closeloop: {message}", "yellow")
            case events.StageDone(stage, passed, detail):
                self._label = "last run" if stage.startswith("whole ") else self._label
                self._say(1, f"  {stage}: {'ok' if passed else 'failed'} {detail}".rstrip(), "dim")
            case events.Judged(None, _, fixed, uncovered, is_provisional):
                tests = count(tests_among(fixed, uncovered), "test")
                word = "provisional" if is_provisional else "verified"
                self._say(0, f"{self._label}: {word}, fixes {tests}", "green")
            case events.Judged(fault, message):
                gist = " ".join(filter(None, message.split("\n")[:2]))
                self._say(0, f"{self._label} missed ({fault}): {clip(gist, 200)}", "yellow")
            case events.Escalated(_, reason, str() as model):
                self._say(0, f"closeloop: {reason} Escalating to {model}.")

    def _say(self, verbosity: int, line: str, style: str = "") -> None:
        if self._verbosity >= verbosity:
            self._terminal.paragraph(line, style)
