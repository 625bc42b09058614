"""Decides what each statement of a block is: a replacement, an addition, or noise."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..plain import some
from ..records import Block, Excerpt
from ..source import Scope, Source, bound_name, names_in, variables_in
from .imports import Import, add_import
from .lines import EditError
from .merge import merge
from .pieces import Piece

Read = Callable[[str], Source]


@dataclass(frozen=True)
class Placed:
    piece: Piece
    path: str
    scope: str  # The class or function that holds it; empty for the module.
    is_new: bool
    wanted: bool = True  # If not, it is added only where other code uses it.


def place_headed(block: Block, pieces: list[Piece], source: Source) -> list[Placed]:
    only_imports = all(piece.is_import for piece in pieces)
    has_code = any(isinstance(piece.node, Scope) for piece in pieces)
    placed = []
    for piece in pieces:
        if piece.is_import:
            exports = only_imports or source.path.endswith("__init__.py")
            placed.append(Placed(piece, source.path, "", True, exports))
        elif piece.name:
            scope = _scope(block, piece, source)
            is_new = not source.named(f"{scope}.{piece.name}".lstrip("."))
            is_heading = piece.name in block.name.split(".")
            # An assignment below a function is most often an example of its use.
            is_example = has_code and not isinstance(piece.node, Scope) and not _is_constant(piece)
            is_noise = is_example or piece.looks_like_a_test
            placed.append(Placed(piece, source.path, scope, is_new, is_heading or not is_noise))
    return placed


def _is_constant(piece: Piece) -> bool:
    return piece.name.isupper() or piece.name.startswith("_")


def _scope(block: Block, piece: Piece, source: Source) -> str:
    parts = block.name.split(".") if block.name else []
    known = {d.parent for d in source.definitions if d.short_name == piece.name}
    if piece.name in parts[1:]:
        return ".".join(parts[: len(parts) - 1 - parts[::-1].index(piece.name)])
    is_class = any(d.kind == "class" for d in source.named(block.name))
    near = block.name if is_class and piece.name != block.name else ".".join(parts[:-1])
    is_inner = piece.is_method or bool(piece.indent)
    if near and (is_inner or (near in known and "" not in known)):
        return near
    if ("" in known and not is_inner) or not (is_inner or parts == [piece.name]):
        return ""
    owners = known - {""} or known
    if len(owners) > 1:
        raise _ambiguous(piece, [f"{source.path}::{owner}.{piece.name}" for owner in owners])
    if not owners and piece.is_method:
        classes = [d.name for d in source.definitions if d.kind == "class"]
        if len(classes) != 1:
            raise EditError(f"Put `{source.path}::Class.{piece.name}` on the line above the block.")
        return classes[0]
    return owners.pop() if owners else ""


def place_unheaded(pieces: list[Piece], shown: Sequence[Excerpt], read: Read) -> list[Placed]:
    """Match by name against what the model was shown; the rest goes with the first match."""
    sources = [read(path) for path in dict.fromkeys(excerpt.path for excerpt in shown)]
    has_code = any(isinstance(piece.node, Scope) for piece in pieces)
    matches = {p: _match(p, shown, sources) for p in pieces if p.name}
    first = next(filter(None, matches.values()), None)
    home, owner = first or (sources[0].path if sources else "", "")
    placed = []
    for piece in pieces:
        if found := matches.get(piece):
            is_example = has_code and not isinstance(piece.node, Scope) and found[1]
            placed += [] if is_example else [Placed(piece, *found, False)]
        elif home and (piece.name or piece.is_import) and not piece.looks_like_a_test:
            scope = owner if piece.is_method else ""
            is_special = piece.is_method and piece.name.startswith("__")
            placed.append(Placed(piece, home, scope, True, is_special and bool(scope)))
    return placed


def _match(piece: Piece, shown: Sequence[Excerpt], sources: list[Source]) -> tuple[str, str] | None:
    def fits(node: ast.stmt) -> bool:
        return isinstance(node, Scope) == isinstance(piece.node, Scope)

    found = {
        (source.path, definition.name)
        for source in sources
        for definition in source.definitions
        if definition.short_name == piece.name and fits(definition.node)
    }
    seen = {
        (path, name)
        for path, name in found
        if any(e.path == path and f"{e.name}.".startswith(f"{name}.") for e in shown)
    }
    found = seen or found
    found = {(p, n) for p, n in found if ("." in n) == piece.is_method} or found
    if len(found) > 1:
        raise _ambiguous(piece, [f"{path}::{name}" for path, name in found])
    return next(((path, name.rpartition(".")[0]) for path, name in found), None)


def _ambiguous(piece: Piece, targets: list[str]) -> EditError:
    options = some(sorted(targets))
    return EditError(f"`{piece.name}` could be {options}. Put one on the line above the block.")


def apply(source: Source, placed: list[Placed]) -> Source:
    """Merge one file's pieces. Of two versions of one definition, the last that differs wins."""
    original = source
    definitions = [item for item in placed if item.piece.name]
    for item in (item for item in definitions if not item.is_new):
        if source is original or merge(original, item.scope, item.piece) is not original:
            source = merge(source, item.scope, item.piece)
    pending = [item for item in definitions if item.is_new]
    while ready := [i for i in pending if i.wanted or _is_used(i.piece.name, source)]:
        for item in ready:
            source = merge(source, item.scope, item.piece, *_neighbours(item, definitions, source))
            pending.remove(item)
    for item in placed:
        if isinstance(statement := item.piece.node, Import):
            for alias in statement.names:
                if _is_needed(statement, alias, item.wanted, source):
                    source = add_import(source, statement, alias)
    return source


def _is_used(name: str, source: Source) -> bool:
    """Whether the file reads a name that is not a local variable there."""
    if source.tree is None or name not in source.text:
        return False
    for statement in source.tree.body:
        declared = any(isinstance(n, ast.Global) and name in n.names for n in ast.walk(statement))
        if name in names_in(statement) and (declared or name not in variables_in(statement)):
            return True
    return False


def _is_needed(statement: Import, alias: ast.alias, wanted: bool, source: Source) -> bool:
    if getattr(statement, "module", None) == "__future__":
        return True
    name = bound_name(alias)
    if source.named(name):  # An example imports the very function that it shows.
        return False
    nodes = ast.walk(source.tree) if source.tree and not wanted else ()
    return wanted or any(isinstance(node, ast.Name) and node.id == name for node in nodes)


def _neighbours(item: Placed, items: list[Placed], source: Source) -> tuple[str, str]:
    def level(other: Placed) -> str:
        """The name under which another piece stands at this one's level."""
        name = f"{other.scope}.{other.piece.name}".lstrip(".")
        inside = name.removeprefix(f"{item.scope}.") if item.scope else name
        return inside.partition(".")[0] if source.named(name) else ""

    place = items.index(item)
    after = next(filter(None, map(level, reversed(items[:place]))), "")
    return after, next(filter(None, map(level, items[place + 1 :])), "")
