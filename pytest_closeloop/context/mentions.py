"""Finds suspects that a failure or its test names, whether or not they ran.

The scores here are shares of the best score among the code that ran. `suspects.rank` scales them.
"""

import ast
import re
from collections.abc import Iterator

from ..core.ids import file_of
from ..core.source import Definition, Source, last_line, names_in
from ..records import Excerpt, Failure
from .evidence import Evidence
from .missing import what_is_missing

# The score for each kind of mention. `_CLASS` is for a small class, or an assignment without data.
_BY_THE_ERROR, _BY_THE_TEST, _NOT_REACHED, _CLASS = 1.05, 0.7, 0.6, 0.3
_SMALL_CLASS = 25  # A class of about this many lines or fewer is a suspect as a whole.
_MOST_NAMESAKES = 6  # A name that more methods share points to none of them.
_INERT = re.compile(r"= *[\w.]*(TypeVar|ParamSpec|getLogger)\(")
# Matches an error such as "TypeError: Cart.add() missing 1 required positional argument".
_WRONG_CALL = re.compile(r"TypeError: ([\w.]+)\(\) ")


def named_by_error(failure: Failure, evidence: Evidence) -> Iterator[Excerpt]:
    """Yield the function that was called wrongly, or the module or class that lacks a name.

    A large class is represented by its `__init__`, if it has one.
    """
    called = _WRONG_CALL.match(failure.headline)
    name = called[1] if called else "".join(what_is_missing(failure)[1:])
    owner, _, member = name.rpartition(".")
    if name and not called and (module := evidence.file_of(name)):
        yield Excerpt(module, "", _BY_THE_ERROR, "named by the error")
    for source in evidence.files_containing(name.partition(".")[0]) if name else ():
        # A dataclass has no `__init__` in its source, so the class stands in for it.
        for found in source.named(name)[-1:] or source.named(owner * (member == "__init__")):
            is_large = found.kind == "class" and found.end - found.start > 3 * _SMALL_CLASS
            for one in (source.named(f"{found.name}.__init__") if is_large else []) or [found]:
                yield Excerpt(source.path, one.name, _BY_THE_ERROR, "named by the error")


def named_by_test(failure: Failure, ran: set[str], evidence: Evidence) -> Iterator[Excerpt]:
    """Yield the definitions that the test refers to but that are not among those that `ran`.

    References in the test file's own assignments count too, such as a table of cases. Of a class,
    the members that the test names are yielded, and the class itself if it is small.
    """
    if not (found := evidence.test_of(failure)):
        return
    file, test = found
    references = evidence.resolver.references
    direct = list(references(file, test.node))
    tables = [d.node for source, d in direct if d.kind == "assignment" and source is file]
    for source, named in direct + [f for node in tables for f in references(file, node)]:
        members = [d for d in source.definitions if d.parent == named.name]
        chosen = [member for member in members if member.short_name in test.mentions]
        if named.kind != "class":
            chosen.append(named)
        elif named.end - named.start < _SMALL_CLASS:
            yield Excerpt(source.path, named.name, _CLASS, "named by the test")
        for definition in (d for d in chosen if f"{source.path}::{d.name}" not in ran):
            is_telling = definition.kind == "function" or holds_data(source, definition)
            score = _BY_THE_TEST if is_telling else _CLASS
            yield Excerpt(source.path, definition.name, score, "named by the test")


def holds_data(source: Source, assignment: Definition) -> bool:
    """Tell whether an assignment holds data, rather than an alias, a type variable or a logger."""
    value = getattr(assignment.node, "value", None)
    is_an_alias = isinstance(value, ast.Name | ast.Attribute | None)
    return not is_an_alias and not _INERT.search(source.lines[assignment.start - 1])


def unreached_methods(failure: Failure, ran: set[str], evidence: Evidence) -> Iterator[Excerpt]:
    """Yield the methods that the test names after its failing line. They may need the same fix."""
    sources = [evidence.tree.source(path) for path in sorted(set(map(file_of, ran)))]
    for name in sorted(names_in_test(failure, evidence)[1]):
        found = [
            Excerpt(source.path, definition.name, _NOT_REACHED, "the test has yet to reach it")
            for source in sources
            if evidence.editable(source.path) and f"def {name}(".encode() in source.data
            for definition in source.with_short_name(name)
            if definition.parent and not definition.nested
            if f"{source.path}::{definition.name}" not in ran
        ]
        yield from found if len(found) <= _MOST_NAMESAKES else ()


def names_in_test(failure: Failure, evidence: Evidence) -> tuple[set[str], set[str]]:
    """Return the names in the test's failing statement, and those in the statements after it."""
    if not (found := evidence.test_of(failure)):
        return set(), set()
    source, test = found
    lines = (frame.line for frame in failure.frames if frame.path == source.path)
    line = next((line for line in lines if test.start <= line <= test.end), test.end)
    statements = [node for node in ast.walk(test.node) if isinstance(node, ast.stmt)]
    at = [node for node in statements if node.lineno <= line <= last_line(node)][-1:]
    later = (name for node in statements if node.lineno > line for name in names_in(node))
    return {name for node in at for name in names_in(node)}, set(later)
