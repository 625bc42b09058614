"""Chooses the tests that a patch could affect. A call map misses some, hence the last run."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core.ids import Address, file_of
from ..core.source import Definition, Function, Source, bound_name, docstring_of, names_in
from ..core.text import count, some
from ..patches import FileChange, Patch
from .state import SuiteState

# If the affected tests are this quick and lie in so few more files, they join the first run,
# because a second process would cost more than they do.
_QUICK_SECONDS, _QUICK_FILES = 1.0, 2


@dataclass(frozen=True)
class RunPlan:
    runs: list[tuple[str, tuple[str, ...] | None]]  # Each is a name and its tests; None is all.
    evidence: str


def plan_runs(
    patch: Patch, targets: Sequence[str], state: SuiteState, *, has_last_run: bool
) -> RunPlan:
    """Plan a run of the failing tests, so that most misses are quick, and one of the affected.

    If the affected tests are most of a slow suite, they are left to the last run. But if the
    patch may cure all that is left, the whole selection runs now, and is the last run.
    """
    affected = affected_by(patch, state)
    reached = affected.tests if affected.tests is not None else tuple(state.results)
    failing = {failure.nodeid for failure in state.to_repair}
    first = state.with_earlier(
        tuple(dict.fromkeys([*targets, *(n for n in reached if n in failing)]))
    )
    wider = state.with_earlier(tuple(dict.fromkeys([*first, *reached])))
    may_be_last = not (state.is_partial or state.is_provisional) and failing.issubset(first)
    runs: list[tuple[str, tuple[str, ...] | None]] = [("failing tests", first)]
    if affected.tests is None or _is_most_of_the_work(wider, state):
        if may_be_last or not has_last_run:
            runs.append(("all tests", None))
        elif len(nearer := _narrow_down(patch, first, wider, state)) > len(first):
            runs.append(("affected tests", nearer))
        scope = "every test" if affected.tests is None else count(len(wider), "test")
        return RunPlan(runs, f"{scope} affected: {affected.reason}")
    runs = [] if _is_quick(wider, first, state) else runs
    is_all = may_be_last and len(wider) == len(state.results)
    runs.append(("affected tests", None if is_all else wider))
    return RunPlan(runs, f"{count(len(wider), 'affected test')} rerun: {affected.reason}")


def _narrow_down(
    patch: Patch, first: tuple[str, ...], wider: tuple[str, ...], state: SuiteState
) -> tuple[str, ...]:
    """Return the `wider` tests if they are quick, or else those that ran a changed file."""
    if not _is_most_of_the_work(wider, state):
        return wider
    files = tuple(f"{change.path}::" for change in patch.changes)
    ran = (n for n in wider if any(t.startswith(files) for t in state.calls.by_test.get(n, ())))
    nearer = state.with_earlier(tuple(dict.fromkeys([*first, *ran])))
    return first if _is_most_of_the_work(nearer, state) else nearer


def _is_quick(wider: tuple[str, ...], first: tuple[str, ...], state: SuiteState) -> bool:
    files = [{file_of(nodeid) for nodeid in tests} for tests in (wider, first)]
    is_small = (
        len(files[0] - files[1]) <= _QUICK_FILES and sum(state.seconds(wider)) < _QUICK_SECONDS
    )
    return len(wider) == len(first) or is_small


def _is_most_of_the_work(tests: tuple[str, ...], state: SuiteState) -> bool:
    """Say whether running these tests before the last run would nearly double the work."""
    is_slow = sum(state.seconds(tests)) > max(_QUICK_SECONDS, 0.6 * sum(state.seconds()))
    return is_slow and len(tests) > 0.6 * len(state.results)


@dataclass(frozen=True)
class Affected:
    tests: tuple[str, ...] | None  # The likeliest to fail come first. None is every test.
    reason: str


def affected_by(patch: Patch, state: SuiteState) -> Affected:
    """Return the tests that ran changed code or that the call map cannot see into, and why."""
    for change in patch.changes:
        if reason := why_all_tests(change):
            return Affected(None, reason)
    changed = patch.targets
    names = some(sorted(Address.parse(target).name for target in changed), 3)
    if not changed.isdisjoint(state.calls.at_import):
        return Affected(None, f"{names} runs on import")
    by_test = state.calls.by_test
    ran = [n for n in state.results if not changed.isdisjoint(by_test.get(n, ()))]
    if cached := _find_cached_caller(changed, {t for n in ran for t in by_test[n]}, state):
        return Affected(None, f"the results of {cached} are cached")
    # The fewer other things a test runs, the more it is about the changed code.
    ran.sort(key=lambda nodeid: (nodeid not in state.failures, len(by_test[nodeid])))
    # A linter's item reads its file without running any of it.
    files = tuple(f"{change.path}::" for change in patch.changes)
    unseen = state.calls.opaque.union(state.results.keys() - by_test.keys())
    opaque = [nodeid for nodeid in state.results if nodeid in unseen or nodeid.startswith(files)]
    tests = tuple(dict.fromkeys(ran + opaque))
    what = f"{names}, or a subprocess" if len(tests) > len(ran) else names
    return Affected(tests, f"they ran {what}")


def why_all_tests(change: FileChange) -> str:
    """Return why a change could affect any test, or nothing if the call map can be trusted."""
    if change.deleted or change.moved_from:
        return f"{change.moved_from or change.path} is moved or deleted"
    if not change.new.is_python:
        return f"{change.path} is data"
    if change.old.tree is None or change.new.tree is None:
        return f"{change.path} did not parse"
    old, new = (list(_outline(side.tree, change)) for side in (change.old, change.new) if side.tree)
    return f"{change.path} changed outside its functions" if old != new else ""


def _outline(scope: ast.AST, change: FileChange, prefix: str = "") -> Iterator[str]:
    """Yield what runs on import. New imports and helpers are omitted: only new code uses them."""
    for node in getattr(scope, "body", ()):
        if isinstance(node, Function):
            is_new = not prefix and not change.old.named(node.name) and not node.decorator_list
            if not is_new or _is_used_before(node.name, change.old):
                yield f"{prefix}{node.name} {[ast.dump(d) for d in node.decorator_list]}"
        elif isinstance(node, ast.ClassDef):
            yield from map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list))
            yield from _outline(node, change, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            used = [
                a for a in node.names if a.name == "*" or _is_used_before(bound_name(a), change.old)
            ]
            yield from (f"{getattr(node, 'module', '')} {ast.dump(alias)}" for alias in used)
        elif node is not docstring_of(scope):
            yield ast.dump(node)


def _is_used_before(name: str, old: Source) -> bool:
    return name in old.text and bool(re.search(rf"\b{name}\b", old.text))


def _find_cached_caller(changed: frozenset[str], ran: set[str], state: SuiteState) -> str:
    """Return the name of a cached function that is changed or leads to changed code, if any.

    Only the first test to call it ran it, so the call map hides the others that depend on it.
    """
    paths = {file_of(target) for target in ran | changed}
    sources = [state.tree.source(path) for path in sorted(paths)]
    for source in (
        s for s in sources if re.search(rb"@[\w.]*(cache|memoi[sz]e)(?!d_prop)", s.data)
    ):
        for definition in source.definitions:
            target = f"{source.path}::{definition.name}"
            if target in ran | changed and _is_cached(definition):
                reached = _reached_from(target, ran, state)
                if not changed.isdisjoint(reached):
                    return definition.name
    return ""


def _is_cached(definition: Definition) -> bool:
    names = [n for d in getattr(definition.node, "decorator_list", ()) for n in names_in(d)]
    return any(re.search(r"cache(?!d_prop)|memoi[sz]e", name) for name in names)


def _reached_from(start: str, ran: set[str], state: SuiteState) -> set[str]:
    """Return the definitions in `ran` that `start` names, directly or through a few others."""
    reached, frontier = {start}, {start}
    for _ in range(4):
        parts = map(Address.parse, frontier)
        mentions = {
            n for p, name in parts for d in state.tree.source(p).named(name) for n in d.mentions
        }
        frontier = {t for t in ran - reached if Address.parse(t).short_name in mentions}
        reached |= frontier
    return reached
