"""Works out what the pieces of a reply replace, add and remove in one file."""

import ast
from collections.abc import Callable, Hashable, Sequence

from ..core.source import (
    Function,
    Scope,
    Source,
    first_line,
    last_line,
    name_of,
    names_in,
    variables_in,
)
from ..core.text import some
from . import omissions, placement
from .blocks import Placed
from .elision import incomplete_error, is_placeholder, needs_no_body
from .layout import comments_end
from .matching import counterparts, identity
from .pieces import Piece
from .placement import Addition
from .plan import Plan, Rewrite
from .splicing import EditError

Note = Callable[[str], None]  # Tells the model of something that was kept or left out.


def plan_for(source: Source, items: Sequence[Placed], note: Note) -> Plan:
    """Return the plan that merges pieces, other than imports, into a file.

    If the reply has two versions of one definition, the last that differs from the file's wins.
    """
    planner = _Planner(source, note)
    planner.merge(items)
    return planner.finish()


def plan_to_delete(source: Source, name: str) -> Plan:
    """Return the plan that removes a definition, together with its overloads or its setter.

    `name` is a qualified name, or a short one that is unambiguous.
    """
    found = source.named(name) or source.with_short_name(name)
    if len({definition.name for definition in found}) != 1:
        raise EditError(f"{source.path} has no definition {name} to delete, or more than one.")
    for definition in found:
        _require_own_lines(definition.node, source)
    return Plan(deleted={definition.node for definition in found})


class _Planner:
    """A _Planner builds one file's plan: call `merge` with the pieces, and then `finish`.

    Rewrites and deletions are planned at once. New pieces wait for `finish`, since whether and
    where they are added depends on all the other code.
    """

    def __init__(self, source: Source, note: Note) -> None:
        self._source = source
        self._note = note
        self._plan = Plan()
        self._new: dict[Hashable, tuple[Placed, Addition]] = {}  # The pieces that replace nothing.
        # The old statements that define no name, by scope and then by identity. Filled on demand.
        self._loose: dict[str, dict[Hashable, list[ast.stmt]]] = {}

    def merge(self, items: Sequence[Placed], owner: ast.ClassDef | None = None) -> None:
        """Match pieces with old statements, and record what each replaces or adds.

        `owner` is the old class, if the pieces are the members of a class that the reply restates.
        """
        olds = self._counterparts(items)
        if owner:
            self._reorder(items, olds)
        following: list[ast.stmt | None] = [None]
        for item in reversed(items):
            following.append(olds.get(item.piece, following[-1]))
        previous: ast.stmt | Piece | None = None
        for item, after in zip(items, reversed(following[:-1]), strict=True):
            piece, old = item.piece, olds.get(item.piece)
            if old is None and not piece.is_filler:
                is_one_of_a_set = not piece.name or piece.is_overload
                key = item.scope, piece if is_one_of_a_set else identity(piece.node)
                self._new[key] = item, Addition(piece, previous, after)
            elif old and (piece.name or item.wanted):
                self._change(old, item, is_member=owner is not None)
            previous = old or (piece if item.wanted or piece.name else previous)

    def _counterparts(self, items: Sequence[Placed]) -> dict[Piece, ast.stmt]:
        """Return the old statement that each piece stands for. New pieces are left out."""
        alike: dict[Hashable, list[Placed]] = {}
        for item in items:
            key = id(item.piece.block), item.scope, identity(item.piece.node)
            alike.setdefault(key, []).append(item)
        found: dict[Piece, ast.stmt] = {}
        for group in alike.values():
            pieces = [item.piece for item in group]
            found |= counterparts(pieces, self._candidates(group[0]), self._source)
        return found

    def _candidates(self, item: Placed) -> list[ast.stmt]:
        """Return the old statements in a piece's scope that have its identity.

        A piece without a decorator such as `@overload` also matches the only definition of its
        name, whatever decorators that has.
        """
        wanted = identity(item.piece.node)
        if item.piece.name:
            named = [definition.node for definition in self._source.named(item.name)]
            alike = [node for node in named if identity(node) == wanted]
            is_plain = wanted == (item.piece.name, "")
            return alike or (named if is_plain and len(named) == 1 else [])
        if item.scope not in self._loose:
            self._loose[item.scope] = {}
            for node in (node for node in self._body(item.scope) if not name_of(node)):
                self._loose[item.scope].setdefault(identity(node), []).append(node)
        return self._loose[item.scope].get(wanted, [])

    def _reorder(self, items: Sequence[Placed], olds: dict[Piece, ast.stmt]) -> None:
        """Delete each field that the reply has moved, and drop it from `olds` to be added anew."""
        line = 0
        for piece in (item.piece for item in items if item.piece in olds and item.piece.name):
            if isinstance(piece.node, Scope):
                continue
            if olds[piece].lineno < line:
                _require_own_lines(olds[piece], self._source)
                self._plan.deleted.add(olds.pop(piece))
            else:
                line = olds[piece].lineno

    def _change(self, old: ast.stmt, item: Placed, *, is_member: bool) -> None:
        """Plan the replacement of an old statement, unless the piece means the same.

        A new pragma such as `noqa` counts as a change. Raise EditError for a function that is sent
        without its body, or that ends in a placeholder. `is_member` says that the piece came inside
        its class, where a method without a body stands for the old one.
        """
        piece, new, lines = item.piece, item.piece.node, self._source.lines
        old_text = "\n".join(lines[first_line(old) - 1 : comments_end(lines, old)])
        if ast.dump(old) == piece.dump and all(p in old_text for p in piece.pragmas):
            return
        if isinstance(old, ast.ClassDef) and piece.members and old.body[0].lineno > old.lineno:
            self._change_class(old, item)
            return
        if omissions.is_stub(new) and not omissions.is_stub(old):
            if is_member:
                self._note(f"{item.name} came without a body, so it stays as it was.")
                return
            if isinstance(new, Function) and not needs_no_body(new):
                raise EditError(f"The code for {item.name} has no body. Write it out in full.")
        for line in piece.comments_below:
            if is_placeholder(line) and line.strip() not in old_text:
                raise incomplete_error(item.name, line)
        _require_own_lines(old, self._source)
        keeps = omissions.function_parts_to_keep(old, new)
        self._plan.rewritten[old] = Rewrite(piece, keeps)
        self._note_kept(item.name, sorted(keeps))

    def _change_class(self, old: ast.ClassDef, item: Placed) -> None:
        """Plan the changes to a class member by member, so that omitted methods stay."""
        piece, new = item.piece, item.piece.node
        assert isinstance(new, ast.ClassDef)
        keeps = omissions.class_parts_to_keep(old, new)
        if _header_key(old, keeps) != _header_key(new, keeps):
            self._plan.rewritten[old] = Rewrite(piece, keeps, header_only=True)
        self._note_kept(item.name, sorted(keeps))
        self.merge([Placed(member, item.path, item.name) for member in piece.members], old)
        for node in omissions.removed_members(old, piece):
            _require_own_lines(node, self._source)
            self._plan.deleted.add(node)
        sent = {member.name for member in piece.members}
        left = dict.fromkeys(name_of(node) for node in old.body if node not in self._plan.deleted)
        self._note_kept(item.name, [name for name in left if name and name not in sent])
        if [type(node) for node in old.body] == [ast.Pass] and any(sent):
            self._plan.deleted.add(old.body[0])

    def _note_kept(self, name: str, parts: Sequence[str]) -> None:
        if parts:
            self._note(f"{name} keeps what your code left out: {some(list(parts), 12)}.")

    def finish(self) -> Plan:
        """Place the new pieces that are accepted, note those left out, and return the plan."""
        by_scope: dict[str, list[Addition]] = {}
        accepted = self._accepted_additions()
        for item, addition in self._new.values():
            if item in accepted:
                by_scope.setdefault(item.scope, []).append(addition)
            elif not item.piece.looks_like_a_test:
                self._note(f"This was left out as an example, or as unused: {item.piece.label}.")
        for scope, additions in by_scope.items():
            placement.insert(additions, self._body(scope), self._plan, is_module=not scope)
        return self._plan

    def _accepted_additions(self) -> set[Placed]:
        """Return the new pieces that are wanted, or that the file or an accepted piece uses."""
        items = [item for item, _ in self._new.values()]
        accepted = {item for item in items if item.wanted}
        waiting = {item.piece.name: item for item in items if item.piece.name and not item.wanted}
        assert self._source.tree
        users = [*self._source.tree.body] if waiting else []
        users += [rewrite.piece.node for rewrite in self._plan.rewritten.values()]
        users += [item.piece.node for item in accepted]
        while users and waiting:
            for name in _globals_in(users.pop()) & waiting.keys():
                accepted.add(item := waiting.pop(name))
                users.append(item.piece.node)
        return accepted

    def _body(self, scope: str) -> list[ast.stmt]:
        """Return a scope's statements. Raise EditError if it is missing or on one line."""
        source = self._source
        assert source.tree
        if not scope:
            return source.tree.body
        owners = [d.node for d in source.named(scope) if isinstance(d.node, Scope)]
        if not owners:
            raise EditError(f"{source.path} has no {scope}. Send the whole of it to create it.")
        first = owners[-1].body[0]
        if source.lines[first.lineno - 1][: source.column(first.lineno, first.col_offset)].strip():
            raise EditError(f"{scope} is written on one line. Use search and replace for it.")
        return owners[-1].body


