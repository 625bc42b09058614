"""Lists the statements that a patch adds or alters, as far as a test could show them wrong."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.mutations import Mutator, is_logging
from ..core.source import Definition, Function, Source, code_of, last_line, names_in
from ..core.spans import Mutation, Text
from ..patches import FileChange, Patch

_FOR_DEBUGGING = ("__repr__", "__rich_repr__")
_EXEMPT = re.compile(r"#\s*pragma:? no ?cover")


@dataclass(frozen=True)
class ChangedLine:
    """A ChangedLine is a changed statement, or the head of a compound one such as `if`."""

    source: Source
    holder: Definition  # This is the function that holds it, or the constant that it is.
    line: int  # This is the first of its lines that changed.
    lines: range
    parts: tuple[ast.AST, ...]  # These are its nodes, without the statements under it.

    @property
    def target(self) -> str:
        return f"{self.source.path}::{self.holder.name}"

    @property
    def entry(self) -> range:
        """Return the line at which the innermost function around it begins to run."""
        around = (d.node for d in self.source.definitions if d.start <= self.line <= d.end)
        bodies = [code_of(node) for node in around if isinstance(node, Function)]
        first = bodies[-1][0].lineno if bodies and bodies[-1] else self.line
        return range(first, first + 1)

    def list_probes(self) -> list[Mutation]:
        """Return its small edits, the most telling first. Each keeps the file's line numbers."""
        text = Text(self.source)
        found = sorted(Mutator(text, self.holder).probes(self.parts), key=lambda one: one.cost)
        padded = []
        for one in found:
            lost = self.source.text.count("\n", one.start, one.end) - one.new.count("\n")
            padded.append(replace(one, new=f"({one.new}{chr(10) * lost})") if lost else one)
        return padded


def list_changed_lines(patch: Patch) -> list[ChangedLine]:
    """Return at most one for each line. They lie in functions, or are constants that those read."""
    found: dict[tuple[str, int], ChangedLine] = {}
    for change in patch.edited:
        for definition in change.touched:
            for one in _in_definition(definition, change):
                # `if x: return 1` is two statements on one line.
                known = found.get((change.path, one.line), replace(one, parts=()))
                found[change.path, one.line] = replace(known, parts=(*known.parts, *one.parts))
    return list(found.values())


def _in_definition(definition: Definition, change: FileChange) -> Iterator[ChangedLine]:
    source, node, former = change.new, definition.node, change.former(definition)
    if definition.short_name in _FOR_DEBUGGING or _EXEMPT.search(source.lines[node.lineno - 1]):
        return
    is_function = isinstance(node, Function)
    if not is_function and not _is_a_constant(definition, source):
        return
    statements = list(_statements_in(node, source)) if is_function else [node]
    # A statement that only moved or was reformatted is not new.
    had = _statements_in(former.node, change.old) if former and is_function else ()
    surplus = Counter(map(_meaning, statements)) - Counter(map(_meaning, had))
    for statement in statements:
        parts = _parts_of(statement)
        ends = (last_line(part) for part in parts if isinstance(part, ast.stmt | ast.expr))
        lines = range(statement.lineno, max(ends, default=statement.lineno) + 1)
        if (changed := change.added_lines.intersection(lines)) and surplus[_meaning(statement)]:
            yield ChangedLine(source, definition, min(changed), lines, parts)


def _is_a_constant(definition: Definition, source: Source) -> bool:
    """Say whether it is a module's number or switch that only the bodies of its functions read."""
    value = getattr(getattr(definition.node, "value", None), "value", None)
    if definition.parent or not isinstance(value, int | float) or not source.tree:
        return False
    nodes = (other.node for other in source.definitions if not other.nested)
    bodies = (statement for node in nodes if isinstance(node, Function) for statement in node.body)
    in_bodies = sum(name == definition.name for statement in bodies for name in names_in(statement))
    return 0 < in_bodies == sum(name == definition.name for name in names_in(source.tree)) - 1


def _statements_in(scope: ast.AST, source: Source) -> Iterator[ast.stmt]:
    """Yield the statements under a node that do something, at any depth."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            if _EXEMPT.search(source.lines[node.lineno - 1]) or _does_nothing(node):
                continue
            if isinstance(node, ast.stmt) and not isinstance(
                node, Function | ast.ClassDef | ast.Try
            ):
                yield node
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from _statements_in(node, source)


def _does_nothing(node: ast.AST) -> bool:
    """Say whether a statement only logs, declares, documents or holds a place."""
    match node:
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.Expr(ast.Constant()):
            return True
        case ast.AnnAssign(value=None):
            return True
        case ast.Raise(ast.expr() as error):
            return "NotImplementedError" in names_in(error)
        case ast.If(test, body, orelse) | ast.For(iter=test, body=body, orelse=orelse):
            return "TYPE_CHECKING" in names_in(test) or all(map(_does_nothing, [*body, *orelse]))
    return is_logging(node)


def _parts_of(statement: ast.stmt) -> tuple[ast.AST, ...]:
    """Return a simple statement itself, and of a compound one the expressions in its head."""
    if not hasattr(statement, "body") and not isinstance(statement, ast.Match):
        return (statement,)
    heads = (getattr(n, "context_expr", n) for n in ast.iter_child_nodes(statement))
    return tuple(node for node in heads if isinstance(node, ast.expr))


def _meaning(statement: ast.stmt) -> str:
    """Return a text that ignores a statement's layout and annotation."""
    if isinstance(statement, ast.AnnAssign) and statement.value:
        statement = ast.Assign([statement.target], statement.value)
    return " ".join([type(statement).__name__, *map(ast.dump, _parts_of(statement))])
