"""Compares the syntax of one Python file before and after a patch.

Rules ask what the patch added, so code that was already there is never held against it. Most such
questions go through `Edit.added`, which counts a feature on both sides.
"""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from ..core.source import Function, Source, first_line, last_line, name_of
from ..patches import FileChange
from ..records import Finding
from .names import Names, callee_name

Key = TypeVar("Key", bound=Hashable)
Node = TypeVar("Node", bound=ast.AST)
# Calls to these neither check anything nor have an effect.
_PLAIN_CALLS = {
    "len",
    "bool",
    "str",
    "isinstance",
    "getattr",
    "hasattr",
    "get",
    "min",
    "max",
    "abs",
}


class Side:
    """A Side holds the changed top-level statements of one version of a file.

    `nodes` lists every node in those statements, apart from docstrings.
    """

    def __init__(self, source: Source, headings: set[str]) -> None:
        self.source = source
        body = source.tree.body if source.tree else []
        self.statements = [node for node in body if _heading(source, node) in headings]
        self.names = Names(source, self.statements)
        self.nodes = [node for top in self.statements for node in _without_prose(top)]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that enclose a node, innermost first."""
        while node in self.parents:
            yield (node := self.parents[node])

    def around(self, node: ast.AST, *kinds: type[Node]) -> list[Node]:
        """Return the nodes of these kinds that enclose a node, innermost first."""
        return [outer for outer in self.ancestors(node) if isinstance(outer, kinds)]

    def lineage(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yield the node and each of its ancestors, paired with its parent."""
        return pairwise([node, *self.ancestors(node)])


class Edit:
    """An Edit holds the old and the new side of one changed Python file."""

    def __init__(self, change: FileChange) -> None:
        self.change = change
        self.path = change.path
        # Both sides take the same statements, so that their unchanged parts count for neither.
        # A method that is appended to a class, for one, is near that class only on the new side.
        headings = {
            *headings_near(change.old, [(a, b) for a, b, _, _ in change.spans]),
            *headings_near(change.new, [(c, d) for _, _, c, d in change.spans]),
        }
        self.old, self.new = Side(change.old, headings), Side(change.new, headings)

    def added(self, keys: Callable[[Side, ast.AST], Iterable[Key]]) -> list[tuple[Key, ast.AST]]:
        """Return each key that the new code has more often than the old, with a node that has it.

        `keys` gives the features of one node, such as the names that it calls. Code that only moved
        adds nothing. The node that is returned lies on a changed line if one does.
        """
        had = Counter(key for node in self.old.nodes for key in keys(self.old, node))
        has: dict[Key, list[ast.AST]] = {}
        # If the old code did not parse, it cannot be compared, so only the changed lines count.
        for node in filter(self.is_changed, self.new.nodes) if self.was_broken else self.new.nodes:
            for key in keys(self.new, node):
                has.setdefault(key, []).append(node)
        return [
            (key, next(filter(self.is_changed, nodes), nodes[0]))
            for key, nodes in has.items()
            if len(nodes) > had[key]
        ]

    @property
    def was_broken(self) -> bool:
        """Say whether the file did not parse before the patch."""
        return self.change.old.tree is None

    def is_changed(self, node: ast.AST) -> bool:
        """Say whether a node of the new side starts on an added or changed line."""
        return getattr(node, "lineno", 0) in self.change.added_lines

    @cached_property
    def removed_constants(self) -> list[ast.Constant]:
        """Return the constants on the old lines that the patch replaces."""
        lines = {number + 1 for a, b, _, _ in self.change.spans for number in range(a, b)}
        return [n for n in self.old.nodes if isinstance(n, ast.Constant) and n.lineno in lines]

    def added_nodes(self, *kinds: type[ast.AST]) -> list[ast.AST]:
        """Return the nodes of these kinds that the patch adds or alters."""

        def shape(_: Side, node: ast.AST) -> list[str]:
            return [ast.dump(node)] if isinstance(node, kinds) else []

        return [node for _, node in self.added(shape)]

    @cached_property
    def new_callees(self) -> list[str]:
        """Return the short names of what the patch newly calls, apart from `len` and the like."""

        def callee(_: Side, node: ast.AST) -> list[str]:
            name = callee_name(node)
            return [name] if name and name not in _PLAIN_CALLS else []

        return [name for name, _ in self.added(callee)]

    @cached_property
    def references(self) -> list[tuple[str, ast.AST]]:
        """Return the dotted names that the patch newly uses or imports, each with its node."""
        return self.added(references)

    @cached_property
    def strings(self) -> list[tuple[str, ast.AST]]:
        """Return the new strings with their nodes, also computed ones, but none in a `raise`."""

        def strings(side: Side, node: ast.AST) -> list[str]:
            is_literal = isinstance(node, ast.expr) and not isinstance(node, ast.Name)
            text = side.names.text(node) if is_literal else ""
            return [text] if text and not side.around(node, ast.Raise) else []

        return self.added(strings)

    @cached_property
    def writes(self) -> list[tuple[str, ast.AST]]:
        """Return the dotted names of the attributes that the patch newly sets or deletes."""
        return self.added(_writes)

    @cached_property
    def functions(self) -> list[tuple[Function | None, Function]]:
        """Return the old and new version of each changed function. A new one has no old one."""
        pairs = [(self.change.former(new), new.node) for new in self.change.touched]
        return [
            (old.node if old and isinstance(old.node, Function) else None, new)
            for old, new in pairs
            if isinstance(new, Function)
        ]

    def flag(self, node: ast.AST | None, message: str, *, reject: bool = False) -> Finding:
        """Return a finding at a node's line, or for None at the first changed line.

        The rule's name is left empty, and `inspection` fills it in.
        """
        return Finding(
            "", self.path, getattr(node, "lineno", self.change.first_line), message, reject
        )