def _header_key(node: ast.ClassDef, without: frozenset[str]) -> list[str]:
    """Return a class's bases, type parameters and decorators in a form that can be compared.

    The parts that are named in `without` are left out.
    """
    bases = [] if "bases" in without else [*node.bases, *node.keywords]
    decorators = [] if "decorators" in without else node.decorator_list
    type_params = getattr(node, "type_params", ())
    return [*omissions.dumps([*bases, *type_params]), "", *omissions.dumps(decorators)]


def _globals_in(statement: ast.stmt) -> set[str]:
    """Return the names that a statement mentions, other than its own local variables."""
    declared = {name for n in ast.walk(statement) if isinstance(n, ast.Global) for name in n.names}
    return set(names_in(statement)) - set(variables_in(statement)) | declared


def owns_its_lines(node: ast.stmt, source: Source) -> bool:
    """Tell whether a statement is alone on its lines, unlike `a = 1` in `a = 1; b = 2`."""
    before = source.lines[node.lineno - 1][: source.column(node.lineno, node.col_offset)]
    end = source.column(last_line(node), node.end_col_offset or 0)
    rest = source.lines[last_line(node) - 1][end:].lstrip(" \t;")
    return not before.strip() and rest[:1] in ("", "#")


def _require_own_lines(node: ast.stmt, source: Source) -> None:
    if not owns_its_lines(node, source):
        what = name_of(node) or f"Line {node.lineno}"
        raise EditError(f"{what} shares a line with other code. Use search and replace.")
