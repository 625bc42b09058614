"""Passes on what Python and the libraries said beside the error."""

from collections.abc import Iterator, Sequence

from ..core.diagnosis import Clue
from ..core.text import count
from ..records import Failure
from .scene import Scene

_MOST_WARNINGS = 4


def find_suggestion(failures: Sequence[Failure], _: Scene) -> Iterator[Clue]:
    """Yield Python's own "Did you mean", which pytest's report of an error leaves out."""
    for failure in [failure for failure in failures if failure.suggestion][:1]:
        tests = tuple(f.nodeid for f in failures if f.suggestion == failure.suggestion)
        yield Clue(tests, f"Python asks: {failure.suggestion}")


def find_warnings(failures: Sequence[Failure], _: Scene) -> Iterator[Clue]:
    """Yield the failing tests' warnings, each once, those of most tests first."""
    tests: dict[str, set[str]] = {}
    firsts: dict[str, str] = {}
    for failure in failures:
        for warning in failure.warnings:
            kind = warning.partition(" (at ")[0]
            tests.setdefault(firsts.setdefault(kind, warning), set()).add(failure.nodeid)
    ordered = sorted(tests, key=lambda warning: -len(tests[warning]))
    lines = [f"{w}{f', in {len(tests[w])} tests' * (len(tests[w]) > 1)}" for w in ordered]
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS:] = [f"and {count(len(lines) - _MOST_WARNINGS, 'other warning')}"]
    if lines:
        warned = tuple(failure.nodeid for failure in failures if failure.warnings)
        yield Clue(warned, "The failing tests warned:", "\n".join(lines))
