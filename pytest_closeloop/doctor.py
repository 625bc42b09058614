"""`closeloop doctor`: the effective settings, and a try of the endpoint."""

import os
from contextlib import closing
from pathlib import Path

from .clock import Clock
from .events import Event, ModelChosen
from .fixers.model.endpoint import Overflow
from .fixers.model.relay import Relay
from .loop.models import Models
from .records import Halt, Message
from .redact import Redactor
from .sensitive import in_variables
from .settings import KEYS, load
from .ui.terminal import Terminal

_SECONDS = 180  # A local model may have to load first.


def examine(terminal: Terminal, root: Path) -> int:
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
            "To connect a model, set OPENAI_API_KEY, or base_url for a local server."
        )
        return 0

    def announce(event: Event) -> None:
        if isinstance(event, ModelChosen):
            terminal.say(f"Model {event.model} at {event.endpoint}", "bold")

    with closing(Relay(settings, os.environ, root)) as relay:
        redact.learn(in_variables([("KEY", relay.key)]))
        models = Models(settings, relay, lambda name: None, Clock(_SECONDS), announce)
        try:
            for name in models.names:
                _try(terminal, models, name, relay)
        except (Halt, Overflow) as error:
            terminal.paragraph(redact(str(error)), "bold red")
            return 1
    return 0


def _try(terminal: Terminal, models: Models, name: str | None, relay: Relay) -> None:
    connection = models.connect(name)
    price, window = connection.price, connection.window
    terminal.say(f"  key     {f'from {relay.key_variable}' if relay.key else 'none is sent'}")
    size = f"{window:,} tokens" if window else "unknown; context_window sets it"
    brief = ", so it gets the short brief" if connection.is_small else ""
    terminal.say(f"  window  {size}{brief}")
    rates = f"${price.input:g} in, ${price.output:g} out, per million tokens" if price else ""
    terminal.say(f"  price   {rates or 'unknown, so only max_tokens limits the spending'}")
    question = (Message("user", "Reply with the one word: ready"),)
    connection.model.complete(models.request(connection, question, 0, brief=True))
    terminal.say("  It answers.", "green")


def _as_toml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
