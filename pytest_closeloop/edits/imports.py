"""Adds an import where a person would: into a statement for that module, else in its group."""

import ast
import sys

from ..source import Scope, Source, bound_name, code_of, imports_in, last_line
from .lines import splice
from .placement import comments_start, insert

Import = ast.Import | ast.ImportFrom


def add_import(source: Source, statement: Import, alias: ast.alias) -> Source:
    assert source.tree
    single = _with_names(statement, [alias])
    existing = [(old, name) for old in imports_in(source.tree) for name in old.names]
    if any(ast.dump(_with_names(old, [name])) == ast.dump(single) for old, name in existing):
        return source
    leading = _leading(source.tree)
    for old, name in existing:  # The name now comes from somewhere else.
        is_package = "." in name.name + alias.name and not alias.asname
        if bound_name(name) == bound_name(alias) != "*" and not is_package:
            if old not in leading or not _is_alone(old, source):
                return source
            if len(old.names) == 1:
                return _rewrite(source, old, ast.unparse(single))
            return add_import(_edit_names(source, old, drop=name), statement, alias)
    for old in leading:
        joinable = isinstance(old, ast.ImportFrom) and "*" not in (old.names[0].name, alias.name)
        if joinable and _order(old) == _order(single) and _is_alone(old, source):
            return _edit_names(source, old, add=alias)
    return _insert(source, single, leading)


def _with_names(statement: Import, names: list[ast.alias]) -> Import:
    if isinstance(statement, ast.Import):
        return ast.Import(names)
    return ast.ImportFrom(statement.module, names, statement.level)


def _leading(tree: ast.Module) -> list[Import]:
    """The imports at the top of the file."""
    found: list[Import] = []
    for node in tree.body:
        if isinstance(node, Import):
            found.append(node)
        elif found or isinstance(node, ast.FunctionDef | ast.ClassDef):
            break
    return found


def _is_alone(statement: Import, source: Source) -> bool:
    rest = source.lines[last_line(statement) - 1][statement.end_col_offset :].strip()
    return statement.col_offset == 0 and rest[:1] in ("", "#")


def _order(statement: Import) -> tuple[int, bool, str]:
    """As isort has it: `__future__`, the standard library, others, then relative imports."""
    if isinstance(statement, ast.Import):
        module, level = statement.names[0].name, 0
    else:
        module, level = statement.module or "", statement.level
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    section = 3 if level else 0 if module == "__future__" else 1 if is_standard else 2
    return section, isinstance(statement, ast.ImportFrom), "." * level + module


def _insert(source: Source, statement: Import, leading: list[Import]) -> Source:
    assert source.tree
    line, order = [ast.unparse(statement)], _order(statement)
    before = [old for old in leading if _order(old) <= order]
    after = [old for old in leading if _order(old) > order]
    if before and (
        _order(before[-1])[0] == order[0] or not after or _order(after[0])[0] > order[0]
    ):
        gap = [] if _order(before[-1])[0] == order[0] else [""]
        return splice(source, last_line(before[-1]), last_line(before[-1]), gap + line)
    if after:
        gap = [] if _order(after[0])[0] == order[0] else [""]
        return splice(source, after[0].lineno - 1, after[0].lineno - 1, line + gap)
    body = code_of(source.tree)
    if not body:
        return insert(source, len(source.lines), line, 1, 0)
    is_scope = isinstance(body[0], Scope)
    return insert(source, comments_start(source, body[0]), line, 1, 2 if is_scope else 1)


def _rewrite(source: Source, statement: Import, code: str) -> Source:
    return splice(source, statement.lineno - 1, last_line(statement), code.rstrip("\n").split("\n"))


def _edit_names(
    source: Source, old: Import, *, add: ast.alias | None = None, drop: ast.alias | None = None
) -> Source:
    """libcst keeps the statement's parentheses, line breaks and comments."""
    import libcst

    code = "\n".join(source.lines[old.lineno - 1 : last_line(old)]) + "\n"
    line = libcst.ensure_type(libcst.parse_statement(code), libcst.SimpleStatementLine)
    statement = line.body[0]
    assert isinstance(statement, libcst.Import | libcst.ImportFrom)
    assert not isinstance(statement.names, libcst.ImportStar)
    names = list(statement.names)
    closing = names[-1].comma
    if drop:
        is_last = drop is old.names[-1]
        del names[old.names.index(drop)]
        if is_last:
            names[-1] = names[-1].with_changes(comma=closing)
    if add:
        asname = libcst.AsName(libcst.Name(add.asname)) if add.asname else None
        space: libcst.BaseParenthesizableWhitespace = libcst.SimpleWhitespace(" ")
        if old.names[0].lineno > old.lineno:  # One name a line.
            indent = libcst.SimpleWhitespace(
                source.lines[old.names[0].lineno - 1][: old.names[0].col_offset]
            )
            space = libcst.ParenthesizedWhitespace(indent=True, last_line=indent)
        comma = libcst.Comma(whitespace_after=space)
        place = sum(name.name < add.name for name in old.names)
        new = libcst.ImportAlias(libcst.Name(add.name), asname, comma)
        if place == len(names):
            if "#" in source.lines[old.names[-1].lineno - 1] and old.names[0].lineno > old.lineno:
                place -= 1  # The comment stays beside its name.
            else:
                names[-1], new = (
                    names[-1].with_changes(comma=comma),
                    new.with_changes(comma=closing),
                )
        names.insert(place, new)
    edited = line.with_changes(body=[statement.with_changes(names=names)])
    return _rewrite(source, old, libcst.Module([edited]).code)
