"""Counts iterations, tokens and dollars. A request is sent only if its estimate fits the caps."""

import math
from dataclasses import dataclass, replace

from ..records import Halt, Price, Reply, Request
from ..settings import Settings

CHARACTERS_PER_TOKEN = 3.5  # For estimates. Code takes more tokens than prose of the same length.
_SHORTEST_REPLY = 200  # In tokens. A request that leaves less room for its reply is wasted.


def tokens_in(characters: int) -> int:
    """Estimate how many tokens a text of this many characters takes."""
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


@dataclass(frozen=True)
class Budget:
    """A Budget is what a session has spent so far, with the settings that cap it."""

    settings: Settings
    iterations: int = 0
    tokens: int = 0
    cost_usd: float | None = None  # None until a reply has a known cost.
    # The ratio for the last prompt, to improve the next estimate.
    _tokens_per_character: float = 0.0
    # The tokens of the longest reply that exceeded its limit. Some servers ignore the limit, so
    # later requests must leave room for that many.
    _overrun: int = 0
    # The cost of the dearest reply. Without a price, the next one is taken to cost as much.
    _dearest: float = 0.0

    @property
    def iterations_left(self) -> int:
        return self.settings.max_iterations - self.iterations

    def out_of_requests(self) -> Halt:
        """Return the ending of a session that has no request left."""
        return Halt(
            "max_iterations",
            f"The cap of max_iterations = {self.settings.max_iterations} is reached. Raise it, or "
            "run again: the next session is told what was tried.",
        )

    def characters_left(self, price: Price | None) -> int:
        """Return how many characters of prompt the rest of the budget would pay for."""
        tokens: float = self.settings.max_tokens - self.tokens
        if price and price.input:
            money = self.settings.max_cost_usd - (self.cost_usd or 0)
            tokens = min(tokens, money * 1e6 / price.input)
        return int(tokens * CHARACTERS_PER_TOKEN)

    def allowance(self, characters: int, wanted: int, price: Price | None) -> int:
        """Return the most tokens that a reply may take, or raise Halt if a cap forbids asking.

        `characters` is the size of the prompt, and `wanted` is the reply limit if no cap
        interferes.
        """
        settings = self.settings
        if self.iterations_left <= 0:
            raise self.out_of_requests()
        prompt = self._prompt_tokens(characters)
        shortest_reply = max(min(_SHORTEST_REPLY, wanted), self._overrun)
        room = settings.max_tokens - self.tokens - prompt
        if room < shortest_reply:
            raise Halt(
                "budget",
                f"The next request would exceed max_tokens = {settings.max_tokens:,}, with "
                f"{self.tokens:,} used. Raise it to go on.",
            )
        if price and (price.input or price.output):
            asking, per_token = prompt * price.dearest_input, price.output
        else:
            asking, per_token = self._dearest * 1e6, 0.0
        spent = self.cost_usd or 0.0
        microdollars = (settings.max_cost_usd - spent) * 1e6 - asking
        if microdollars < shortest_reply * per_token:
            raise Halt(
                "budget",
                f"The next request would exceed max_cost_usd = {settings.max_cost_usd:g}, "
                f"with ${spent:.2f} spent. Raise it to go on.",
            )
        return min(wanted, room, int(microdollars / per_token) if per_token else room)

    def charged(
        self, request: Request, reply: Reply, price: Price | None, *, was_lost: bool = False
    ) -> "Budget":
        """Return the budget after one more reply, estimating any count that the server left out.

        A reply that `was_lost` costs tokens and money, but no iteration.
        """
        characters, allowed = request.characters, request.max_tokens
        prompt = reply.prompt_tokens or self._prompt_tokens(characters)
        # A reply that was cut off used its whole limit, even if all of it was hidden reasoning.
        hidden_tokens = allowed if reply.cut_off else 0
        written = reply.completion_tokens or max(tokens_in(len(reply.text)), hidden_tokens)
        cost = reply.cost_usd
        if cost is None and price:
            cached = min(reply.cached_tokens, prompt)
            cache_writes = min(reply.cache_write_tokens, prompt - cached)
            input_cost = (prompt - cached - cache_writes) * price.input + cached * price.cached
            cost = (input_cost + cache_writes * price.dearest_input + written * price.output) / 1e6
        return replace(
            self,
            iterations=self.iterations + (not was_lost),
            tokens=self.tokens + prompt + written,
            cost_usd=self.cost_usd if cost is None else (self.cost_usd or 0) + cost,
            _dearest=max(self._dearest, cost or 0.0),
            _tokens_per_character=prompt / max(characters, 1),
            _overrun=max(self._overrun, written if written > allowed else 0),
        )

    def _prompt_tokens(self, characters: int) -> int:
        """Estimate a prompt's tokens by the higher of the default ratio and the last prompt's."""
        return max(tokens_in(characters), math.ceil(characters * self._tokens_per_character - 1e-6))
