"""Slips whose cure is certain from the error: a missing import or `self.`, a misspelt name."""

import ast
import builtins
import difflib
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ...core.source import Definition, Source, bound_name, imports_in, variables_in
from ...core.tree import Tree
from ...llm.budget import Budget
from ...records import Block, Failure, Frame, Proposal
from ..protocol import Task, Turn
from .spans import Text

# Where a bare name is looked for. Importing any of these has no side effect.
_STANDARD = (
    *("collections", "dataclasses", "datetime", "decimal", "fractions", "functools", "itertools"),
    *("pathlib", "enum", "contextlib", "math", "statistics", "operator", "typing", "abc", "copy"),
    *("textwrap", "heapq", "bisect", "uuid", "io", "random", "string", "time", "urllib.parse"),
)


class Rules:
    key = "the built-in rules"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        tried = {attempt.proposal.edits for attempt in task.history}
        proposals = _for_failures(task.failures, task.tree, task.evidence.editable)
        untried = (proposal for proposal in proposals if proposal.edits not in tried)
        return Turn(self.key, tuple(islice(untried, 1)), self, budget)


def _for_failures(
    failures: Sequence[Failure], tree: Tree, editable: Callable[[str], bool]
) -> Iterator[Proposal]:
    for failure in {failure.place: failure for failure in failures}.values():
        if failure.missing_name and failure.frames and editable(failure.frames[-1].path):
            yield from _cures(failure, failure.frames[-1], tree, editable)


def _cures(
    failure: Failure, frame: Frame, tree: Tree, editable: Callable[[str], bool]
) -> Iterator[Proposal]:
    source, name = tree.source(frame.path), failure.missing_name
    holder = source.around(frame.line)
    if source.tree is None:
        return
    scope = holder.node if holder and holder.kind == "function" else source.tree
    if failure.exception == "AttributeError" and len(failure.similar_names) == 1:
        nodes = [n for n in ast.walk(scope) if isinstance(n, ast.Attribute) and n.attr == name]
        yield _renamed(source, nodes, name, failure.similar_names[0])
    if failure.exception != "NameError":
        return
    uses = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == name]
    if holder and _is_attribute(name, holder, source):
        yield _renamed(source, uses, name, f"self.{name}")
    for statement in _imports(name, source, tree, editable):
        why = f"`{name}` is used but never imported: added `{statement}`."
        yield Proposal((Block(source.path, "", statement),), explanation=why)
    similar = difflib.get_close_matches(name, _visible(scope, source) - {name}, cutoff=0.75)
    if len(similar) == 1:
        yield _renamed(source, uses, name, similar[0])


def _renamed(source: Source, nodes: Sequence[ast.expr], old: str, new: str) -> Proposal:
    text, edited = Text(source), source.text
    for end in sorted((text.span(node)[1] for node in nodes), reverse=True):
        edited = edited[: end - len(old)] + new + edited[end:]
    return Proposal((text.replacement(edited),), explanation=f"`{old}` should be `{new}`.")


def _is_attribute(name: str, method: Definition, source: Source) -> bool:
    owners = [d for d in source.named(method.parent) if d.kind == "class"]
    if not owners or not re.search(r"\(\s*self\b", source.code(method)):
        return False
    assigned = re.search(rf"\bself\.{name}\b", source.code(owners[-1]))
    return bool(assigned or source.named(f"{method.parent}.{name}"))


def _visible(scope: ast.AST, source: Source) -> set[str]:
    assert source.tree
    names = {d.name for d in source.definitions if not d.parent} | set(dir(builtins))
    names |= {bound_name(alias) for node in imports_in(source.tree) for alias in node.names}
    return names | set(variables_in(scope))


def _imports(
    name: str, source: Source, tree: Tree, editable: Callable[[str], bool]
) -> Iterator[str]:
    """Import statements for a missing name, where only one module plausibly provides it."""
    assert source.tree
    others = [p for p in tree.paths if p.endswith(".py") and p != source.path and editable(p)]
    origins = [
        p for p in others if name.encode() in (tree.read(p) or b"") and tree.source(p).named(name)
    ]
    if len(origins) == 1:
        yield f"from {_module(origins[0], source, tree)} import {name}"
    is_dotted = re.search(rf"\b{name}\.\w", source.text)
    modules = [_module(p, source, tree) for p in others if f"/{p}".endswith(f"/{name}.py")]
    if is_dotted and len(modules) == 1:
        package = modules[0].removesuffix(name)
        yield (
            f"from {package.removesuffix('.') or '.'} import {name}"
            if package
            else f"import {name}"
        )
    elif is_dotted and name in sys.stdlib_module_names:
        yield f"import {name}"
    used = {node.module for node in imports_in(source.tree) if isinstance(node, ast.ImportFrom)}
    offering = [module for module in _STANDARD if name in _exports(module)]
    offering = [module for module in offering if module in used] or offering
    if len(offering) == 1:
        yield f"from {offering[0]} import {name}"


def _exports(name: str) -> Sequence[str]:
    module = importlib.import_module(name)
    return getattr(module, "__all__", None) or dir(module)


def _module(path: str, importer: Source, tree: Tree) -> str:
    """The dotted name of a file: relative, if it is a sibling and the importer writes them so."""
    *folders, stem = path.removesuffix(".py").split("/")
    parts = [] if stem == "__init__" else [stem]
    if folders == importer.path.split("/")[:-1] and re.search(r"(?m)^from \.", importer.text):
        return "." + "".join(parts)
    while folders and "/".join([*folders, "__init__.py"]) in tree:
        parts.insert(0, folders.pop())
    return ".".join(parts)
