"""Finds the changed lines that no test runs, and those that can be altered with no test noticing.

Which tests run a line comes from an ordinary run. Small edits of the line are then tried against
those tests, contained. None of this is a sign of gaming, so it raises no flag unless asked to.
"""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from ..core.mutations import DROPPED
from ..core.source import Definition, Function
from ..core.spans import Mutation, Text
from ..core.text import clip, count
from ..patches import Patch
from ..records import Halt, Untested
from ..runs.protocol import Job, Screened, Screening, Version
from ..runs.results import Run
from ..settings import Settings
from .affected import affected_by
from .changed_lines import ChangedLine, list_changed_lines
from .dynamic_guard import why_no_replay
from .reruns import Reruns
from .state import SuiteState

_STAGE = "looking for untested lines"
# These counts bound the work. The seconds are a backstop, and leave out a busy machine's waits.
_MOST_EDITS, _EDITS_A_LINE, _MOST_TESTS, _SECONDS = 60, 3, 400, 10.0


@dataclass(frozen=True)
class Coverage:
    """Coverage lists the untested lines, and says how far the search for them went."""

    untested: tuple[Untested, ...] = ()
    evidence: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    unrun_files: tuple[str, ...] = ()  # No test runs any of the changed lines of these files.
    obstacle: str = ""  # Why the search did not finish. The lists above then show nothing.


@dataclass(frozen=True)
class _Probe:
    changed: ChangedLine
    edit: Mutation
    tests: tuple[str, ...]


def lines_to_watch(patch: Patch) -> dict[str, tuple[int, ...]]:
    """Return the lines about which `find_untested` needs to know, for `Job.lines`."""
    found: dict[str, tuple[int, ...]] = {}
    for one in list_changed_lines(patch):
        found[one.source.path] = (*found.get(one.source.path, ()), *one.lines, *one.entry)
    return found


def find_untested(
    patch: Patch,
    state: SuiteState,
    reruns: Reruns,
    why_no_edits: str,
    run: Run | None = None,
    most_seconds: float = math.inf,
) -> Coverage:
    """Return what the tests do not show of a patch, which the state's tree holds.

    Small edits are tried unless `why_no_edits` gives a reason. `run` has noted the patch's lines.
    Without one, the affected tests run for that, if they take at most `most_seconds`.
    """
    if not (changed := list_changed_lines(patch)):
        return Coverage()
    try:
        run = run or _trace_lines(patch, state, reruns, most_seconds)
        return _examine(changed, run, state, reruns, why_no_edits)
    except Halt as halt:
        obstacle = f"The change was not searched for untested lines. {halt}"
        return Coverage(not_checked=(obstacle,), obstacle=obstacle)


def _trace_lines(patch: Patch, state: SuiteState, reruns: Reruns, most_seconds: float) -> Run:
    tests = affected_by(patch, state).tests
    if sum(state.seconds(tests)) > most_seconds:
        raise Halt("time", "Its tests are slow; `closeloop verify` runs them for that.")
    # Even with no test to run, the collection shows which lines run on import.
    job = Job(state.with_earlier(tests or ()) or None, trace=True, lines=lines_to_watch(patch))
    job = replace(job, tests=(), lists_all=True) if tests == () else job
    run = reruns.run(_STAGE, state.tree, job, state)
    if run.trouble:
        raise Halt("error", run.trouble)
    return run


def _examine(
    changed: list[ChangedLine], run: Run, state: SuiteState, reruns: Reruns, why_no_edits: str
) -> Coverage:
    unrun, runners = [], []
    for one in changed:
        if not _has_run(one, run):
            unrun.append(Untested(one.source.path, one.line, _describe_unrun(run)))
        elif tests := _tests_that_run(one, run, state):
            runners.append((one, tests))
    evidence = f"tests run {len(changed) - len(unrun)} of {count(len(changed), 'changed line')}"
    reached = {one.source.path for one in changed if _has_run(one, run)}
    files = tuple(dict.fromkeys(one.path for one in unrun if one.path not in reached))
    probes = _list_probes(runners)
    if probes and why_no_edits:
        untried = f"No edits of them were tried: {why_no_edits}."
        return Coverage(tuple(unrun), (evidence,), (untried,), files)
    chosen = _choose_affordable(probes)
    screened = _screen(chosen, state, reruns) if chosen else Screened()
    # If an edit passes and one of its tests could not run, that one may have noticed it.
    left_out = set(screened.uncontainable)
    unknown = {n for n in screened.passing if not left_out.isdisjoint(chosen[n].tests)}
    places = [(probe.changed.source.path, probe.changed.line) for probe in chosen]
    unsettled = {places[n] for n in unknown}
    tried = [n for n in range(screened.tried) if n not in screened.blocked]
    tried = [n for n in tried if places[n] not in unsettled]
    unnoticed = [_describe_unnoticed(chosen[n]) for n in tried if n in screened.passing]
    lines = len({places[n] for n in tried})
    if lines:
        evidence += f"; small edits were tried in {lines}, and caught in {lines - len(unnoticed)}"
    found = tuple(sorted([*unrun, *unnoticed], key=lambda one: (one.path, one.line)))
    cut = _explain_untried(
        len(tried), len(probes), bool(screened.uncontainable or screened.blocked)
    )
    return Coverage(found, (evidence,) * (len(unrun) < len(changed)), tuple(cut), files)


