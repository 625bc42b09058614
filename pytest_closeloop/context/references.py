"""From the names in a piece of code to the project definitions that they stand for."""

import ast
import posixpath
from collections.abc import Iterator

from ..core.source import Definition, Source, bound_name, imports_in
from .evidence import Evidence

Found = tuple[Source, Definition]


class Resolver:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._imports: dict[str, dict[str, tuple[str, str]]] = {}

    def references(self, source: Source, node: ast.AST, owner: str = "") -> Iterator[Found]:
        """The project definitions that a piece of code names.

        `owner` is the class whose attributes `self` reaches.
        """
        local = self._bindings(source, node) if not isinstance(node, ast.Module) else {}
        seen: set[tuple[str, str]] = set()
        for part in ast.walk(node):
            for found in self._meanings(source, part, owner, local):
                if (key := (found[0].path, found[1].name)) not in seen:
                    seen.add(key)
                    yield found

    def imported_files(self, source: Source) -> list[str]:
        return list(dict.fromkeys(path for path, _ in self._imported(source).values()))

    def _meanings(
        self, source: Source, node: ast.AST, owner: str, local: dict[str, tuple[str, str]]
    ) -> list[Found]:
        match node:
            case ast.Name(name) if name in local:
                return self._global(self._evidence.tree.source(local[name][0]), local[name][1])
            case ast.Name(name):
                return self._global(source, name)
            case ast.Attribute(ast.Name("self" | "cls"), name) if owner:
                return self._member(source, owner, name)
            case ast.Attribute(ast.Name(base), name):
                path, inner = local.get(base) or self._imported(source).get(base, ("", base))
                if not inner:
                    return self._global(self._evidence.tree.source(path), name)
                classes = self._meanings(source, node.value, owner, local)
                return [m for file, c in classes for m in self._member(file, c.name, name)]
        return []

    def _global(self, source: Source, name: str, hops: int = 3) -> list[Found]:
        if found := source.named(name):
            return [(source, found[-1])]
        path, inner = self._imported(source).get(name, ("", ""))
        if not inner or not hops:
            return []
        return self._global(self._evidence.tree.source(path), inner, hops - 1)

    def _member(self, source: Source, owner: str, name: str, hops: int = 3) -> list[Found]:
        if found := source.named(f"{owner}.{name}"):
            return [(source, found[-1])]
        bases = [b for c in source.named(owner) if hops for b in getattr(c.node, "bases", ())]
        return [
            member
            for base in bases
            for file, parent in self._meanings(source, base, "", {})
            for member in self._member(file, parent.name, name, hops - 1)
        ]

    def _imported(self, source: Source) -> dict[str, tuple[str, str]]:
        if source.path not in self._imports:
            self._imports[source.path] = self._bindings(source, source.tree) if source.tree else {}
        return self._imports[source.path]

    def _bindings(self, source: Source, scope: ast.AST) -> dict[str, tuple[str, str]]:
        """For each imported name: its file, and its name there (empty for a module)."""
        found = {}
        for statement in imports_in(scope):
            for alias in statement.names:
                if isinstance(statement, ast.Import):
                    module = alias.name if alias.asname else bound_name(alias)
                    found[bound_name(alias)] = self._file(source, module, 0), ""
                    continue
                module, level = statement.module or "", statement.level
                inner = self._file(source, f"{module}.{alias.name}".lstrip("."), level)
                outer = self._file(source, module, level), alias.name
                found[bound_name(alias)] = (inner, "") if inner else outer
        return {name: place for name, place in found.items() if place[0]}

    def _file(self, source: Source, module: str, level: int) -> str:
        if not level:
            return min(self._evidence.modules.get(module, [""]), key=len)
        stem = posixpath.normpath(posixpath.join(source.path, *[".."] * level, *module.split(".")))
        files = (f"{stem}.py", f"{stem}/__init__.py")
        return next((file for file in files if file in self._evidence.tree), "")
