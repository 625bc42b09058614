"""A fixer that offers what an earlier session found, so that it is not paid for twice."""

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
    memory: Memory
    key = "an earlier session"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        tried = {attempt.proposal.edits for attempt in task.history}
        # A suggestion cost nothing, and must not stand in the way of a model.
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
    return (
        *(Deletion(change.path) for change in patch.deletions),
        *(Move(old.path, path) for path, old in patch.moves.items()),
        *(Replacement(c.path, c.old.text, c.new.text) for c in patch.edited),
    )
