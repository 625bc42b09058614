"""Searches single edits of the top suspects for one that passes the tests."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from textwrap import dedent

from ...core.clock import Clock
from ...core.source import Definition, Source, parse
from ...core.tree import Tree
from ...llm.budget import Budget
from ...records import Finding, Proposal, Replacement
from ..protocol import Task, Turn
from .mutations import Mutation, Mutator
from .spans import Text

SUGGESTION = "suggestion"
_SUSPECTS = 6
_LIKELIEST = 40
_MOST_PAIRS = 4
_MOST_MUTANTS = 1500
_MOST_CHARACTERS = 20_000_000  # Each mutant is a copy of its file.


@dataclass(frozen=True)
class Mutant:
    path: str
    name: str
    text: str  # The whole file.
    line: int
    summary: str
    mutation: Mutation


# Given mutants and a time limit, returns those that pass; None where it cannot screen.
Screen = Callable[[Task, Sequence[Mutant], float], list[Mutant] | None]
HasEffects = Callable[[Source, Definition], bool]


@dataclass(frozen=True)
class Search:
    screen: Screen
    has_effects: HasEffects
    seconds: float
    queue: tuple[tuple[Mutant, ...], ...] | None = None  # A proposal each. None before it starts.
    unscreened_since: Clock | None = None  # Set where each mutant costs a pytest run.
    key = "the built-in search"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        search = self._started(task) if self.queue is None else self
        clock = search.unscreened_since
        if not search.queue or (clock and clock.elapsed > self.seconds):
            return Turn(self.key, (), search, budget)
        chosen, rest = search.queue[0], search.queue[1:]
        proposal = self._proposal(chosen, () if clock else rest, task)
        return Turn(self.key, (proposal,), replace(search, queue=rest), budget)

    def _started(self, task: Task) -> "Search":
        mutants = self._mutants(task)
        promising = self._promising(task, mutants) if mutants else []
        if promising is None:
            queue = tuple((mutant,) for mutant in mutants)
            return replace(self, queue=queue, unscreened_since=Clock(self.seconds))
        return replace(self, queue=tuple(promising))

    def _proposal(
        self, chosen: Sequence[Mutant], also_passing: Sequence[Sequence[Mutant]], task: Task
    ) -> Proposal:
        singles = [entry[0] for entry in also_passing if len(entry) == 1]
        others = "; ".join(f"{m.path}:{m.line} {m.summary}" for m in singles)
        doubt = "Found by trying edits until the tests passed, so it may be wrong."
        doubt += f" Other edits passed too: {others}." if others else ""
        return Proposal(
            tuple(_edits(chosen, task.tree)),
            explanation=" ".join(f"In {mutant.name}, {mutant.summary}." for mutant in chosen),
            doubts=(Finding(SUGGESTION, chosen[0].path, chosen[0].line, doubt),),
            must_fix_all=True,
        )

    def _promising(self, task: Task, mutants: list[Mutant]) -> list[tuple[Mutant, ...]] | None:
        """Edits that cure the group. It may hide two slips, so failing that, pairs of edits."""
        clock = Clock(self.seconds)
        found = self.screen(task, mutants, self.seconds)
        if found != [] or len(task.failures) < 2:
            return None if found is None else [(mutant,) for mutant in found]
        halves = []
        for failure in task.failures[0], task.failures[-1]:
            left, one_test = self.seconds - clock.elapsed, replace(task, failures=(failure,))
            if left <= 0 or not (half := self.screen(one_test, mutants[:_LIKELIEST], left)):
                return []
            halves.append(half)
        pairs = (pair for pair in product(*halves) if pair[0].name != pair[1].name)
        return list(islice(pairs, _MOST_PAIRS))

    def _mutants(self, task: Task) -> list[Mutant]:
        found = sorted(self._mutations(task), key=lambda entry: entry[0])
        mutants: list[Mutant] = []
        seen: set[tuple[str, str]] = set()
        size = 0
        for _, text, definition, mutation in found:
            edited = text.edited(mutation.start, mutation.end, mutation.new)
            growth = edited.count("\n") - text.source.text.count("\n")
            lines = edited.split("\n")[definition.start - 1 : definition.end + growth]
            key = text.source.path, _meaning("\n".join(lines))
            if key[1] not in ("", _meaning(text.source.code(definition))) and key not in seen:
                seen.add(key)
                mutants.append(_mutant(text.source, definition, mutation, edited))
                size += len(edited)
            if len(mutants) >= _MOST_MUTANTS or size > _MOST_CHARACTERS:
                break
        return mutants

    def _mutations(self, task: Task) -> Iterator[tuple[float, Text, Definition, Mutation]]:
        if any(failure.phase == "collect" for failure in task.failures):
            return
        suspects = [suspect for suspect in task.suspects if suspect.name][:_SUSPECTS]
        sources = [task.tree.source(suspect.path) for suspect in suspects]
        for suspect, source in zip(suspects, sources, strict=True):
            for definition in source.named(suspect.name):
                if definition.kind != "class" and not self.has_effects(source, definition):
                    text, doubt = Text(source), 2 * (1 - suspect.score / suspects[0].score)
                    for mutation in Mutator(text, definition).mutations():
                        yield mutation.cost + doubt, text, definition, mutation


def _edits(mutants: Sequence[Mutant], tree: Tree) -> Iterator[Replacement]:
    for path in dict.fromkeys(mutant.path for mutant in mutants):
        source = tree.source(path)
        text = source.text
        changes = [mutant.mutation for mutant in mutants if mutant.path == path]
        for change in sorted(changes, key=lambda change: -change.start):
            text = text[: change.start] + change.new + text[change.end :]
        yield Text(source).replacement(text)


def _meaning(code: str) -> str:
    tree = parse(dedent(code)) or parse(f"if 1:\n{code}")
    return ast.dump(tree) if tree else ""


def _mutant(source: Source, definition: Definition, mutation: Mutation, edited: str) -> Mutant:
    line = source.text.count("\n", 0, mutation.start) + 1
    old, new = source.lines[line - 1].strip(), edited.split("\n")[line - 1].strip()
    summary = f"`{old}` becomes `{new}`"
    if old == new:
        added = mutation.new.strip()
        summary = f"`{added}` is added" if added else f"`{old}` moves out of its block"
    return Mutant(source.path, definition.name, edited, line, summary, mutation)
