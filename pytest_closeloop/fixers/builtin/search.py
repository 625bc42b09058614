"""Searches single edits of the top suspects for one that passes the tests."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from textwrap import dedent

from ...core.clock import Clock
from ...core.mutations import Mutator
from ...core.source import Definition, Source, parse
from ...core.spans import Mutation, Text
from ...core.tree import Tree
from ...llm.budget import Budget
from ...records import Finding, Proposal, Replacement
from ..protocol import Task, Turn

SUGGESTION = "suggestion"  # The rule name of the flag that every patch from the search carries.
_MOST_SUSPECTS = 6
_MUTANTS_FOR_PAIRS = 40  # Only this many of the likeliest mutants are tried in pairs.
_MOST_PAIRS = 4
_MOST_MUTANTS = 1500
_MOST_CHARACTERS = 20_000_000  # The total for all mutants: each holds a copy of its file.


@dataclass(frozen=True)
class Mutant:
    """A Mutant is a file with one mutation made in it."""

    path: str
    name: str  # The name of the definition that was changed.
    text: str  # The whole file after the change.
    line: int
    summary: str  # The change in words, for the user.
    mutation: Mutation


# Runs the task's tests on each mutant within a time limit, and returns the mutants that pass. It
# returns None if mutants may not be screened, because each edit needs approval.
Screen = Callable[[Task, Sequence[Mutant], float], list[Mutant] | None]
# Tells whether a definition has effects such as removing files. Such code is never mutated.
HasEffects = Callable[[Source, Definition], bool]


@dataclass(frozen=True)
class Search:
    """Search is the fixer that screens mutants on its first turn, then proposes one a turn."""

    screen: Screen
    has_effects: HasEffects
    seconds: float
    # The mutants still to propose: one or a pair for each proposal. None before the first turn.
    queue: tuple[tuple[Mutant, ...], ...] | None = None
    # Set only if screening was not possible. Each mutant then costs a pytest run, so this clock
    # limits the proposals to `seconds`.
    unscreened_clock: Clock | None = None
    key = "the built-in search"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        search = self._with_queue(task) if self.queue is None else self
        clock = search.unscreened_clock
        if not search.queue or (clock and clock.elapsed > self.seconds):
            return Turn(self.key, (), search, budget)
        chosen, rest = search.queue[0], search.queue[1:]
        proposal = self._proposal(chosen, () if clock else rest, task)
        return Turn(self.key, (proposal,), replace(search, queue=rest), budget)

    def _with_queue(self, task: Task) -> "Search":
        """Return a copy that queues the mutants that pass, or all if they cannot be screened."""
        mutants = self._ranked_mutants(task)
        promising = self._screen_mutants(task, mutants) if mutants else []
        if promising is None:
            queue = tuple((mutant,) for mutant in mutants)
            return replace(self, queue=queue, unscreened_clock=Clock(self.seconds))
        return replace(self, queue=tuple(promising))

    def _proposal(
        self, chosen: Sequence[Mutant], also_passing: Sequence[Sequence[Mutant]], task: Task
    ) -> Proposal:
        """Return a proposal that is flagged as a guess, and names other single edits that pass."""
        singles = [entry[0] for entry in also_passing if len(entry) == 1]
        others = "; ".join(f"{m.path}:{m.line} {m.summary}" for m in singles)
        doubt = "Found by trying edits until the tests passed, so it may be wrong."
        doubt += f" Other edits passed too: {others}." if others else ""
        return Proposal(
            tuple(_as_replacements(chosen, task.tree)),
            explanation=" ".join(f"In {mutant.name}, {mutant.summary}." for mutant in chosen),
            doubts=(Finding(SUGGESTION, chosen[0].path, chosen[0].line, doubt),),
            must_fix_all=True,
        )

    def _screen_mutants(self, task: Task, mutants: list[Mutant]) -> list[tuple[Mutant, ...]] | None:
        """Return the mutants that cure the whole group, or None if they cannot be screened.

        If no single mutant does, the group may hide two slips. Pairs are then returned: a mutant
        that cures the first failure, with one in another definition that cures the last.
        """
        clock = Clock(self.seconds)
        found = self.screen(task, mutants, self.seconds)
        if found != [] or len(task.failures) < 2:
            return None if found is None else [(mutant,) for mutant in found]
        halves = []
        for failure in task.failures[0], task.failures[-1]:
            left, one_test = self.seconds - clock.elapsed, replace(task, failures=(failure,))
            if left <= 0 or not (half := self.screen(one_test, mutants[:_MUTANTS_FOR_PAIRS], left)):
                return []
            halves.append(half)
        pairs = (pair for pair in product(*halves) if pair[0].name != pair[1].name)
        return list(islice(pairs, _MOST_PAIRS))

    def _ranked_mutants(self, task: Task) -> list[Mutant]:
        """Return mutants, likeliest first, without those that are invalid, no change or repeats."""
        found = sorted(self._costed_mutations(task), key=lambda entry: entry[0])
        mutants: list[Mutant] = []
        seen: set[tuple[str, str]] = set()
        size = 0
        for _, text, definition, mutation in found:
            edited = text.edited([mutation])
            growth = edited.count("\n") - text.source.text.count("\n")
            lines = edited.split("\n")[definition.start - 1 : definition.end + growth]
            key = text.source.path, _normalized("\n".join(lines))
            if key[1] not in ("", _normalized(text.source.code(definition))) and key not in seen:
                seen.add(key)
                mutants.append(_build_mutant(text.source, definition, mutation, edited))
                size += len(edited)
            if len(mutants) >= _MOST_MUTANTS or size > _MOST_CHARACTERS:
                break
        return mutants

    def _costed_mutations(self, task: Task) -> Iterator[tuple[float, Text, Definition, Mutation]]:
        """Yield each mutation of the top suspects with its cost, which is higher for weaker ones.

        Nothing is yielded if a test file failed to be collected.
        """
        if any(failure.phase == "collect" for failure in task.failures):
            return
        suspects = [suspect for suspect in task.suspects if suspect.name][:_MOST_SUSPECTS]
        for suspect in suspects:
            source = task.tree.source(suspect.path)
            for definition in source.named(suspect.name):
                if definition.kind != "class" and not self.has_effects(source, definition):
                    text, penalty = Text(source), 2 * (1 - suspect.score / suspects[0].score)
                    for mutation in Mutator(text, definition).mutations():
                        yield mutation.cost + penalty, text, definition, mutation


def _as_replacements(mutants: Sequence[Mutant], tree: Tree) -> Iterator[Replacement]:
    """Yield one edit for each file, with all the mutants' changes to that file."""
    for path in dict.fromkeys(mutant.path for mutant in mutants):
        yield Text(tree.source(path)).replacement(m.mutation for m in mutants if m.path == path)


def _normalized(code: str) -> str:
    """Return a dump of the code's syntax tree, which ignores layout; "" if it does not parse."""
    # A method cannot be dedented if a string in it has lines at the margin, hence the `if`.
    tree = parse(dedent(code)) or parse(f"if 1:\n{code}")
    return ast.dump(tree) if tree else ""


def _build_mutant(
    source: Source, definition: Definition, mutation: Mutation, edited: str
) -> Mutant:
    line = source.text.count("\n", 0, mutation.start) + 1
    old, new = source.lines[line - 1].strip(), edited.split("\n")[line - 1].strip()
    summary = f"`{old}` becomes `{new}`"
    if old == new:
        added = mutation.new.strip()
        summary = f"`{added}` is added" if added else f"`{old}` moves out of its block"
    return Mutant(source.path, definition.name, edited, line, summary, mutation)