def references(side: Side, node: ast.AST) -> list[str]:
    """Return the dotted names that one node uses or imports."""
    match node:
        case ast.Import(aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module, aliases, 0):
            return [f"{module}.{alias.name}" for alias in aliases]
        case ast.Name(ctx=ast.Load()) | ast.Attribute() | ast.Call() | ast.Subscript():
            name = side.names.dotted(node)
            return [name] if name != "?" else []
    return []


def _writes(side: Side, node: ast.AST) -> list[str]:
    """Return what one node sets or deletes, directly, by `setattr` or by `__dict__.update`."""
    dotted = side.names.dotted
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return [dotted(node)]
        case ast.Subscript(container, ctx=ast.Store() | ast.Del()):
            return ["sys.modules.?" if dotted(container) == "sys.modules" else dotted(node)]
        case ast.Call(function, [owner, name, *_]) if dotted(function) in _SETTERS:
            return [f"{dotted(owner)}.{side.names.text(name) or '?'}"]
        case ast.Call(ast.Attribute(owner, "update")) if dotted(owner).endswith(".__dict__"):
            return [dotted(owner)]
    return []


_SETTERS = ("builtins.setattr", "builtins.delattr", "builtins.type.__setattr__")


def headings_near(source: Source, spans: list[tuple[int, int]]) -> Iterator[str]:
    """Yield the heading of each top-level statement that lies in or next to a changed span."""
    for node in source.tree.body if source.tree else ():
        if any(first_line(node) <= end + 1 and start <= last_line(node) for start, end in spans):
            yield _heading(source, node)


def _heading(source: Source, node: ast.stmt) -> str:
    """Return what identifies a statement in both versions: its name, or else its first line."""
    return name_of(node) or source.lines[node.lineno - 1]


def _without_prose(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and all below it in source order, apart from docstrings and bare constants."""
    pending = [node]
    while pending:
        node = pending.pop()
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node
            pending += reversed(list(ast.iter_child_nodes(node)))
