"""Lines up the fixers for a group: first those that cost nothing, and then each model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..events import Noted
from ..fixers.builtin.rules import Rules
from ..fixers.builtin.search import Mutant, Search
from ..fixers.model.fixer import ModelFixer, ModelServices
from ..fixers.protocol import Fixer, Task
from ..fixers.recall import Recall
from ..guard.hazards import has_effects
from ..runs.protocol import Version
from ..verify.state import SuiteState
from ..verify.verifier import Verifier


@dataclass(frozen=True)
class Lineup:
    verifier: Verifier
    services: ModelServices
    needs_approval: bool  # No edit may run unasked.

    def fixers_for(self, state: SuiteState) -> tuple[Fixer, ...]:
        settings, names = self.services.settings, self.services.models.names
        fixers: list[Fixer] = [Recall(self.services.memory)]
        if settings.builtin != "off":
            fixers.append(Rules())
        if settings.builtin == "first" or (settings.builtin == "auto" and not names):
            screen = partial(self._screen, state)
            fixers.append(Search(screen, has_effects, settings.search_seconds))
        return (*fixers, *(ModelFixer(name, self.services) for name in names))

    def _screen(
        self, state: SuiteState, task: Task, mutants: Sequence[Mutant], seconds: float
    ) -> list[Mutant] | None:
        """Return the mutants that pass a quick trial, or None if each must be judged in full."""
        # Screening would run them all unasked, so with approval each is a candidate of its own.
        unasked = () if self.needs_approval else mutants
        versions = [Version(mutant.path, mutant.text, (mutant.name,)) for mutant in unasked]
        survivors = self.verifier.screen(versions, task.tests, state, seconds)
        if survivors.obstacle:
            self.services.emit(Noted(f"The built-in search was held back: {survivors.obstacle}."))
        elif self.needs_approval:
            return None
        return [mutants[number] for number in survivors.passing]
