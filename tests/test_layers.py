"""Imports point one way: shared, stages, verify, loop, wiring."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest_closeloop

PACKAGE = Path(pytest_closeloop.__file__).parent
SHARED = {
    "records",
    "events",
    "redact",
    "plain",
    "source",
    "patches",
    "tree",
    "settings",
    "clock",
    "importing",
    "bytecode",
    "observations",
}
STAGES = {"runs", "context", "fixers", "edits", "guard", "sessions"}
MAY_IMPORT = {
    **{name: set() for name in SHARED | STAGES},
    "verify": {"runs", "guard"},
    "loop": STAGES | {"verify"},
    "ui": {"sessions"},
}
ONLY_USER = {"rich": "ui", "libcst": "edits", "openai": "fixers", "genai_prices": "fixers"}


def imports():
    """The importing part, the imported part or library, and the file."""
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((parts[0], alias.name.split(".")[0], file) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = parts[: -node.level] if node.level else ()
                for alias in node.names:
                    yield parts[0], (*base, *(node.module or alias.name).split("."))[0], file


def test_imports_point_one_way():
    ours = {path.stem for path in PACKAGE.iterdir()}
    wrong = [
        f"{file} imports {target}"
        for part, target, file in imports()
        if part in MAY_IMPORT and target in ours - SHARED - MAY_IMPORT[part] - {part}
    ]
    assert wrong == []


def test_no_modules_import_each_other_in_a_circle():
    files = {
        file.relative_to(PACKAGE).with_suffix("").parts: file for file in PACKAGE.rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
                graph[module] |= files.keys() & {base, *((*base, a.name) for a in node.names)}
    order = list(TopologicalSorter(graph).static_order())  # Raises for a circle, and names it.
    assert order.index(("records",)) < order.index(("loop", "controller"))


def test_each_heavy_library_has_one_user():
    assert {(lib, part) for part, lib, _ in imports() if lib in ONLY_USER} == set(ONLY_USER.items())
