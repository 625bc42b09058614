"""Describes a failure in compact text: the test, the error, and the values on the traceback."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from ..core.source import Definition, Source, first_line, last_line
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
    """Wrap code in a Markdown fence that no backticks inside it can close."""
    fence = ticks_around(code)
    return f"{fence}{language}\n{code}\n{fence}"


def describe(
    failures: Sequence[Failure], evidence: Evidence, size: int, known: frozenset[str] = frozenset()
) -> str:
    """Describe one or two failures in full and name the rest, in about `size` characters.

    `known` holds the targets of tests whose code the reader has seen, which is left out.
    """
    chosen = representatives(tuple(failures), 2 if size > 3000 else 1)
    shown = set(known)
    parts = [_describe_one(failure, evidence, size // len(chosen), shown) for failure in chosen]
    if rest := [failure for failure in failures if failure not in chosen]:
        parts.append(_list_by_error(rest, {failure.headline for failure in chosen}, size))
    return "\n\n".join(parts)


def _list_by_error(failures: Sequence[Failure], known: set[str], size: int) -> str:
    """Name failures under their errors, so that one of another kind is not hidden in a count.

    `known` holds the headlines of the errors that are already described.
    """
    by_error: dict[str, list[str]] = {}
    for failure in failures:
        error = "an error as above" if failure.headline in known else clip(failure.headline, 150)
        by_error.setdefault(error, []).append(failure.nodeid[:150])
    most = max(size // 1200, 1)
    lines = [
        f"Also failing, with {e}: {some(tests, 3)}" for e, tests in list(by_error.items())[:most]
    ]
    rest = [nodeid for tests in list(by_error.values())[most:] for nodeid in tests]
    return "\n".join([*lines, *([f"Also failing: {some(rest, 3)}"] if rest else [])])


def _describe_one(failure: Failure, evidence: Evidence, size: int, shown: set[str]) -> str:
    """Describe one failure in full, giving each part a capped share of `size`.

    `shown` holds the targets of the tests and fixtures whose code has been shown. Those that are
    shown here are added to it.
    """
    lines = [f"{failure.nodeid[:300]} {_PHASES.get(failure.phase, 'fails')}"]
    if failure.test not in shown:
        lines += _test_code(failure, evidence, size // 2, shown)
    if failure.parameters:
        lines.append(f"Parameters: {clip(_assignments(failure.parameters), size // 6)}")
    lines.append(clip(f"{failure.exception}: {failure.message}".strip(), size // 3))
    if failure.compared and not all(part in "\n".join(lines) for part in failure.compared):
        lines.append(f"Compared: {' '.join(failure.compared)}")
    earlier = "\n".join(lines)
    lines.append(
        _last_lines(_describe_frames(failure.frames, failure, earlier, evidence), size // 3)
    )
    if failure.raised_in:
        lines.append(f"  raised in {failure.raised_in}")
    if failure.signature:
        lines.append(f"Its signature is {failure.signature}")
    if failure.cause_frames:
        place = _describe_frames(failure.cause_frames, failure, "\n".join(lines), evidence)
        lines.append(f"The cause was raised\n{tail(place, size // 5)}")
    if failure.output.strip():
        lines.append(f"Output:\n{tail(failure.output, size // 8)}")
    if failure.hint:
        lines.append(f"The developer's hint: {failure.hint}")
    return "\n".join(filter(None, lines))


def _describe_frames(
    frames: Sequence[Frame], failure: Failure, earlier: str, evidence: Evidence
) -> str:
    """Describe each traceback frame by its place, its line of code and its variables.

    The test's parameters are left out, and so are long values that occur in the `earlier` text.
    `self` comes last, so it is the first to be dropped when a frame's values are too long.
    """
    lines = []
    for frame in frames:
        if frame.path not in evidence.tree:  # A git-ignored or private file: show none of it.
            lines.append(f"  at {frame.path}:{frame.line}")
            continue
        lines.append(f"  at {frame.path}:{frame.line} in {frame.function}: {frame.code}")
        values = {
            name: text
            for name, text in sorted(frame.values.items(), key=lambda pair: pair[0] == "self")
            if failure.parameters.get(name) != text and (len(text) < 30 or text not in earlier)
        }
        if values:
            sizes = accumulate(len(name) + len(text) for name, text in values.items())
            fitting = {
                name: values[name] for name, size in zip(values, sizes, strict=True) if size <= 800
            }
            lines.append(f"     with {_assignments(fitting)}")
            earlier += lines[-1]
    return "\n".join(lines)


def _last_lines(text: str, most: int) -> str:
    """Return the last `most` characters of a text, from the start of a line if possible."""
    return (
        text if len(text) <= most else "  ...\n" + (text[-most:].partition("\n")[2] or text[-most:])
    )


def _assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _test_code(failure: Failure, evidence: Evidence, size: int, shown: set[str]) -> Iterator[str]:
    """Yield the test's fenced code, below as many of its fixtures and helpers as fit."""
    test = evidence.test_of(failure)
    if test is None:
        yield from _failing_statement(failure, evidence, size)
        return
    code = code_around_failure(*test, failure, size)
    shown.add(failure.test)
    for source, definition in _supporting_code(failure, *test, evidence):
        target = f"{source.path}::{definition.name}"
        if target not in shown and len(code) + len(source.code(definition)) < size:
            code = f"{source.code(definition)}\n\n{code}"
            shown.add(target)
    yield fenced(code)


