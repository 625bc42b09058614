"""A failure as compact text: the test, what went wrong, and the values on the way."""

from collections.abc import Iterator, Mapping, Sequence

from ..core.source import Definition, Source
from ..core.text import clip, some, tail, ticks_around
from ..records import Failure, Frame
from .evidence import Evidence
from .grouping import representatives

_PHASES = {
    "collect": "cannot be collected",
    "setup": "fails in set-up",
    "teardown": "fails in teardown",
}


def fenced(code: str, language: str = "python") -> str:
    fence = ticks_around(code)
    return f"{fence}{language}\n{code}\n{fence}"


def describe(
    failures: Sequence[Failure], evidence: Evidence, size: int, known: frozenset[str] = frozenset()
) -> str:
    """One or two failures in full, the rest by name. `known` tests' code is left out."""
    chosen = representatives(tuple(failures), 2 if size > 3000 else 1)
    parts = []
    for failure in chosen:
        parts.append(_one(failure, evidence, size // len(chosen), failure.test not in known))
        known |= {failure.test}
    if rest := [failure for failure in failures if failure not in chosen]:
        parts.append(_also_failing(rest, {failure.headline for failure in chosen}, size))
    return "\n\n".join(parts)


def _also_failing(failures: Sequence[Failure], known: set[str], size: int) -> str:
    """By their errors, so that one of another kind is not hidden in a count."""
    by_error: dict[str, list[str]] = {}
    for failure in failures:
        error = "the same error" if failure.headline in known else clip(failure.headline, 150)
        by_error.setdefault(error, []).append(failure.nodeid[:150])
    most = max(size // 1200, 1)
    lines = [
        f"Also failing, with {e}: {some(tests, 3)}" for e, tests in list(by_error.items())[:most]
    ]
    rest = [nodeid for tests in list(by_error.values())[most:] for nodeid in tests]
    return "\n".join([*lines, *([f"Also failing: {some(rest, 3)}"] if rest else [])])


def _one(failure: Failure, evidence: Evidence, size: int, with_code: bool) -> str:
    lines = [f"{failure.nodeid[:300]} {_PHASES.get(failure.phase, 'fails')}"]
    if with_code:
        lines += _test_code(failure, evidence, size // 2)
    if failure.parameters:
        lines.append(f"Parameters: {clip(_assignments(failure.parameters), size // 6)}")
    lines.append(clip(f"{failure.exception}: {failure.message}".strip(), size // 3))
    if failure.compared and not all(part in failure.message for part in failure.compared):
        lines.append(f"Compared: {' '.join(failure.compared)}")
    frames = (_frame(frame, failure, evidence) for frame in failure.frames)
    lines.append(tail("\n".join(frames), size // 3))
    if failure.output.strip():
        lines.append(f"Output:\n{tail(failure.output, size // 8)}")
    if failure.hint:
        lines.append(f"The developer's hint: {failure.hint}")
    return "\n".join(filter(None, lines))


def _frame(frame: Frame, failure: Failure, evidence: Evidence) -> str:
    if frame.path not in evidence.tree:  # Git-ignored or private.
        return f"  at {frame.path}:{frame.line}"
    values = {k: v for k, v in frame.values.items() if failure.parameters.get(k) != v}
    text = f"  at {frame.path}:{frame.line} in {frame.function}: {frame.code}"
    return f"{text}\n     with {clip(_assignments(values), 500)}" if values else text


def _assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _test_code(failure: Failure, evidence: Evidence, size: int) -> Iterator[str]:
    test = evidence.test_of(failure)
    if test is None:
        source = evidence.tree.source(failure.nodeid.partition("::")[0])
        if failure.phase == "collect" and source.text and not evidence.editable(source.path):
            yield fenced(clip(source.text.rstrip(), size))
        return
    code = around_failure(*test, failure, size)
    for source, definition in _support(failure, *test, evidence):
        if len(code) + len(source.code(definition)) < size:
            code = f"{source.code(definition)}\n\n{code}"
    yield fenced(code)


def _support(
    failure: Failure, source: Source, test: Definition, evidence: Evidence
) -> Iterator[tuple[Source, Definition]]:
    """The helpers on the traceback, the fixtures, and what the test names in its own file."""
    targets = [f"{f.path}::{f.function}" for f in failure.frames if not evidence.editable(f.path)]
    targets += [*failure.fixtures, f"{source.path}::{test.parent}.setUp"]
    targets += [f"{source.path}::{name}" for name in sorted(test.mentions)]
    for target in dict.fromkeys(targets):
        file, found = evidence.find(target)
        if found and target != failure.test:
            yield file, found[-1]


def around_failure(source: Source, test: Definition, failure: Failure, size: int) -> str:
    """A long test is cut to its signature and the lines that lead to the failure."""
    if len(code := source.code(test)) <= size:
        return code
    inside = [f.line for f in failure.frames if f.path == source.path and f.line <= test.end]
    line = next((line for line in inside if line >= test.start), test.end)
    body = "\n".join(source.lines[test.node.lineno : min(line + 3, test.end)])
    if len(body) > size:
        body = "    ...\n" + body[-size:].partition("\n")[2]
    return f"{source.lines[test.node.lineno - 1]}\n{body}"
