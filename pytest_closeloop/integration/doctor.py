"""Implements `closeloop doctor`, which tries each model and prints the effective settings."""

import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ..core.clock import Clock
from ..core.redact import Redactor
from ..core.sensitive import in_variables
from ..events import Event, ModelChosen, Noted
from ..llm.budget import Budget
from ..llm.endpoint import Endpoint, Overflow
from ..llm.models import Models
from ..llm.sdk import Sdk
from ..records import Halt, Message
from ..runs.model_command import run_in_an_empty_folder
from ..settings import KEYS, Settings, load
from ..ui.terminal import Terminal

_SECONDS = 180  # A local model may have to load first.


def run_doctor(terminal: Terminal, root: Path, *, lists_all: bool = False) -> int:
    """Ask each model a question, list the changed settings, and return the exit status."""
    settings, redact = load(root, os.environ), Redactor(in_variables(os.environ.items()))
    try:
        settings.check_against(root, os.environ)
        return _try_models(terminal, settings, root, redact)
    finally:
        _show_settings(terminal, settings, root, redact, lists_all=lists_all)


def _show_settings(
    terminal: Terminal, settings: Settings, root: Path, redact: Redactor, *, lists_all: bool
) -> None:
    """Print settings with their origins: all, or those that differ from their defaults."""
    # Unlike the default, a temperature of 0 that the user has set is sent.
    changed = [
        k for k in settings.origins if getattr(settings, k) != KEYS[k].default or k == "temperature"
    ]
    terminal.say()
    terminal.say(f"Settings for {root}", "bold")
    for key in (key for key in KEYS if lists_all or key in changed):
        value, origin = getattr(settings, key), settings.origins.get(key, "default")
        shown = "not set" if value in (None, ()) else redact(_as_toml(value))
        shown = "not sent" if (key, origin) == ("temperature", "default") else shown
        terminal.say(f"  {key:<18} {shown:<34} {origin}", "dim" if origin == "default" else "")
    if not lists_all:
        rest = "The others have" if changed else "All have"
        terminal.say(f"  {rest} their defaults. `closeloop doctor --all` lists them.", "dim")


def _try_models(terminal: Terminal, settings: Settings, root: Path, redact: Redactor) -> int:
    """Say whether each model answers, and return the exit status."""
    if not settings.uses_model(os.environ):
        terminal.paragraph(
            "No model is set, so the built-in fixer works alone, unless a hook supplies one. "
            "To connect a model, set OPENAI_API_KEY, base_url for a local server, or model_command."
        )
        return 0

    def announce(event: Event) -> None:
        if isinstance(event, ModelChosen):
            terminal.say(redact(f"Model {event.model} at {event.endpoint}"), "bold")
        elif isinstance(event, Noted):
            terminal.paragraph(redact(event.message), "yellow", 2)

    with ExitStack() as stack:
        sdk, clock = None, Clock(_SECONDS)
        if settings.uses_endpoint(os.environ):
            sdk = stack.enter_context(closing(Sdk(settings, os.environ, root)))
            redact.learn(in_variables([("KEY", sdk.key)]))
        run_command = partial(run_in_an_empty_folder, root, os.environ, clock)
        models = Models(settings, sdk, lambda name: None, clock, announce, run_command)
        try:
            for name in dict.fromkeys([*models.names, *filter(None, [settings.challenge_model])]):
                _try_model(terminal, models, name, sdk, Budget(settings))
        except (Halt, Overflow) as error:
            terminal.paragraph(redact(f"The model does not work. {error}"), "bold red")
            return 1
    return 0


def _try_model(
    terminal: Terminal, models: Models, name: str | None, sdk: Sdk | None, budget: Budget
) -> None:
    """Send a model one short request, and print what is known about it. Raise if that fails."""
    connection = models.connect(name)
    question = (Message("user", "Reply with the one word: ready"),)
    answer, _ = models.ask(
        connection, models.request(connection, question, 0, budget, brief=True), budget
    )
    if isinstance(answer, BaseException):
        raise answer
    terminal.say("  It answers.", "green")
    price, window = connection.price, connection.window
    if sdk and isinstance(connection.model, Endpoint):
        terminal.say(f"  key     {f'from {sdk.key_variable}' if sdk.key else 'not set'}")
    size = f"{window:,} tokens" if window else "unknown; context_window sets it"
    terminal.say(f"  window  {size}")
    if connection.is_weak and budget.settings.brief == "auto":
        terminal.say("  brief   short, since the model is small; the setting brief changes that")
    rates = f"${price.input:g} in, ${price.output:g} out, per million tokens" if price else ""
    terminal.say(f"  price   {rates or 'unknown, so only max_tokens limits the spending'}")


def _as_toml(value: object) -> str:
    """Format a value for display, with lists and booleans as TOML writes them."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