def _failing_statement(failure: Failure, evidence: Evidence, size: int) -> Iterator[str]:
    """Yield the top-level statement at which a test file fails to be collected.

    This is only for a statement of several lines, such as an import in parentheses, of which the
    traceback shows just one.
    """
    frames = [frame for frame in failure.frames if not evidence.editable(frame.path)]
    if failure.phase == "collect" and frames:
        source, line = evidence.tree.source(frames[-1].path), frames[-1].line
        for statement in source.tree.body if source.tree else ():
            start, end = first_line(statement), last_line(statement)
            if start <= line <= end and start < end:
                yield fenced(clip("\n".join(source.lines[start - 1 : end]), size))


def _supporting_code(
    failure: Failure, source: Source, test: Definition, evidence: Evidence
) -> Iterator[tuple[Source, Definition]]:
    """Yield the definitions that explain a test, most important first.

    These are the test helpers on the traceback, the fixtures, `setUp`, and whatever the test names
    in its own file. An autouse fixture from another file counts only if it is on the traceback: it
    is the same for every test, and seldom matters to one.
    """
    on_the_way = [
        f"{f.path}::{f.function}" for f in failure.frames if not evidence.editable(f.path)
    ]
    targets = [*on_the_way, *failure.fixtures, f"{source.path}::{test.parent}.setUp"]
    targets += [f"{source.path}::{name}" for name in sorted(test.mentions)]
    for target in dict.fromkeys(targets):
        file, found = evidence.find(target)
        if found and (target in on_the_way or file is source or not _is_autouse(file, found[-1])):
            yield file, found[-1]


def _is_autouse(source: Source, fixture: Definition) -> bool:
    """Tell whether a fixture's decorator says `autouse=True`."""
    return "autouse=True" in "".join(source.lines[fixture.start - 1 : fixture.node.lineno])


def code_around_failure(source: Source, test: Definition, failure: Failure, size: int) -> str:
    """Return a test's code. A long one is cut to its `def` line and the lines near the failure."""
    if len(code := source.code(test)) <= size:
        return code
    inside = [f.line for f in failure.frames if f.path == source.path and f.line <= test.end]
    line = next((line for line in inside if line >= test.start), test.end)
    before = "\n".join(source.lines[test.node.lineno : line])
    after = "\n".join(source.lines[line : test.end])
    if len(after) > (room := max(size - len(before), size // 3)):
        after = after[:room].rpartition("\n")[0] + "\n    ..."
    if len(before) > (room := size - len(after)):
        before = "    ...\n" + before[-room:].partition("\n")[2]
    return f"{source.lines[test.node.lineno - 1]}\n{before}\n{after}".rstrip()
