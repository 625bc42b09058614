"""Cures slips that the error identifies: a missing import or `self.`, or a misspelt name."""

import ast
import builtins
import difflib
import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ...core.source import Definition, Source, bound_name, imports_in, variables_in
from ...core.spans import Mutation, Text
from ...core.tree import Tree
from ...llm.budget import Budget
from ...records import Block, Failure, Frame, Proposal
from ..protocol import Task, Turn

# The modules searched for a missing name such as `timedelta`. Importing them has no side effect.
_STANDARD_MODULES = (
    *("collections", "dataclasses", "datetime", "decimal", "fractions", "functools", "itertools"),
    *("pathlib", "enum", "contextlib", "math", "statistics", "operator", "typing", "abc", "copy"),
    *("textwrap", "heapq", "bisect", "uuid", "io", "random", "string", "time", "urllib.parse"),
)


class Rules:
    """Rules is the fixer for a NameError or AttributeError. It proposes one untried cure a turn."""

    key = "the built-in rules"
    spends_requests = False

    def take_turn(self, task: Task, budget: Budget) -> Turn:
        tried = {attempt.proposal.edits for attempt in task.history}
        proposals = _proposals_for(task.failures, task.tree, task.evidence.editable)
        untried = (proposal for proposal in proposals if proposal.edits not in tried)
        return Turn(self.key, tuple(islice(untried, 1)), self, budget)


def _proposals_for(
    failures: Sequence[Failure], tree: Tree, editable: Callable[[str], bool]
) -> Iterator[Proposal]:
    """Yield cures for each distinct place in editable code at which a name was missing."""
    for failure in {failure.place: failure for failure in failures}.values():
        if failure.missing_name and failure.frames and editable(failure.frames[-1].path):
            yield from _cures_for_missing_name(failure, failure.frames[-1], tree, editable)


def _cures_for_missing_name(
    failure: Failure, frame: Frame, tree: Tree, editable: Callable[[str], bool]
) -> Iterator[Proposal]:
    """Yield the edits that could supply the name that is missing at `frame`.

    An AttributeError gets the one similar attribute. A NameError gets `self.`, then imports, then
    the one similar name in scope. Where several names are similar, none is guessed.
    """
    source, name = tree.source(frame.path), failure.missing_name
    enclosing = source.definition_at(frame.line)
    if source.tree is None:
        return
    scope = enclosing.node if enclosing and enclosing.kind == "function" else source.tree
    if failure.exception == "AttributeError" and len(failure.similar_names) == 1:
        for nodes in _attributes_to_rename(name, scope, frame.line):
            yield _propose_rename(source, nodes, name, failure.similar_names[0])
    if failure.exception != "NameError":
        return
    uses = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == name]
    if enclosing and _is_attribute_of_self(name, enclosing, source):
        yield _propose_rename(source, uses, name, f"self.{name}")
    for statement in _import_statements(name, source, tree, editable):
        why = f"`{name}` is used but never imported: added `{statement}`."
        yield Proposal((Block(source.path, "", statement),), explanation=why)
    similar = difflib.get_close_matches(name, _visible_names(scope, source) - {name}, cutoff=0.75)
    if len(similar) == 1:
        yield _propose_rename(source, uses, name, similar[0])


def _attributes_to_rename(name: str, scope: ast.AST, line: int) -> Iterator[list[ast.Attribute]]:
    """Yield the uses of an attribute on each object of the failing line, then on all of those.

    An object on another line is left out, since it may really have that attribute.
    """
    nodes = [n for n in ast.walk(scope) if isinstance(n, ast.Attribute) and n.attr == name]
    on_the_line = (node for node in nodes if node.lineno <= line <= (node.end_lineno or 0))
    owners = dict.fromkeys(ast.dump(node.value) for node in on_the_line)
    for owner in owners:
        yield [node for node in nodes if ast.dump(node.value) == owner]
    if len(owners) > 1:
        yield [node for node in nodes if ast.dump(node.value) in owners]


def _propose_rename(source: Source, nodes: Sequence[ast.expr], old: str, new: str) -> Proposal:
    """Return a proposal that replaces `old` by `new` at the end of each of the nodes."""
    text = Text(source)
    ends = (text.span(node)[1] for node in nodes)
    edit = text.replacement(Mutation(end - len(old), end, new) for end in ends)
    return Proposal((edit,), explanation=f"`{old}` should be `{new}`.")


def _is_attribute_of_self(name: str, method: Definition, source: Source) -> bool:
    """Return whether `method` has `self`, and its class defines `name` or uses `self.name`."""
    owners = [d for d in source.named(method.parent) if d.kind == "class"]
    if not owners or not re.search(r"\(\s*self\b", source.code(method)):
        return False
    assigned = re.search(rf"\bself\.{name}\b", source.code(owners[-1]))
    return bool(assigned or source.named(f"{method.parent}.{name}"))


def _visible_names(scope: ast.AST, source: Source) -> set[str]:
    """Return the builtins, the module's definitions and imports, and the scope's variables."""
    assert source.tree
    names = {d.name for d in source.definitions if not d.parent} | set(dir(builtins))
    names |= {bound_name(alias) for node in imports_in(source.tree) for alias in node.names}
    return names | set(variables_in(scope))


def _import_statements(
    name: str, source: Source, tree: Tree, editable: Callable[[str], bool]
) -> Iterator[str]:
    """Yield imports that could supply a missing name, each only if its module is unambiguous.

    First comes a definition in another file of the project. Then, if the name is used as in
    `math.sqrt`, a module of that name. Last comes a name from `_STANDARD_MODULES`, preferring a
    module that the file already imports from.
    """
    assert source.tree
    others = [p for p in tree.paths if p.endswith(".py") and p != source.path and editable(p)]
    origins = [
        p for p in others if name.encode() in (tree.read(p) or b"") and tree.source(p).named(name)
    ]
    if len(origins) == 1:
        yield f"from {_module_name(origins[0], source, tree)} import {name}"
    is_dotted = re.search(rf"\b{name}\.\w", source.text)
    modules = [_module_name(p, source, tree) for p in others if f"/{p}".endswith(f"/{name}.py")]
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
    offering = [module for module in _STANDARD_MODULES if name in _exports(module)]
    offering = [module for module in offering if module in used] or offering
    if len(offering) == 1:
        yield f"from {offering[0]} import {name}"


def _exports(name: str) -> Sequence[str]:
    module = importlib.import_module(name)
    return getattr(module, "__all__", None) or dir(module)


def _module_name(path: str, importer: Source, tree: Tree) -> str:
    """Return the name by which `importer` should import the file at `path`.

    It is relative if the two share a folder and the importer already has relative imports.
    """
    *folders, stem = path.removesuffix(".py").split("/")
    parts = [] if stem == "__init__" else [stem]
    if folders == importer.path.split("/")[:-1] and re.search(r"(?m)^from \.", importer.text):
        return "." + "".join(parts)
    while folders and "/".join([*folders, "__init__.py"]) in tree:
        parts.insert(0, folders.pop())
    return ".".join(parts)
