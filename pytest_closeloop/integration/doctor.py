"""`closeloop doctor`: the effective settings, and a try of the endpoint."""

import os
from contextlib import closing
from pathlib import Path

from ..core.clock import Clock
from ..core.redact import Redactor
from ..core.sensitive import in_variables
from ..events import Event, ModelChosen
from ..llm.budget import Budget
from ..llm.endpoint import Overflow
from ..llm.models import Models
from ..llm.sdk import Sdk
from ..records import Halt, Message
from ..settings import KEYS, load
from ..ui.terminal import Terminal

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

    with closing(Sdk(settings, os.environ, root)) as sdk:
        redact.learn(in_variables([("KEY", sdk.key)]))
        models = Models(settings, sdk, lambda name: None, Clock(_SECONDS), announce)
        try:
            for name in models.names:
                _try(terminal, models, name, sdk, Budget(settings))
        except (Halt, Overflow) as error:
            terminal.paragraph(redact(str(error)), "bold red")
            return 1
    return 0


def _try(terminal: Terminal, models: Models, name: str | None, sdk: Sdk, budget: Budget) -> None:
    connection = models.connect(name)
    price, window = connection.price, connection.window
    terminal.say(f"  key     {f'from {sdk.key_variable}' if sdk.key else 'none is sent'}")
    size = f"{window:,} tokens" if window else "unknown; context_window sets it"
    terminal.say(f"  window  {size}")
    if connection.is_weak:
        terminal.say("  brief   short, since the model is small; the setting brief changes that")
    rates = f"${price.input:g} in, ${price.output:g} out, per million tokens" if price else ""
    terminal.say(f"  price   {rates or 'unknown, so only max_tokens limits the spending'}")
    question = (Message("user", "Reply with the one word: ready"),)
    connection.model.complete(models.request(connection, question, 0, budget, brief=True))
    terminal.say("  It answers.", "green")


def _as_toml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
