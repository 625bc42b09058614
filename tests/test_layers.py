"""Imports point one way: shared, stages, fixers and verify, clues, loop, integration."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest_closeloop

PACKAGE = Path(pytest_closeloop.__file__).parent
SHARED = {"records", "events", "patches", "settings", "core"}
STAGES = {"runs", "context", "edits", "guard", "llm", "sessions"}
MAY_IMPORT = {
    **{name: set() for name in SHARED | STAGES},
    "fixers": {"context", "llm", "sessions"},
    "verify": {"runs", "guard"},
    "clues": {"context", "runs", "verify"},
    "loop": STAGES | {"clues", "fixers", "verify"},
    "ui": {"sessions"},
}
ONLY_USER = {
    "rich": "ui",
    "libcst": "edits",
    "openai": "llm",
    "genai_prices": "llm",
    "psutil": "runs",
}


def module_of(file):
    return file.relative_to(PACKAGE).with_suffix("").parts


def imports():
    """The importing file, and each imported name in parts. Ours start below the package."""
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, tuple(alias.name.split("."))) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = module_of(file)[: -node.level] if node.level else ()
                base += tuple(node.module.split(".")) if node.module else ()
                yield from ((file, (*base, alias.name)) for alias in node.names)


def imports_between_parts():
    """The importing part, the imported part or library, and the file."""
    return [(module_of(file)[0], name[0], file) for file, name in imports()]


def test_imports_point_one_way():
    ours = {path.stem for path in PACKAGE.iterdir()}
    wrong = [
        f"{file} imports {target}"
        for part, target, file in imports_between_parts()
        if part in MAY_IMPORT and target in ours - SHARED - MAY_IMPORT[part] - {part}
    ]
    assert wrong == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module_of(file): set() for file in PACKAGE.rglob("*.py")}
    for file, name in imports():
        graph[module_of(file)] |= graph.keys() & {name, name[:-1]}
    order = list(TopologicalSorter(graph).static_order())  # Raises for a circle, and names it.
    assert order.index(("records",)) < order.index(("loop", "controller"))


def test_each_heavy_library_has_one_user():
    assert {(lib, part) for part, lib, _ in imports_between_parts() if lib in ONLY_USER} == set(
        ONLY_USER.items()
    )


def test_no_class_name_means_two_things():
    trees = (ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, number in names.items() if number > 1 and name[0] != "_"] == []
