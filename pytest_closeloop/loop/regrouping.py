"""Forms the groups for a new base, with all that carries over from before."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..context.grouping import group_by_cause
from ..fixers.protocol import Fixer
from ..fixers.recall import Recall
from ..sessions.memory import Memory
from ..verify.state import SuiteState
from .drafts import Draft, inherit_draft
from .groups import Group, carry_over, no_progress_yet
from .state import LoopState
from .surroundings import Surroundings


@dataclass(frozen=True)
class Regrouping:
    fixers_for: Callable[[SuiteState], tuple[Fixer, ...]]
    memory: Memory
    surroundings: Surroundings

    def regroup(self, state: LoopState, asker: Group | None = None) -> LoopState:
        """Return the state with groups for its base. They keep what still holds of the old ones.

        `asker` is an old group whose fixer still awaits the answer to a look-up.
        """
        base = state.base
        fresh = (
            Group(failures, self.fixers_for(base), no_progress_yet(failures))
            for failures in group_by_cause(base.to_repair, self.surroundings.gather_evidence(base))
        )
        groups: list[Group] = []
        for group in carry_over(fresh, state.groups):
            draft = self._draft_for(group, state)
            # Two groups may find the same saved draft, and only the first gets it.
            is_taken = draft and any(g.draft and g.draft.tree == draft.tree for g in groups)
            groups.append(replace(group, draft=None if is_taken else draft))
        state = replace(state, grouped_at=state.revision, groups=tuple(groups))
        return _continue_conversation(asker, state) if asker else state

    def _draft_for(self, group: Group, state: LoopState) -> Draft | None:
        """Return the group's draft on the new base or, before its first request, a saved one."""
        base, draft = state.base, group.draft
        if draft:
            return draft.moved_to(base)
        saved = None if group.requests else self.memory.draft(group.tests, base.tree)
        return inherit_draft(saved[1], base, Recall.key, saved[0]) if saved else None


def _continue_conversation(asker: Group, state: LoopState) -> LoopState:
    """Give the asker's fixer the group that holds the rest of its tests, or else the next one."""
    fixer, tests = asker.fixers[0], set(asker.tests)
    open_to_it = [
        n for n, g in enumerate(state.groups) if any(f.key == fixer.key for f in g.fixers)
    ]
    if not open_to_it:
        return state
    number = min(open_to_it, key=lambda n: tests.isdisjoint(state.groups[n].tests))
    group = state.groups[number]
    later = group.fixers[[f.key for f in group.fixers].index(fixer.key) + 1 :]
    history = (*group.history, *asker.history[-1:])
    group = replace(group, fixers=(fixer, *later), history=history, keeps_the_turn=True)
    return state.with_group(number, group)
