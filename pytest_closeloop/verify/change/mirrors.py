"""Recognises a test that lists what the source lists, such as its exports, and grew with it."""

import ast
import copy
import re

from ...core.source import Definition, Source
from .sides import Sides, definition_of


def only_gains_new_names(nodeid: str, sides: Sides) -> bool:
    """Say whether a test changed only in that its lists gained words that are new in the source."""
    old, new = (definition_of(nodeid, tree) for tree in (sides.old, sides.new))
    if not (old and new):
        return False
    before, after = _with_constants(*old), _with_constants(*new)
    changes = sides.to_source.changes
    words = {word for change in changes for word in _words_in(change.new.text + change.path)}
    words -= {word for change in changes for word in _words_in(change.old.text)}
    had = {ast.dump(node) for top in before for node in ast.walk(top)}

    def is_gained(item: ast.expr | None) -> bool:
        return bool(item and ast.dump(item) not in had and words & _words_in(ast.unparse(item)))

    pruned = copy.deepcopy(after)
    for node in (node for top in pruned for node in ast.walk(top)):
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            node.elts = [item for item in node.elts if not is_gained(item)]
        elif isinstance(node, ast.Dict):
            rows = [
                row for row in zip(node.keys, node.values, strict=True) if not is_gained(row[0])
            ]
            node.keys, node.values = [key for key, _ in rows], [value for _, value in rows]
    old_code, new_code, rest = ([*map(ast.dump, nodes)] for nodes in (before, after, pruned))
    return old_code == rest != new_code


def _with_constants(source: Source, test: Definition) -> list[ast.stmt]:
    """Return a test's syntax, and that of the assignments in its file that it names."""
    named = (d for name in sorted(test.mentions) for d in source.with_short_name(name))
    return [test.node, *(d.node for d in named if d.kind == "assignment")]


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w+", text))
