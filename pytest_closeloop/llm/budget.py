"""Iterations, tokens and dollars. A request is sent only if its estimate fits."""

import math
from dataclasses import dataclass, replace

from ..records import Halt, Price, Reply, Request
from ..settings import Settings

CHARACTERS_PER_TOKEN = 3.5  # Code is denser than prose.
_SHORTEST_REPLY = 200  # Tokens. With room for less, a request is wasted.


def tokens_in(characters: int) -> int:
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


@dataclass(frozen=True)
class Budget:
    settings: Settings
    iterations: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    _tokens_per_character: float = 0.0  # As the server last counted.
    _overrun: int = 0  # The longest reply of a server that ignores the limit that it is sent.

    @property
    def iterations_left(self) -> int:
        return self.settings.max_iterations - self.iterations

    def characters_left(self, price: Price | None) -> int:
        """How much prompt the rest of the budget would pay for."""
        tokens: float = self.settings.max_tokens - self.tokens
        if price and price.input:
            money = self.settings.max_cost_usd - (self.cost_usd or 0)
            tokens = min(tokens, money * 1e6 / price.input)
        return int(tokens * CHARACTERS_PER_TOKEN)

    def allowance(self, characters: int, wanted: int, price: Price | None) -> int:
        """The most tokens that a reply to a prompt of this size may take."""
        settings = self.settings
        if self.iterations_left <= 0:
            raise Halt(
                "max_iterations",
                f"The cap of max_iterations = {settings.max_iterations} is reached. Raise it, or "
                "run again: the next session is told what was tried.",
            )
        prompt = self._prompt_tokens(characters)
        least = max(min(_SHORTEST_REPLY, wanted), self._overrun)
        room = settings.max_tokens - self.tokens - prompt
        if room < least:
            raise Halt(
                "budget",
                f"The next request would pass max_tokens = {settings.max_tokens:,}, with "
                f"{self.tokens:,} used. Raise it to go on.",
            )
        if price and (price.input or price.output):
            spent = self.cost_usd or 0.0
            money = (settings.max_cost_usd - spent) * 1e6 - prompt * price.dearest_input
            if money < least * price.output:
                raise Halt(
                    "budget",
                    f"The next request would pass max_cost_usd = {settings.max_cost_usd:g}, with "
                    f"${spent:.2f} spent. Raise it to go on.",
                )
            room = min(room, int(money / price.output)) if price.output else room
        return min(wanted, room)

    def charged(
        self, request: Request, reply: Reply, price: Price | None, *, was_lost: bool = False
    ) -> "Budget":
        """The budget after one more reply. Counts that the server left out are estimated."""
        characters, allowed = request.characters, request.max_tokens
        prompt = reply.prompt_tokens or self._prompt_tokens(characters)
        unseen = allowed if reply.cut_off else 0  # It went on thinking to the limit.
        written = reply.completion_tokens or max(tokens_in(len(reply.text)), unseen)
        cost = reply.cost_usd
        if cost is None and price:
            cached = min(reply.cached_tokens, prompt)
            stored = min(reply.cache_write_tokens, prompt - cached)
            read = (prompt - cached - stored) * price.input + cached * price.cached
            cost = (read + stored * price.dearest_input + written * price.output) / 1e6
        return replace(
            self,
            iterations=self.iterations + (not was_lost),
            tokens=self.tokens + prompt + written,
            cost_usd=self.cost_usd if cost is None else (self.cost_usd or 0) + cost,
            _tokens_per_character=prompt / max(characters, 1),
            _overrun=max(self._overrun, written if written > allowed else 0),
        )

    def _prompt_tokens(self, characters: int) -> int:
        return max(tokens_in(characters), math.ceil(characters * self._tokens_per_character - 1e-6))
