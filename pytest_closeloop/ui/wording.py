"""Builds the phrases that the summary, the live display, the log and the Markdown share."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from ..core.assessment import Cost
from ..core.ids import is_whole_file
from ..core.text import count, some
from ..events import Drafted
from ..records import ChallengeTest, Ending, Untested
from ..sessions.result import SessionResult, Unverified
from .parsed_diff import parse_diff

_NEAR = 4  # Untested lines that are this close are shown as one range.
CHANGED_PATCH = "The patch was changed to pass this challenge test. Check that it is right:"


def headline(result: SessionResult) -> str:
    """Return a result in one line, such as "2 fixed, 1 still failing, not applied"."""
    parts = []
    if result.fixed:
        parts.append(
            f"{count_fixed_tests(result.fixed, sum(f.uncovered for f in result.fixes))} fixed"
        )
    files = sum(map(is_whole_file, result.remaining))
    if len(result.remaining) > files:
        parts.append(f"{len(result.remaining) - files} still failing")
    if files:
        parts.append(f"{count(files, 'file')} not collected")
    if result.flags:
        parts.append(count(len(result.flags), "flag"))
    states = Counter(fix.state for fix in result.fixes)
    for state, number in sorted(states.items()):
        words = "not applied" if state == "offered" else state
        parts.append(f"{count(number, 'fix')} {words}" if len(states) > 1 else words)
    return ", ".join(parts) or result.outcome


def count_fixed_tests(fixed: Sequence[str], uncovered: int) -> int:
    """Count the fixed tests.

    A cured collection error counts as the `uncovered` tests that it hid, if that number is known,
    and otherwise as one.
    """
    return uncovered + sum(not (uncovered and is_whole_file(nodeid)) for nodeid in fixed)


def draft_news(event: Drafted) -> str:
    """Say what has happened to the draft."""
    if not event.paths:
        return "the draft is dropped"
    result = f"gets further in {some(event.further, 1)}" if event.further else "more follows"
    return f"{result}; kept as a draft of {count(len(event.paths), 'file')}"


def challenge_news(tests: Sequence[ChallengeTest]) -> str:
    """Say how the challenge tests ended with the patch, as in "5 passed, 1 failed"."""
    endings = Counter(test.after for test in tests)
    return ", ".join(f"{endings[end]} {end}" for end in get_args(Ending) if endings[end])


def offer_new_tests(result: SessionResult) -> str:
    """Return the line that offers `tests.patch`, or nothing if it is not on offer."""
    if not result.new_tests or result.new_tests_applied or not result.id:
        return ""
    tests = count(
        sum(test.after == "passed" for test in result.challenge), "passing challenge test"
    )
    return f"To keep the {tests} as a new file: closeloop apply --tests {result.id}"


def list_untested(entries: Sequence[Untested], most: int) -> list[str]:
    """Return up to `most` lines on the untested lines, of which neighbours are joined."""
    runs: list[list[Untested]] = []
    for entry in entries:
        last = runs[-1][-1] if runs else None
        is_alike = last and (last.path, last.message) == (entry.path, entry.message)
        if last and is_alike and entry.line - last.line <= _NEAR:
            runs[-1].append(entry)
        else:
            runs.append([entry])
    lines = [
        f"{run[0].path}:{run[0].line}{f'-{run[-1].line}' * (len(run) > 1)}: {run[0].message}"
        for run in runs[:most]
    ]
    rest = sum(map(len, runs[most:]))
    return lines + [f"and {count(rest, 'more line')}; --json lists all"] * bool(rest)


def unverified_title(kind: str) -> str:
    """Return the heading for a draft or for advice."""
    if kind == "draft":
        return "Draft, unverified and not applied"
    return "Advice, never applied: the model would change what a fix may not"


def how_to_use(result: SessionResult, edits: Unverified) -> str:
    """Say what the user can do with the saved draft or advice."""
    if edits.kind == "draft":
        return f"The next run goes on from it. It is saved as {result.draft}"
    after = ", after the fix" if result.patch and not result.applied else ""
    applying = f"If you agree{after}: {git_apply(result, result.advice or '')}"
    paths = [file.path for file in parse_diff(edits.diff) if file.path]
    return f"{applying}\nTo judge the result: closeloop verify {accept_flags(paths)}"


def accept_flags(names: Sequence[str]) -> str:
    return " ".join(f"--accept {shlex.quote(name)}" for name in names)


def git_apply(result: SessionResult, path: str) -> str:
    """Return the command that applies the saved patch at `path`."""
    return result.git_apply.get(path, f"git apply {path}")


def spending(tokens: int, cost_usd: float | None) -> str:
    """Return the tokens and, if it is known, their cost: "855 tokens, $0.0021"."""
    cost = "" if cost_usd is None else f", ${cost_usd:.{2 if cost_usd >= 0.1 else 4}f}"
    return f"{count(tokens, 'token')}{cost}"


def cost(result: SessionResult | Cost) -> str:
    """Return the requests, tokens, money and time that a session or a challenge took."""
    if not result.iterations and not result.tokens:
        return f"no model request, {result.seconds:.1f} s"
    requests = f"{count(result.iterations, 'request')} to {', '.join(result.models)}"
    unpriced = ", price unknown" if result.cost_usd is None else ""
    return (
        f"{requests}, {spending(result.tokens, result.cost_usd)}{unpriced}, {result.seconds:.1f} s"
    )


def next_command(result: SessionResult) -> str:
    """Return the line that suggests what to run next. An unsaved session has none."""
    states = {fix.state for fix in result.fixes}
    if not result.id:
        return ""
    if "offered" in states and result.flags:
        return f"Next: closeloop review {result.id}  (or: closeloop apply)"
    if "offered" in states:
        return f"Next: closeloop apply {result.id}  (or: closeloop review)"
    if "applied" in states:
        return f"To undo: closeloop revert {result.id}"
    return f"Details: closeloop log {result.id}"
