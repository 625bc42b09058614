"""Shows the loop's progress: as plain lines, and on a terminal also as a live status line."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import monotonic

from rich.live import Live
from rich.text import Text

from .. import events
from ..core.text import clip, count
from .terminal import Terminal
from .wording import challenge_news, count_fixed_tests, draft_news, spending

_BAR_WIDTH = 12
_FIRST_SILENCE, _SILENCE = 10, 30  # The seconds between two lines grow from one to the other.
_ALWAYS = -9  # A verbosity so low that `-q` and `-qq` do not hide the line.


class LiveDisplay:
    """A LiveDisplay listens to a session's events, and prints those that the verbosity allows."""

    def __init__(
        self, terminal: Terminal, verbosity: int, *, shows_notes: bool = True, beats: bool = True
    ) -> None:
        """Set up the display. If it `beats` and has no status line, it breaks long silences."""
        self._beats = beats
        self._stopped = Event()
        self._heart: Thread | None = None
        self._shows_notes = shows_notes
        self._terminal = terminal
        self._verbosity = verbosity
        self._started = self._last_said = monotonic()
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
        elif self._beats:
            self._stopped.clear()
            self._heart = Thread(target=self._beat, daemon=True)
            self._heart.start()

    def _beat(self) -> None:
        """Say what is going on whenever nothing has been printed for a while."""
        while not self._stopped.wait(1):
            now = monotonic()
            if now - self._last_said > min(_FIRST_SILENCE + (now - self._started) / 10, _SILENCE):
                working = self._working
                progress = f", {working.done}/{working.total}" if working.total else ""
                with suppress(OSError):  # The reader of a pipe may have gone.
                    line = f"closeloop: {working.stage}{progress}, {now - self._started:.0f} s"
                    self._say(_ALWAYS, line, "dim")

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        if self._heart:
            self._stopped.set()
            self._heart.join()
            self._heart = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hide the status line for a while, so that the user can be asked a question."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _status(self) -> Text:
        """Return the status line: the stage, its progress bar, and the totals so far."""
        working = self._working
        line = clip(working.stage, 50)
        if working.total:
            filled = min(_BAR_WIDTH * working.done // working.total, _BAR_WIDTH)
            line += f" [{'#' * filled:-<{_BAR_WIDTH}}] {working.done}/{working.total}"
        attempt = f"attempt {self._attempt}/{self._cap}" if self._attempt else ""
        totals = ", ".join(
            filter(None, (attempt, f"{monotonic() - self._started:.0f} s", self._spent))
        )
        detail = working.detail.strip()[: self._terminal.console.width - 4]
        rest = f"  {detail}\n{totals}" if detail else totals
        return self._terminal.text(f"{line}\n", "bold") + self._terminal.text(rest, "dim")

    def hear(self, event: events.Event) -> None:
        """Update the status line for an event, and print the event if it is worth a line."""
        match event:
            case events.Working():
                self._working = event
            case events.Started(failures, cap):
                self._cap = cap
                self._say(
                    0, f"closeloop: working on {count(len(failures), 'failure')} in a scratch copy"
                )
            case events.ModelChosen(model, endpoint):
                self._say(_ALWAYS, f"closeloop: sending source to {model} at {endpoint}")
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
            case events.Challenged(ran):
                has_failed = any(test.after == "failed" for test in ran)
                self._say(0, f"challenge tests: {challenge_news(ran)}", "yellow" * has_failed)
            case events.Drafted():
                self._say(0, f"{self._label}: {draft_news(event)}")
            case events.Noted(message) if self._shows_notes and not self._attempt:
                # A note before the first request is shown at once: the user may want to stop before
                # anything is spent.
                self._say(0, f"closeloop: {message}", "yellow")
            case events.StageDone(stage, passed, detail):
                self._label = "last run" if stage.startswith("whole ") else self._label
                self._say(1, f"  {stage}: {'ok' if passed else 'failed'} {detail}".rstrip(), "dim")
            case events.Judged(None, _, fixed, uncovered, is_provisional):
                tests = count(count_fixed_tests(fixed, uncovered), "test")
                word = "provisional" if is_provisional else "verified"
                self._say(0, f"{self._label}: {word}, fixes {tests}", "green")
            case events.Judged(fault, message):
                gist = " ".join(filter(None, message.split("\n")[:2]))
                self._say(0, f"{self._label} missed ({fault}): {clip(gist, 200)}", "yellow")
            case events.Escalated(_, reason, str() as model):
                self._say(0, f"closeloop: Escalating to {model}. {reason}")

    def _say(self, verbosity: int, line: str, style: str = "") -> None:
        """Print a line if the user's verbosity is at least `verbosity`."""
        if self._verbosity >= verbosity:
            self._last_said = monotonic()
            self._terminal.paragraph(line, style)
