"""Opens the session's models, and is the one place where a request is paid for."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from ..core.clock import Clock
from ..core.platforms import words_of
from ..core.text import clip
from ..events import Answered, Emit, ModelChosen, Noted, Working
from ..records import Halt, Message, Model, Price, Reply, Request
from ..settings import DEFAULT_MODEL, Settings
from . import discovery, prices
from .budget import CHARACTERS_PER_TOKEN, Budget, tokens_in
from .command import CommandModel, RunCommand
from .connection import Connection
from .endpoint import Endpoint, Lost, Overflow
from .hook_model import HookModel
from .sdk import Sdk

LARGEST_REPLY = 2_000_000  # In characters. A longer reply is not read.
_SCRIPT_SUFFIXES = (".py", ".sh", ".js")  # `python tools/ask.py` is named "ask", not "python".
_FEW_PARAMETERS = 3e9  # A model with a small window and fewer parameters counts as weak.
_SHORT_REPLY = 400  # The tokens that a short reply may take beyond the size of its prompt.
_LONGEST_REPLY = 128_000  # In tokens. A reply limit this high is not doubled again.
# Where the user sets `input_price`, a cache write costs this multiple, as at the large vendors.
_CACHE_WRITE_FACTOR = 1.25
# A server that counts less than this share of a prompt's estimated tokens has probably cut it.
_TRUNCATION_RATIO = 0.4
_LOST_NOTE = (
    "A reply was lost on the way. It may be billed all the same, so it is counted by estimate."
)


class Models:
    """Models gives access to each model of a session, connecting to it on first use.

    `names` lists them in the order of escalation, and is empty if no model is set up. A name of
    None leaves the choice to the hook, the command or the endpoint. `from_hook` returns the user's
    own model for a name, or None.
    """

    def __init__(
        self,
        settings: Settings,
        sdk: Sdk | None,
        from_hook: Callable[[str | None], Model | None],
        clock: Clock,
        emit: Emit,
        run_command: RunCommand | None = None,
    ) -> None:
        self._settings = settings
        self._sdk = sdk
        self._clock = clock
        self._emit = emit
        self._first_hook_model = from_hook(settings.model)
        self._from_hook = from_hook
        self._connections: dict[str | None, Connection] = {}
        command = settings.model_command
        self._command = CommandModel(command, run_command) if command and run_command else None
        has_any = sdk or self._first_hook_model or self._command
        self.names = (settings.model, *settings.escalate_to) if has_any else ()

    def connect(self, wanted: str | None) -> Connection:
        """Return the connection to the model of this name, opening it if this is its first use."""
        if wanted not in self._connections:
            self._emit(Working("reaching the model"))
            self._connections[wanted] = self._open(wanted)
        return self._connections[wanted]

    def named(self, name: str) -> dict[str | None, Connection]:
        """Return the open connection that has this name, if any, under the name that opened it."""
        return {wanted: one for wanted, one in self._connections.items() if one.name == name}

    def _open(self, wanted: str | None) -> Connection:
        """Find a model, work out its price and prompt size, and announce it to the user."""
        settings, is_first = self._settings, wanted == self._settings.model
        name, where, model, known = self._resolve_model(wanted)
        window = settings.context_window or known.get("window")
        price = Price(*known["price"]) if "price" in known else None
        # The user's prices override the first model's. For later models they only fill a gap.
        if (rate := settings.input_price) is not None and (price is None or is_first):
            price = Price(rate, settings.output_price or 0, rate, _CACHE_WRITE_FACTOR * rate)
        self._emit(ModelChosen(name, where, window, price is not None))
        tokens = min(settings.context_tokens, window // 2) if window else settings.context_tokens
        characters = int(tokens * CHARACTERS_PER_TOKEN)
        connection = Connection(name, model, price, window, characters, settings.max_reply_tokens)
        connection.may_grow = "context_tokens" not in settings.origins
        if self._sdk and isinstance(model, Endpoint) and connection.is_small:
            parameters = discovery.parameters_of(name, self._sdk, self._clock)
            connection.is_weak = 0 < parameters < _FEW_PARAMETERS
        return connection

    def _resolve_model(self, wanted: str | None) -> tuple[str, str, Model, dict[str, Any]]:
        """Return a model's name, its location, the model, and its `price` and `window` if known.

        The user's hook goes first, then `model_command` (for the first model only), then the
        endpoint.
        """
        settings, sdk, clock = self._settings, self._sdk, self._clock
        from_hook = self._first_hook_model if wanted == settings.model else self._from_hook(wanted)
        if from_hook is not None:
            known = prices.look_up(wanted) if wanted else {}
            known["window"] = getattr(from_hook, "window", None) or known.get("window")
            name = wanted or type(from_hook).__name__
            return name, "a pytest_closeloop_model hook", HookModel(from_hook, clock), known
        if self._command and wanted == settings.model:
            command = self._command.command
            program, *arguments = (PurePath(word) for word in words_of(command))
            script = next((word for word in arguments if word.suffix in _SCRIPT_SUFFIXES), program)
            name = wanted or script.stem
            known = prices.look_up(wanted) if wanted else {}
            return name, f"the command `{command}`", self._command, known
        if sdk is None or (sdk.is_openai and not sdk.key):
            raise Halt(
                "endpoint_error",
                f"There is no API key for {wanted or 'the model'}. Set OPENAI_API_KEY, or base_url "
                "for another server.",
            )
        name = wanted or (DEFAULT_MODEL if sdk.is_openai else discovery.only_model(sdk, clock))
        window = settings.context_window or discovery.window_of(name, sdk, clock)
        known = sdk.price(name, clock) | ({"window": window} if window else {})
        return name, sdk.route(clock), Endpoint(sdk, name, settings, clock, self._emit), known

    def request(
        self,
        connection: Connection,
        messages: tuple[Message, ...],
        temperature: float,
        budget: Budget,
        *,
        brief: bool,
    ) -> Request:
        """Build a request whose reply limit fits the model's window and the budget.

        Raise Halt if the budget allows none. `brief` asks for a short reply, such as one function.
        A temperature of 0 is left to the endpoint, unless the user set it or `brief` is true.
        """
        characters = sum(len(message.content) for message in messages)
        wanted = connection.reply_tokens
        if brief:
            wanted = min(wanted, _SHORT_REPLY + tokens_in(characters))
        if connection.window:
            wanted = min(wanted, max(connection.window - tokens_in(characters), 64))
        allowed = budget.allowance(characters, wanted, connection.price)
        needs_temperature = brief or temperature > 0 or "temperature" in self._settings.origins
        return Request(messages, allowed, temperature, self._clock.remaining(), needs_temperature)

    def ask(
        self, connection: Connection, request: Request, budget: Budget
    ) -> tuple[Reply | BaseException, Budget]:
        """Send a request, again if its reply is lost, and return the reply and the new budget.

        An Overflow, Halt or KeyboardInterrupt is returned in place of the reply and not raised,
        because lost replies before it may already have been charged to the budget.
        """
        price = connection.price
        while True:
            self._emit(Working(f"asking {connection.name}"))
            try:
                allowed = budget.allowance(request.characters, request.max_tokens, price)
                request = replace(request, max_tokens=allowed)
                answer = connection.model.complete(request)
                break
            except Lost as lost:
                budget = budget.charged(request, lost.estimate, price, was_lost=True)
                self._emit(Noted(_LOST_NOTE))
                if lost.ending:
                    return lost.ending, budget
            except (Overflow, Halt, KeyboardInterrupt) as error:
                return error, budget
        reply = Reply(answer) if isinstance(answer, str) else answer
        budget = budget.charged(request, reply, price)
        text = clip(reply.text, LARGEST_REPLY)
        self._emit(Answered(budget.iterations, text, budget.tokens, budget.cost_usd))
        self._notice_truncation(connection, request, reply)
        return reply, budget

    def make_room_for_thinking(self, connection: Connection, request: Request) -> None:
        """Double the reply limit after reasoning used it all, or tell the user what prevents it."""
        limit, is_set_by_user = request.max_tokens, "max_reply_tokens" in self._settings.origins
        if limit < connection.reply_tokens:
            remedy = "The model's window or the budget allows no more. Lower reasoning_effort."
        elif is_set_by_user or limit >= _LONGEST_REPLY:
            remedy = "Raise max_reply_tokens, or lower reasoning_effort."
        else:
            connection.reply_tokens, remedy = 2 * limit, "The limit was doubled."
        self._emit(Noted(f"Reasoning used up a reply's limit of {limit:,} tokens. {remedy}"))

    def _notice_truncation(self, connection: Connection, request: Request, reply: Reply) -> None:
        """Warn and shrink later prompts if the server seems to have read only part of this one.

        Ollama silently truncates a prompt that exceeds its window. Only its token count shows that.
        """
        read, sent = reply.prompt_tokens, tokens_in(request.characters)
        if read and sent > 1000 and read < _TRUNCATION_RATIO * sent:
            connection.may_grow = False
            connection.characters = min(
                connection.characters, int(read * CHARACTERS_PER_TOKEN * 0.8)
            )
            self._emit(
                Noted(
                    f"The server counted {read:,} of about {sent:,} prompt tokens, so it has "
                    "probably truncated the prompt. Raise its window, or set context_window."
                )
            )
