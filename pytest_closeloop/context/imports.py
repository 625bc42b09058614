"""Explains a failure in which a module, a name or a keyword argument is missing."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ..core.source import Function, Source, bound_name, imports_in
from ..core.text import some
from ..records import Failure
from .evidence import Evidence
from .failures import fenced
from .lookups import hits_in
from .missing import what_is_missing
from .reading import outline

# The most lines that are listed as uses of a name, and of an attribute or a keyword.
_MOST_USES, _MOST_USES_OF_A_MEMBER = 40, 12
# The most missing imports that are listed, and the most test files that are searched for them.
_MOST_NAMES, _MOST_TEST_FILES = 30, 300


def describe_missing_names(
    failures: Sequence[Failure], evidence: Evidence, size: int, is_main: bool = True
) -> str:
    """Write the brief's section on a missing name, in about `size` characters.

    It says where the source uses the name, and is empty if no name is missing. After an import
    error, the brief's main group (`is_main`) also lists whatever else the tests import from the
    project in vain, since Python reports only the first such name.
    """
    failure = failures[0]
    if not (missing := what_is_missing(failure)):
        return ""
    name, owner = missing[0], "".join(missing[1:])
    is_import = "ImportError" in failure.lineage or failure.phase == "collect"
    parts = []
    if is_import and (path := evidence.file_of(owner)):
        parts.append(outline(evidence.tree.source(path)))
    if uses := list(_find_uses(name, failure, evidence, size // 250)):
        parts.append("\n".join([f"Where the source has `{name}`:", *uses]))
    lacking = _missing_test_imports(evidence) if is_import and is_main else {}
    if others := [dotted for dotted in lacking if not f".{dotted}".endswith(f".{name}")]:
        parts.append(f"The tests also import these, which are missing: {some(others, _MOST_NAMES)}")
    if code := _tests_that_use(lacking, size - sum(map(len, parts))):
        parts.append(f"How the tests use what is missing:\n\n{code}")
    return "\n\n".join([f"# What is missing: {name}", *parts]) if parts else ""


def _find_uses(name: str, failure: Failure, evidence: Evidence, most: int) -> Iterator[str]:
    """Yield up to `most` lines of the source that use a missing name.

    The error decides what counts as a use: an import for a module, `name=` for a keyword, `.name`
    for an attribute, and otherwise the bare word.
    """
    word = re.escape(short := name.rpartition(".")[2])
    if failure.exception == "ModuleNotFoundError":
        pattern = rf"\b(from|import) .*\b{word}\b|(?<![\w.]){re.escape(name)}\.\w"
    elif failure.exception == "TypeError":
        pattern, most = rf"\b{word}=", min(most, _MOST_USES_OF_A_MEMBER)
    elif failure.exception == "AttributeError":
        pattern, most = rf"\.{word}\b", min(most, _MOST_USES_OF_A_MEMBER)
    else:
        pattern = rf"\b{word}\b"
    search, most = re.compile(pattern).search, min(most, _MOST_USES)
    hits = (hit for source in evidence.files_containing(short) for hit in hits_in(source, search))
    yield from islice(hits, most)
    if next(hits, None):
        yield "(and more)"


def bound_names(module: Source) -> set[str]:
    """Return the names that a module may bind, without the local variables of its functions."""
    nodes = list(ast.walk(module.tree)) if module.tree else []
    functions = (n for n in nodes if isinstance(n, Function))
    local = {node for function in functions for node in ast.walk(function)}
    names = {definition.name for definition in module.definitions if not definition.parent}
    for node in nodes:
        if isinstance(node, ast.Global):
            names.update(node.names)
        elif node in local:
            continue
        elif isinstance(node, ast.alias):
            names.add(bound_name(node))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _missing_test_imports(evidence: Evidence) -> dict[str, list[Source]]:
    """Find the dotted names that tests import from the project but that it does not define.

    Each comes with the test files that import it. A module with a `__getattr__` may supply any
    name, so it lacks none.
    """
    resolver, bound = evidence.resolver, dict[str, set[str]]()
    lacking: dict[str, list[Source]] = {}
    for test in islice(evidence.files_containing("import", editable=False), _MOST_TEST_FILES):
        for statement in imports_in(test.tree) if test.tree else ():
            if not isinstance(statement, ast.ImportFrom):
                continue
            module, level = statement.module or "", statement.level
            path = resolver.imported_file(test, module, level)
            package = resolver.imported_file(test, module.rpartition(".")[0], level)
            is_new_module = not path and "." in module and bool(package)
            if not (is_new_module or evidence.editable(path)):
                continue
            source = evidence.tree.source(path)
            names = bound.get(path) or bound.setdefault(path, bound_names(source))
            for name in (alias.name for alias in statement.names):
                is_there = name in names or name == "*" or "__getattr__" in names
                if not is_there and not (
                    resolver.imported_file(test, f"{module}.{name}".lstrip("."), level)
                    or resolver.resolve_in(source, [name])
                ):
                    lacking.setdefault(f"{module}.{name}", []).append(test)
    return lacking


def _tests_that_use(lacking: dict[str, list[Source]], room: int) -> str:
    """Return the code of tests that use the missing names, in about `room` characters.

    For code that is yet to be written, these tests are the specification. Each name gets one test
    before any gets a second.
    """
    users = [
        [
            f"{test.path}::{definition.name}\n{fenced(test.code(definition))}"
            for test in tests
            for definition in test.definitions
            if definition.kind != "class" and not definition.nested
            if dotted.rpartition(".")[2] in definition.mentions
        ]
        for dotted, tests in list(lacking.items())[:_MOST_NAMES]
    ]
    in_turn = (texts[n] for n in range(12) for texts in users if n < len(texts))
    chosen: list[str] = []
    for text in dict.fromkeys(in_turn):
        if sum(map(len, chosen)) + len(text) <= room:
            chosen.append(text)
    return "\n\n".join(chosen)
