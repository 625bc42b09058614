"""Decides which file, class or function each statement of a reply's block belongs to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.source import Scope, Source
from ..core.text import some
from ..records import Block, Excerpt
from .pieces import Piece
from .splicing import EditError
from .usage import examples_in

Read = Callable[[str], Source]


@dataclass(frozen=True)
class Placed:
    """A Placed is a piece of a reply, together with the file and scope that it belongs in."""

    piece: Piece
    path: str
    scope: str  # The class or function that holds the piece; empty for the module.
    wanted: bool = True  # If false, a new piece is added only if other code uses it.

    @property
    def name(self) -> str:
        """Return the qualified name, as in `Cart.total`."""
        return f"{self.scope}.{self.piece.name}".lstrip(".")


def place_headed(block: Block, pieces: list[Piece], source: Source) -> list[Placed]:
    """Place the pieces of a block whose heading names a file, or a definition in one.

    Examples and tests are not wanted, unless the heading names them. Imports are wanted for their
    own sake only in a block of nothing else, or in an `__init__.py`, which may export them.
    """
    exports = all(piece.is_import for piece in pieces) or source.path.endswith("__init__.py")
    examples = examples_in(pieces, source)
    placed = []
    for piece in pieces:
        if piece.is_import:
            placed.append(Placed(piece, source.path, "", exports))
        elif piece.name:
            is_heading = piece.name in block.name.split(".")
            is_noise = piece in examples or piece.looks_like_a_test
            scope = _scope_of(block, piece, source)
            placed.append(Placed(piece, source.path, scope, is_heading or not is_noise))
        elif piece.indent and source.named(block.name):
            raise EditError(
                f"Only part of {block.name} was sent. Send all of it, or use search and replace."
            )
        else:
            placed.append(Placed(piece, source.path, "", piece not in examples))
    return placed


def _scope_of(block: Block, piece: Piece, source: Source) -> str:
    """Return the class or function that a named piece belongs in, or "" for the module.

    The heading decides where it can: under `m.py::Cart.total`, `total` and any other method go into
    `Cart`. Otherwise the piece goes where the file already has its name, and a new method goes into
    the file's only class. Raise EditError if that leaves a doubt.
    """
    parts = block.name.split(".") if block.name else []
    known = {definition.parent for definition in source.with_short_name(piece.name)}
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
        raise _ambiguity_error(piece, [f"{source.path}::{owner}.{piece.name}" for owner in owners])
    if not owners and piece.is_method:
        classes = [d.name for d in source.definitions if d.kind == "class"]
        if len(classes) != 1:
            heading = f"{source.path}::Class.{piece.name}"
            raise EditError(f"The class is unclear. Put `{heading}` on the line above the block.")
        return classes[0]
    return owners.pop() if owners else ""


def place_unheaded(pieces: list[Piece], shown: Sequence[Excerpt], read: Read) -> list[Placed]:
    """Place the pieces of a block without a heading, by matching their names with the shown code.

    Pieces that match nothing go into the file of the first match. Such a definition is wanted only
    if it is a special method like `__eq__`, which is called without being named.
    """
    sources = [read(path) for path in dict.fromkeys(excerpt.path for excerpt in shown)]
    sources = [source for source in sources if source.tree and source.tree.body]
    if not sources:
        return []
    has_code = any(isinstance(piece.node, Scope) for piece in pieces)
    matches = {piece: _home_of(piece, shown, sources) for piece in pieces if piece.name}
    first = next(filter(None, matches.values()), None)
    path, owner = first or (sources[0].path, "")
    examples = examples_in(pieces, read(path))
    placed = []
    for piece in pieces:
        if found := matches.get(piece):
            # Below a function, `limit = 3` is an example, not the attribute of some class.
            is_example = has_code and not isinstance(piece.node, Scope) and found[1]
            placed += [] if is_example else [Placed(piece, *found)]
        elif piece.name or piece.is_import:
            scope = owner if piece.is_method else ""
            is_special = piece.is_method and piece.name.startswith("__")
            placed.append(Placed(piece, path, scope, is_special and bool(scope)))
        elif has_code and first:
            placed.append(Placed(piece, path, "", piece not in examples))
    return placed


def _home_of(
    piece: Piece, shown: Sequence[Excerpt], sources: list[Source]
) -> tuple[str, str] | None:
    """Return the path and scope of the existing definition with a piece's name, or None.

    Among several, prefer those that were shown, and then a method for a method and a top-level
    definition for anything else. Raise EditError if more than one remains.
    """
    found = {
        (source.path, definition.name)
        for source in sources
        for definition in source.with_short_name(piece.name)
        if isinstance(definition.node, Scope) == isinstance(piece.node, Scope)
    }
    seen = {
        (path, name)
        for path, name in found
        if any(e.path == path and f"{e.name}.".startswith(f"{name}.") for e in shown)
    }
    found = seen or found
    found = {(p, n) for p, n in found if ("." in n) == piece.is_method} or found
    if len(found) > 1:
        raise _ambiguity_error(piece, [f"{path}::{name}" for path, name in found])
    return next(((path, name.rpartition(".")[0]) for path, name in found), None)


def _ambiguity_error(piece: Piece, targets: list[str]) -> EditError:
    options = some(sorted(targets))
    return EditError(f"`{piece.name}` could be {options}. Put one on the line above the block.")