def why_no_edits(settings: Settings, *, needs_approval: bool) -> str:
    """Return why no small edit may be tried, or nothing."""
    must_ask = needs_approval or settings.ask_before_run
    return why_no_replay(settings) or "each would need your approval" * must_ask


def _readers_of(changed: ChangedLine) -> set[str]:
    """Return the functions whose running runs the line, or reads the constant on it."""
    if isinstance(changed.holder.node, Function):
        return {changed.target}
    source, name = changed.source, changed.holder.name
    functions = (d for d in source.definitions if d.kind == "function" and name in d.mentions)
    return {f"{source.path}::{function.name}" for function in functions}


def _is_among(changed: ChangedLine, nodeid: str, run: Run) -> bool:
    return not set(changed.lines).isdisjoint(run.lines.get(nodeid, {}).get(changed.source.path, ()))


def _has_run(changed: ChangedLine, run: Run) -> bool:
    if isinstance(changed.holder.node, Function):
        return any(_is_among(changed, nodeid, run) for nodeid in run.lines)
    return True  # A constant's line runs on import. Only an edit can show that nothing pins it.


def _tests_that_run(changed: ChangedLine, run: Run, state: SuiteState) -> tuple[str, ...]:
    """Return the passing tests that depend on a line, or none if an edit would miss some."""
    readers, calls = _readers_of(changed), run.calls.by_test
    reaching = [n for n in run.tests_that("passed") if not readers.isdisjoint(calls.get(n, ()))]
    if not isinstance(changed.holder.node, Function):
        word = re.compile(rf"\b{changed.holder.name}\b".encode())
        others = (p for p in state.tree.paths if p.endswith(".py") and p != changed.source.path)
        is_shared = any(word.search(state.tree.read(path) or b"") for path in others)
        return () if is_shared or readers & run.calls.at_import else tuple(reaching)
    # An edit is swapped in after the imports.
    if _is_among(changed, "", run) or _keeps_results(changed.holder):
        return ()
    # A shared fixture enters the function only in the first test that uses it, but serves them all.
    entered = replace(changed, lines=changed.entry)
    return tuple(
        n for n in reaching if _is_among(changed, n, run) or not _is_among(entered, n, run)
    )


def _keeps_results(function: Definition) -> bool:
    """Say whether a function looks cached, so that tests rely on lines that they never run."""
    has_global = any(isinstance(node, ast.Global) for node in ast.walk(function.node))
    return has_global or any(re.search("(?i)cache|memoi", name) for name in function.mentions)


def _list_probes(runners: Sequence[tuple[ChangedLine, tuple[str, ...]]]) -> list[_Probe]:
    """Return each line's first edit, then its second, and so on. Lines with few tests lead."""
    rows = (
        [_Probe(changed, edit, tests) for edit in changed.list_probes()[:_EDITS_A_LINE]]
        for changed, tests in sorted(runners, key=lambda pair: len(pair[1]))
    )
    return [probe for turn in zip_longest(*rows) for probe in turn if probe]


def _choose_affordable(probes: Sequence[_Probe]) -> list[_Probe]:
    chosen, tests = list[_Probe](), set[str]()
    for probe in probes:
        if len(chosen) < _MOST_EDITS and len(tests.union(probe.tests)) <= _MOST_TESTS:
            chosen.append(probe)
            tests.update(probe.tests)
    return chosen


def _screen(probes: Sequence[_Probe], state: SuiteState, reruns: Reruns) -> Screened:
    mutants = []
    for probe in probes:
        source, name = probe.changed.source, probe.changed.holder.name
        text = Text(source).edited([probe.edit])
        mutants.append(Version(source.path, text, (name,), probe.tests, probe.changed.line))
    tests = tuple(dict.fromkeys(nodeid for probe in probes for nodeid in probe.tests))
    job = Job(tests, order="tests", screening=Screening(tuple(mutants), {}, _SECONDS))
    return reruns.run(_STAGE, state.tree, job, state, retries=False).screened


def _describe_unrun(run: Run) -> str:
    return "no test runs it" + ", unless in a process that it starts" * bool(run.calls.opaque)


def _describe_unnoticed(probe: _Probe) -> Untested:
    source, edit, number = probe.changed.source, probe.edit, len(probe.tests)
    codes = source.text[edit.start : edit.end], edit.new
    old, new = (re.sub(r"(?<=\() |,? (?=\))", "", " ".join(code.split())) for code in codes)
    if re.fullmatch(r"\)*[^()]*\(*", old):  # The gap around an operator can hold brackets.
        old, new = old.strip("() "), new.strip("() ")
    change = f"with `{clip(new, 40)}` for `{clip(old, 40)}`"
    change = f"without `{clip(old, 60)}`" if new.strip("() ") == DROPPED else change
    tests = f"all {number} tests that run it still pass"
    tests = "the one test that runs it still passes" if number == 1 else tests
    return Untested(source.path, probe.changed.line, f"{change}, {tests}")


def _explain_untried(tried: int, possible: int, was_blocked: bool) -> Iterator[str]:
    if tried < possible:
        reason = "need tests that cannot be contained, or " * was_blocked + "would take too long"
        yield f"{tried} of {count(possible, 'small edit')} were tried. The others {reason}."
