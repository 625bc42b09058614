"""Implements `closeloop doctor`, which prints the effective settings and tries each model."""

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
from ..settings import KEYS, load
from ..ui.terminal import Terminal

_SECONDS = 180  # A local model may have to load first.


def run_doctor(terminal: Terminal, root: Path) -> int:
    """Print each setting with its origin, ask each model a question, and return the exit status."""
    settings = load(root, os.environ)
    redact = Redactor(in_variables(os.environ.items()))
    terminal.say(f"Settings for {root}", "bold")
    for key in KEYS:
        value, origin = getattr(settings, key), settings.origins.get(key, "default")
        shown = "not set" if value in (None, ()) else redact(_as_toml(value))
        terminal.say(f"  {key:<18} {shown:<34} {origin}", "dim" if origin == "default" else "")
    settings.check_against(root, os.environ)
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
            terminal.paragraph(redact(str(error)), "bold red")
            return 1
    return 0


def _try_model(
    terminal: Terminal, models: Models, name: str | None, sdk: Sdk | None, budget: Budget
) -> None:
    """Print what is known about a model and send it one short request. Raise if that fails."""
    connection = models.connect(name)
    price, window = connection.price, connection.window
    if sdk and isinstance(connection.model, Endpoint):
        terminal.say(f"  key     {f'from {sdk.key_variable}' if sdk.key else 'none is sent'}")
    size = f"{window:,} tokens" if window else "unknown; context_window sets it"
    terminal.say(f"  window  {size}")
    if connection.is_weak and budget.settings.brief == "auto":
        terminal.say("  brief   short, since the model is small; the setting brief changes that")
    rates = f"${price.input:g} in, ${price.output:g} out, per million tokens" if price else ""
    terminal.say(f"  price   {rates or 'unknown, so only max_tokens limits the spending'}")
    question = (Message("user", "Reply with the one word: ready"),)
    answer, _ = models.ask(
        connection, models.request(connection, question, 0, budget, brief=True), budget
    )
    if isinstance(answer, BaseException):
        raise answer
    terminal.say("  It answers.", "green")


def _as_toml(value: object) -> str:
    """Format a value for display, with lists and booleans as TOML writes them."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
