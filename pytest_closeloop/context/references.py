"""Resolves the names in a piece of code to their definitions, without running it."""

import ast
import posixpath
from collections.abc import Callable, Iterator

from ..core.source import Definition, Source, bound_name, imports_in
from ..core.tree import Tree
from .installed import Installed

Found = tuple[Source, Definition]
Resolved = tuple[Source, str]  # A file and a qualified name in it, which is empty for the module.
_MOST_HOPS = 6  # The most imports, aliases or base classes to follow. They may form a circle.


class Resolver:
    """A Resolver follows names through the imports, aliases and base classes of some files.

    `file_of` returns the path of a dotted module among those files, or "".
    """

    def __init__(self, files: Tree | Installed, file_of: Callable[[str], str]) -> None:
        self._files = files
        self._file_of = file_of
        self._imports: dict[str, dict[str, tuple[str, str]]] = {}

    def resolve_dotted(self, dotted: str) -> Resolved | None:
        """Resolve a full name such as `package.module.Class.method`, or return None."""
        parts = dotted.split(".")
        for start in range(1, len(parts) + 1):
            path = self._file_of(".".join(parts[:start]))
            if path and (found := self.resolve_in(self._files.source(path), parts[start:])):
                return found
        return None

    def resolve_in(self, source: Source, names: list[str]) -> Resolved | None:
        """Resolve a chain of names such as `["till", "Till", "drawer"]`, starting in a module."""
        owner = ""
        for name in names:
            if not owner and (path := self._module_file(source, name)):
                source = self._files.source(path)
                continue
            found = (
                self._find_member(source, owner, name) if owner else self._find_global(source, name)
            )
            if not found:
                return None
            source, definition = found[0]
            owner = definition.name
        return source, owner

    def references(self, source: Source, node: ast.AST, owner: str = "") -> Iterator[Found]:
        """Yield the definitions that a piece of code refers to, each once.

        `owner` is the class whose attributes `self` and `cls` reach.
        """
        local = self._bindings(source, node) if not isinstance(node, ast.Module) else {}
        seen: set[tuple[str, str]] = set()
        for part in ast.walk(node):
            for found in self._resolve_node(source, part, owner, local):
                if (key := (found[0].path, found[1].name)) not in seen:
                    seen.add(key)
                    yield found

    def imported_files(self, source: Source) -> list[str]:
        """Return the paths of the known files that a module imports outside its functions."""
        return list(dict.fromkeys(path for path, _ in self._imports_of(source).values()))

    def _resolve_node(
        self, source: Source, node: ast.AST, owner: str, local: dict[str, tuple[str, str]]
    ) -> list[Found]:
        """Resolve `name`, `self.name`, `module.name` or `Class.name`. Other nodes give nothing.

        `local` holds the imports inside the code at hand, as `_bindings` returns them.
        """
        match node:
            case ast.Name(name) if name in local:
                return self._find_global(self._files.source(local[name][0]), local[name][1])
            case ast.Name(name):
                return self._find_global(source, name)
            case ast.Attribute(ast.Name("self" | "cls"), name) if owner:
                return self._find_member(source, owner, name)
            case ast.Attribute(ast.Name(base), name):
                path, inner = local.get(base) or self._imports_of(source).get(base, ("", base))
                if not inner:
                    return self._find_global(self._files.source(path), name)
                classes = self._resolve_node(source, node.value, owner, local)
                return [m for file, c in classes for m in self._find_member(file, c.name, name)]
        return []

    def _module_file(self, source: Source, name: str) -> str:
        """Return the file of the module that a name stands for, or "" if it is no module."""
        match [found.node for found in source.named(name)]:
            case [*_, ast.Assign(value=ast.Name(other))]:  # An alias: `abc = _collections_abc`.
                name = other
            case [_, *_]:
                return ""
        path, inner = self._imports_of(source).get(name, ("", ""))
        return "" if inner else path

    def _find_global(self, source: Source, name: str, hops: int = _MOST_HOPS) -> list[Found]:
        """Find the definition of a module-level name, following aliases and imports."""
        if found := source.named(name):
            match found[-1].node:
                case ast.Assign(value=ast.Name(other)) if hops:  # An alias, as in `old = new`.
                    return self._find_global(source, other, hops - 1) or [(source, found[-1])]
            return [(source, found[-1])]
        imported = self._imports_of(source)
        # A module that ends by replacing itself in `sys.modules` has the names of one that it
        # imports.
        stands_in = b"sys.modules[__name__] =" in source.data[-200:]
        starred = [(path, name) for path, inner in imported.values() if inner == "*" or stands_in]
        for path, inner in ([imported[name]] if name in imported else starred) if hops else ():
            if inner and (there := self._find_global(self._files.source(path), inner, hops - 1)):
                return there
        return []

    def _find_member(
        self, source: Source, owner: str, name: str, hops: int = _MOST_HOPS
    ) -> list[Found]:
        """Find a member of the class `owner`, in the class itself or else in its bases."""
        if found := source.named(f"{owner}.{name}"):
            return [(source, found[-1])]
        bases = [b for c in source.named(owner) if hops for b in getattr(c.node, "bases", ())]
        return [
            member
            for base in bases
            for file, parent in self._resolve_node(source, _without_arguments(base), "", {})
            for member in self._find_member(file, parent.name, name, hops - 1)
        ]

    def _imports_of(self, source: Source) -> dict[str, tuple[str, str]]:
        """Return a module's own `_bindings`, which are worked out once."""
        if source.path not in self._imports:
            self._imports[source.path] = self._bindings(source, source.tree) if source.tree else {}
        return self._imports[source.path]

    def _bindings(self, source: Source, scope: ast.AST) -> dict[str, tuple[str, str]]:
        """Map each name that a scope imports to its file and its name in that file.

        The name there is empty for a module. A star import is filed under its file's path, with the
        name `*`. Imports from unknown files are left out.
        """
        found: dict[str, tuple[str, str]] = {}
        for statement in imports_in(scope):
            for alias in statement.names:
                if isinstance(statement, ast.Import):
                    place = self._file_of(alias.name if alias.asname else bound_name(alias)), ""
                else:
                    module, level = statement.module or "", statement.level
                    inner = self.imported_file(source, f"{module}.{alias.name}".lstrip("."), level)
                    outer = self.imported_file(source, module, level), alias.name
                    place = (inner, "") if inner else outer
                if place[0]:
                    found.setdefault(place[0] if alias.name == "*" else bound_name(alias), place)
        return found

    def imported_file(self, source: Source, module: str, level: int) -> str:
        """Return the file behind `from module import` with `level` leading dots, or ""."""
        if not level:
            return self._file_of(module)
        stem = posixpath.normpath(posixpath.join(source.path, *[".."] * level, *module.split(".")))
        files = (f"{stem}.py", f"{stem}/__init__.py")
        return next((file for file in files if file in self._files), "")


def _without_arguments(base: ast.expr) -> ast.expr:
    """Return `Base` for `Base[T]`."""
    return base.value if isinstance(base, ast.Subscript) else base
