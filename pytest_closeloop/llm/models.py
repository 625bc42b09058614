"""The session's models, and the one place where a request is paid for."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.clock import Clock
from ..core.text import clip
from ..events import Answered, Emit, ModelChosen, Noted, Working
from ..records import Halt, Message, Model, Price, Reply, Request
from ..settings import DEFAULT_MODEL, Settings
from . import discovery, prices
from .budget import CHARACTERS_PER_TOKEN, Budget, tokens_in
from .endpoint import Endpoint, Overflow
from .hook_model import HookModel
from .sdk import Sdk

SMALL_WINDOW = 8192
_FEW_PARAMETERS = 3e9
_GROWTH = 3
LARGEST_REPLY = 2_000_000  # Characters. A longer one is not read.
_SMALLEST_PROMPT = 1500  # Characters.
_SHORT_REPLY = 400  # Tokens, for one function from a small model.
_TRUNCATED = 0.4  # Of the estimate: a server that counts fewer tokens did not read them all.


@dataclass
class Connection:
    name: str
    model: Model
    price: Price | None
    window: int | None
    characters: int  # The size of a first prompt. It shrinks if the server says that it must.
    may_grow: bool = False  # For a prompt about several groups.
    is_weak: bool = False  # Its server reports few parameters.

    @property
    def is_small(self) -> bool:
        return self.window is not None and self.window <= SMALL_WINDOW

    @property
    def most_characters(self) -> int:
        """The longest conversation that leaves room in the window for a reply."""
        return int((self.window or 10**9) * 0.7 * CHARACTERS_PER_TOKEN)

    def grown_characters(self, budget: Budget) -> int:
        """The size of a first prompt about several groups. It leaves budget for more requests."""
        most = min(self.most_characters // 2, budget.characters_left(self.price) // _GROWTH**2)
        return max(self.characters, min(_GROWTH * self.characters, most) if self.may_grow else 0)

    def shrink_below(self, refused: int, overflow: Overflow) -> None:
        """Halves the size of prompts, after one of `refused` characters did not fit."""
        size = min(self.characters, refused)
        if size <= _SMALLEST_PROMPT:
            message = f"Even the smallest prompt is too long for {self.name}: {overflow}"
            raise Halt("endpoint_error", message)
        self.characters, self.may_grow = size // 2, False
        # The reply counts against the window too, so its limit has to come down as well.
        self.window = min(self.window or 10**9, max(size // 2, 2 * _SMALLEST_PROMPT))


class Models:
    def __init__(
        self,
        settings: Settings,
        sdk: Sdk | None,
        from_hook: Callable[[str | None], Model | None],
        clock: Clock,
        emit: Emit,
    ) -> None:
        self._settings = settings
        self._sdk = sdk
        self._clock = clock
        self._emit = emit
        self._first = from_hook(settings.model)
        self._from_hook = from_hook
        self._connections: dict[str | None, Connection] = {}
        self.names = (settings.model, *settings.escalate_to) if sdk or self._first else ()

    def connect(self, wanted: str | None) -> Connection:
        if wanted not in self._connections:
            self._emit(Working("reaching the model"))
            self._connections[wanted] = self._open(wanted)
        return self._connections[wanted]

    def _open(self, wanted: str | None) -> Connection:
        settings, sdk = self._settings, self._sdk
        own = self._first if wanted == settings.model else self._from_hook(wanted)
        model: Model
        if own is not None:
            name, where = wanted or type(own).__name__, "a pytest_closeloop_model hook"
            model, window = HookModel(own, self._clock), getattr(own, "window", None)
            known = prices.look_up(wanted) if wanted else {}
        elif sdk is None or (sdk.is_openai and not sdk.key):
            raise Halt(
                "endpoint_error",
                f"There is no API key for {wanted or 'the model'}. Set OPENAI_API_KEY, or base_url "
                "for another server.",
            )
        else:
            default = DEFAULT_MODEL if sdk.is_openai else None
            name = wanted or default or discovery.only_model(sdk, self._clock)
            model = Endpoint(sdk, name, settings.api, self._clock, self._emit)
            where = sdk.address
            window = settings.context_window or discovery.window_of(name, sdk, self._clock)
            known = sdk.price(name, self._clock)
        window = settings.context_window or window or known.get("window")
        price = Price(*known["price"]) if "price" in known else None
        if settings.input_price is not None and (price is None or wanted == settings.model):
            price = Price(settings.input_price, settings.output_price or 0, settings.input_price)
        self._emit(ModelChosen(name, where, window, price is not None))
        tokens = min(settings.context_tokens, window // 2) if window else settings.context_tokens
        connection = Connection(name, model, price, window, int(tokens * CHARACTERS_PER_TOKEN))
        connection.may_grow = "context_tokens" not in settings.origins
        if sdk and own is None and connection.is_small and settings.brief == "auto":
            parameters = discovery.parameters_of(name, sdk, self._clock)
            connection.is_weak = 0 < parameters < _FEW_PARAMETERS
        return connection

    def request(
        self,
        connection: Connection,
        messages: tuple[Message, ...],
        temperature: float,
        budget: Budget,
        *,
        brief: bool,
    ) -> Request:
        """Raises Halt if a budget does not allow it. `brief` asks for a short reply."""
        characters = sum(len(message.content) for message in messages)
        wanted = self._settings.max_reply_tokens
        if brief:
            wanted = min(wanted, _SHORT_REPLY + tokens_in(characters))
        if connection.window:
            wanted = min(wanted, max(connection.window - tokens_in(characters), 64))
        allowed = budget.allowance(characters, wanted, connection.price)
        return Request(messages, allowed, temperature, self._clock.left())

    def ask(self, connection: Connection, request: Request, budget: Budget) -> tuple[Reply, Budget]:
        self._emit(Working(f"asking {connection.name}"))
        answer = connection.model.complete(request)
        reply = Reply(answer) if isinstance(answer, str) else answer
        budget = budget.charged(request.characters, request.max_tokens, reply, connection.price)
        self._emit(
            Answered(
                budget.iterations,
                clip(reply.text, LARGEST_REPLY),
                budget.tokens,
                budget.cost_usd,
            )
        )
        read, sent = reply.prompt_tokens, tokens_in(request.characters)
        if read and sent > 1000 and read < _TRUNCATED * sent:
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
        return reply, budget
