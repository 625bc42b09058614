"""Offers the patches that earlier sessions found, so that they are not paid for twice."""

from dataclasses import dataclass
from itertools import chain

from ..llm.budget import Budget
from ..patches import Patch
from ..records import Deletion, Edit, Move, Proposal, Replacement
from ..sessions.memory import Memory
from .builtin.search import SUGGESTION
from .protocol import Task, Turn


@dataclass(frozen=True)
class Recall:
    """Recall is the fixer that proposes saved fixes, then patches that awaited permission."""

    memory: Memory
    key = "an earlier session"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        """Propose the first saved patch that has not been tried on this group yet."""
        tried = {attempt.proposal.edits for attempt in task.history}
        # Skip the built-in search's suggestions: they cost nothing, and would keep a model from
        # being asked.
        verified = (
            (fix.explanation, patch)
            for fix, patch in self.memory.saved_fixes(task.tests, task.tree)
            if all(flag.rule != SUGGESTION for flag in fix.flags)
        )
        for explanation, patch in chain(verified, self.memory.held_patches(task.tests, task.tree)):
            if (edits := _as_edits(patch)) not in tried:
                return Turn(self.key, (Proposal(edits, explanation),), self, budget)
        return Turn(self.key, (), self, budget)


def _as_edits(patch: Patch) -> tuple[Edit, ...]:
    """Express a patch as a proposal's edits, each of which covers a whole file."""
    return (
        *(Deletion(change.path) for change in patch.deletions),
        *(Move(old.path, path) for path, old in patch.moves.items()),
        *(Replacement(c.path, c.old.text, c.new.text) for c in patch.edited),
    )
