"""Recognises an old test under a new id, after it was moved, renamed or renumbered."""

import ast
from collections.abc import Hashable

from ...core.ids import Address
from ...core.source import Function, docstring_of
from ...core.tree import Tree
from ...records import function_of
from ...runs.results import Result, Run
from .sides import Sides, definition_of


def find_new_ids(as_written: Run, now: Run, sides: Sides) -> dict[str, str | None]:
    """Return the present id of each old test that is not plainly the same, or None if it is gone.

    That includes a case whose id now has other parameters, since pytest numbers some cases by
    their place in the list.
    """
    old, new = as_written.results, now.results
    stayed = {n for n in old.keys() & new.keys() if old[n].case == new[n].case}
    gone = {n: _marks(n, old[n], sides.old) for n in old if n not in stayed}
    newcomers: dict[tuple[int, Hashable], list[str]] = {}
    for nodeid in (n for n in new if gone and n not in stayed):
        for mark in enumerate(_marks(nodeid, new[nodeid], sides.new)):
            newcomers.setdefault(mark, []).append(nodeid)
    found: dict[str, str | None] = dict.fromkeys(gone)
    taken: set[str | None] = set()
    for rank, marks in enumerate(zip(*gone.values(), strict=True)):
        for nodeid, mark in zip(gone, marks, strict=True):
            alike = (n for n in newcomers.get((rank, mark), ()) if n not in taken)
            found[nodeid] = found[nodeid] or next(alike, None)
            taken.add(found[nodeid])
    return found


def _marks(nodeid: str, result: Result, tree: Tree) -> tuple[Hashable, ...]:
    """Return what a test keeps when its id changes, the surest sign first.

    A case that shifts keeps its parameters, a renamed test its body, and a moved one its name, with
    or without its class.
    """
    (path, name), function = Address.parse(nodeid), function_of(nodeid)
    case, short_name = nodeid.removeprefix(function), function.rpartition("::")[2]
    return (
        (function, result.case),
        (short_name, result.case or nodeid),
        nodeid,
        (case, body_of(nodeid, tree) or nodeid),
        name or tree.read(path) or path,
        short_name + case,
    )


def body_of(nodeid: str, tree: Tree) -> tuple[str, ...]:
    """Return a test's statements without its docstring, in a form that ignores their layout."""
    node = found[1].node if (found := definition_of(nodeid, tree)) else None
    if not isinstance(node, Function):
        return ()
    return tuple(ast.dump(one) for one in node.body if one is not docstring_of(node))
