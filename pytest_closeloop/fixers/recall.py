"""A fixer that offers what an earlier session verified, so that it is not paid for twice."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..records import Proposal, Replacement
from ..sessions.memory import Memory
from .builtin.search import SUGGESTION
from .protocol import Attempt, Task


@dataclass(frozen=True)
class Recall:
    memory: Memory
    name: str = "an earlier session"

    def propose(self, task: Task, history: Sequence[Attempt]) -> Proposal | None:
        tried = {attempt.proposal.edits for attempt in history}
        for fix, patch in self.memory.saved_fixes(task.tests, task.tree):
            edits = tuple(Replacement(c.path, c.old.text, c.new.text) for c in patch.changes)
            # A suggestion cost nothing, and must not stand in the way of a model.
            if edits not in tried and all(flag.rule != SUGGESTION for flag in fix.flags):
                return Proposal(edits, explanation=fix.explanation)
        return None
