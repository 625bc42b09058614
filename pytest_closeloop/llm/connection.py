"""One model, and what the session has learnt of its limits."""

from dataclasses import dataclass

from ..records import Halt, Model, Price
from .budget import CHARACTERS_PER_TOKEN, Budget
from .endpoint import Overflow

_SMALL_WINDOW = 8192
_SMALLEST_PROMPT = 1500  # Characters.
_GROWTH = 3


@dataclass
class Connection:
    name: str
    model: Model
    price: Price | None
    window: int | None
    characters: int  # The size of a first prompt. It shrinks if the server says that it must.
    reply_tokens: int  # The limit of a reply. It grows for a model that thinks beyond it.
    may_grow: bool = False  # For a prompt about several groups.
    is_weak: bool = False  # Its server reports few parameters.

    @property
    def is_small(self) -> bool:
        return self.window is not None and self.window <= _SMALL_WINDOW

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
