"""Holds one model, and what the session has learnt of its limits."""

from dataclasses import dataclass

from ..records import Halt, Model, Price
from .budget import CHARACTERS_PER_TOKEN, Budget
from .endpoint import Overflow

_SMALL_WINDOW = 8192  # In tokens. A model with no more than this may get the short brief.
_SMALLEST_PROMPT = 1500  # In characters. If a prompt of this size overflows, the session ends.
_GROWTH = 3  # A prompt about several groups may be this many times the normal size.


@dataclass
class Connection:
    """A Connection is a model with its price, and size limits that adapt to its answers."""

    name: str
    model: Model
    price: Price | None
    window: int | None  # The context window in tokens, if it is known.
    characters: int  # The size of a first prompt. It shrinks if the server says that it must.
    reply_tokens: int  # The limit of a reply. It grows if the model's reasoning uses it all up.
    may_grow: bool = False  # Whether a prompt about several groups may exceed `characters`.
    # Whether the server reports so few parameters that the short brief is used.
    is_weak: bool = False

    @property
    def is_small(self) -> bool:
        return self.window is not None and self.window <= _SMALL_WINDOW

    @property
    def most_characters(self) -> int:
        """Return the size of the longest conversation that leaves 30% of the window for a reply."""
        return int((self.window or 10**9) * 0.7 * CHARACTERS_PER_TOKEN)

    def grown_characters(self, budget: Budget) -> int:
        """Return the size allowed for a first prompt about several groups.

        It exceeds the normal size only as far as half the longest conversation and a ninth of the
        remaining budget allow, so that further requests still fit.
        """
        most = min(self.most_characters // 2, budget.characters_left(self.price) // _GROWTH**2)
        return max(self.characters, min(_GROWTH * self.characters, most) if self.may_grow else 0)

    def shrink_below(self, refused: int, overflow: Overflow) -> None:
        """Halve the size of prompts, after one of `refused` characters did not fit the window."""
        size = min(self.characters, refused)
        if size <= _SMALLEST_PROMPT:
            message = f"Even the smallest prompt is too long for {self.name}: {overflow}"
            raise Halt("endpoint_error", message)
        self.characters, self.may_grow = size // 2, False
        # The reply counts against the window too, so its limit has to come down as well.
        self.window = min(self.window or 10**9, max(size // 2, 2 * _SMALLEST_PROMPT))
