"""Answers a model's look-ups: READ, FIND and TRACE."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ..core.ids import Address, file_of
from ..core.observations import Calls
from ..core.source import Source
from ..core.text import clip
from ..records import Brief, Excerpt
from .evidence import Evidence
from .reading import is_text, outline, read
from .values import call_lines

MOST_LOOKUPS = 8
_MOST_HITS = 40  # The most lines that one FIND lists.
Redact = Callable[[str], str]


def answer(
    lookups: Sequence[str], tests: Sequence[str], evidence: Evidence, size: int, redact: Redact
) -> Brief:
    """Answer the look-ups in about `size` characters, and record which code was shown.

    Each look-up may use half of the room that is left, and the last may use all of it. `tests` are
    the failing tests. A TRACE runs one of them, and TRACEs that need the same test share a run.
    """
    asked = [lookup.partition(" ")[::2] for lookup in lookups[:MOST_LOOKUPS]]
    targets = {name: _trace_target(name, evidence) for verb, name in asked if verb == "TRACE"}
    callers = {t: _calling_test(t, tests, evidence) for t in targets.values() if t}
    traced = {
        test: evidence.trace([target for target in callers if callers[target] == test], test)
        for test in dict.fromkeys(callers.values())
    }
    parts: list[str] = []
    shown: list[Excerpt] = []
    for done, (verb, subject) in enumerate(asked):
        room = (size - sum(map(len, parts))) // min(len(asked) - done, 2)
        if verb == "FIND":
            text = _answer_find(subject, evidence, redact)
        elif verb == "TRACE":
            test = callers.get(targets[subject], "")
            text = _answer_trace(subject, targets[subject], test, traced.get(test, {}), evidence)
        else:
            found = read(subject, evidence, room)
            text, shown = found.text, [*shown, *found.shown]
        text = redact(text)
        if len(text) > room and verb != "READ":
            text = text[:room].rpartition("\n")[0] + "\n(cut here)"
        parts.append(text)
    if len(lookups) > len(asked):
        parts.append(f"Only {MOST_LOOKUPS} look-ups are answered at a time.")
    return Brief("\n\n".join(parts), tuple(shown))


def _calling_test(target: str, tests: Sequence[str], evidence: Evidence) -> str:
    """Return the first test that is known to call the target, or else the first of all."""
    return next((test for test in tests if target in evidence.calls.get(test, ())), tests[0])


def _trace_target(subject: str, evidence: Evidence) -> str:
    """Return the target of the project function that a TRACE names, or "" unless there is one.

    The subject may leave out the path, its folders or the class, or give a module for the path. An
    exact match wins over such partial ones.
    """
    path, name = Address.parse(subject.removesuffix("()"))
    path, name = (path, name.replace("::", ".")) if name else ("", path)
    found = {
        f"{source.path}::{definition.name}": (source.path, definition.name) == (path, name)
        for editable in (True, False)
        for source in evidence.files_containing(name.rpartition(".")[2], editable=editable)
        if not path
        or f"/{source.path}".endswith(f"/{path}")
        or source.path == evidence.file_of(path)
        for definition in source.definitions
        if definition.kind == "function" and f".{definition.name}".endswith(f".{name}")
    }
    best = [target for target, is_exact in found.items() if is_exact] or list(found)
    return best[0] if len(best) == 1 else ""


def _answer_trace(
    subject: str, target: str, test: str, traced: Mapping[str, Calls], evidence: Evidence
) -> str:
    """List the calls that were recorded for a TRACE, or say why there are none."""
    if not target:
        source = evidence.tree.source(file_of(subject))
        names = f" {outline(source)}" if source.definitions else ""
        return f"TRACE {subject}: no single project function fits. Use path::Class.method.{names}"
    if target not in traced:
        return f"TRACE {target}: not called in pytest's own process while {test} ran."
    return "\n".join([f"TRACE {target} in {test}", *call_lines(target, traced[target])])


def _answer_find(text: str, evidence: Evidence, redact: Redact) -> str:
    """List the project's lines that contain `text`: Python files first, and source before tests."""

    def place(path: str) -> tuple[bool, bool]:
        return not path.endswith(".py"), not evidence.editable(path)

    needle, hits = text.encode(errors="replace"), list[str]()
    for path in sorted(evidence.tree.paths, key=place):
        data = evidence.tree.read(path) or b""
        if needle in data and is_text(data):
            hits += map(redact, hits_in(evidence.tree.source(path), lambda line: text in line))
        if len(hits) > _MOST_HITS:
            hits[_MOST_HITS:] = ["(and more)"]
            break
    return f"FIND {text}\n" + ("\n".join(hits) or "Nothing found.")


def hits_in(source: Source, matches: Callable[[str], object]) -> Iterator[str]:
    """Yield each matching line as `path:number in definition: code`.

    It stops at one more than `_MOST_HITS`, so that a caller can tell that there are more.
    """
    numbers = [number for number, line in enumerate(source.lines, 1) if matches(line)]
    for number in numbers[: _MOST_HITS + 1]:
        holder = source.definition_at(number)
        place = f"{source.path}:{number}" + (f" in {holder.name}" if holder else "")
        yield f"{place}: {clip(source.lines[number - 1].strip(), 160)}"
