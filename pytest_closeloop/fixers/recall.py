"""A fixer that offers what an earlier session verified, so that it is not paid for twice."""

from dataclasses import dataclass

from ..llm.budget import Budget
from ..records import Proposal, Replacement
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
        for fix, patch in self.memory.saved_fixes(task.tests, task.tree):
            edits = tuple(Replacement(c.path, c.old.text, c.new.text) for c in patch.changes)
            # A suggestion cost nothing, and must not stand in the way of a model.
            if edits not in tried and all(flag.rule != SUGGESTION for flag in fix.flags):
                return Turn(self.key, (Proposal(edits, fix.explanation),), self, budget)
        return Turn(self.key, (), self, budget)
