"""Adds an import where a person would: into a statement for that module, else in its group."""

import ast
import sys
from collections.abc import Iterator, Sequence

from ..core.source import Scope, Source, bound_name, code_of, imports_in
from .blocks import Placed
from .engine import apply_plan
from .layout import comments_end
from .pieces import split
from .plan import Insertion, Plan, Rewrite
from .planner import Note, owns_its_lines
from .splicing import text_of, with_text

Import = ast.Import | ast.ImportFrom


def with_imports(source: Source, items: Sequence[Placed], note: Note) -> Source:
    """Return the file with those of the reply's imports that it lacks.

    A name that is imported further down, such as under `if` or `try`, is left alone with a note.
    """
    assert source.tree
    missing = list(_missing_imports(source, items, note))
    if not missing:
        return source
    # Only the top of the file changes, and it is read again after each import.
    leading = _leading_imports(source.tree)
    last = leading[-1] if leading else (code_of(source.tree) or source.tree.body)[0]
    end = comments_end(source.lines, last)
    head = with_text(source, text_of(source.lines[:end]))
    elsewhere = {
        bound_name(a) for old in imports_in(source.tree) if old not in leading for a in old.names
    }
    for single in missing:
        if bound_name(single.names[0]) in elsewhere and not _is_submodule(single.names[0]):
            note(f"`{ast.unparse(single)}` was not added: that name is imported further down.")
        else:
            head = _add_import(head, single)
    return with_text(source, text_of([*head.lines, *source.lines[end:]]))


def _missing_imports(source: Source, items: Sequence[Placed], note: Note) -> Iterator[Import]:
    """Yield a statement for each name that the reply imports and that the file should gain.

    An import is skipped if the file has it, or defines the name itself: then it belongs to an
    example of use. One that is not `wanted` is also skipped if only examples use it, or if it is
    unused and from the standard library.
    """
    imports = [item for item in items if isinstance(item.piece.node, Import)]
    if not imports or not source.tree:
        return
    known = {ast.dump(single) for old in imports_in(source.tree) for single in _split_by_name(old)}
    used = _variable_names([source.tree])
    in_examples = _variable_names([item.piece.node for item in items])
    for item in imports:
        for single in _split_by_name(item.piece.node):
            name, text = bound_name(single.names[0]), ast.unparse(single)
            if ast.dump(single) in known or source.named(name):
                continue
            known.add(ast.dump(single))
            # An import that the reply never uses is there for its effect or for other modules,
            # unless it is from the standard library (section 1).
            is_for_its_own_sake = name not in in_examples and _sort_key(single)[0] != 1
            if item.wanted or name in used or is_for_its_own_sake:
                yield single
            else:
                note(f"This was left out as an example, or as unused: `{text}`.")


def _variable_names(trees: Sequence[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _split_by_name(statement: ast.stmt) -> Iterator[Import]:
    """Yield an import statement for each name: `import a, b` gives `import a` and `import b`."""
    if isinstance(statement, ast.Import):
        yield from (ast.Import([alias]) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        yield from (ast.ImportFrom(statement.module, [a], statement.level) for a in statement.names)


def _is_submodule(alias: ast.alias) -> bool:
    """Tell whether this is as in `import a.b`, which can stand beside other imports of `a`."""
    return "." in alias.name and not alias.asname


def _add_import(head: Source, single: Import) -> Source:
    """Return the top of a file, `head`, with the import of one name added.

    It replaces another import of that name, and joins a `from` statement for the same module if
    there is one. Otherwise it gets a statement of its own.
    """
    from .import_names import with_names  # Imported late, because libcst is slow to load.

    assert head.tree
    [alias], leading = single.names, _leading_imports(head.tree)
    editable = [old for old in leading if owns_its_lines(old, head)]
    names = [(statement, name) for statement in editable for name in statement.names]
    for old, name in names:
        is_package = _is_submodule(name) or _is_submodule(alias)
        if bound_name(name) == bound_name(alias) != "*" and not is_package:
            # The name now comes from somewhere else.
            if len(old.names) == 1:
                return _rewrite_import(head, old, ast.unparse(single))
            without = _rewrite_import(head, old, with_names(head.lines, old, drop=name))
            return _add_import(without, single)
    for old in editable:
        is_joinable = isinstance(old, ast.ImportFrom) and "*" not in (old.names[0].name, alias.name)
        if is_joinable and _sort_key(old) == _sort_key(single):
            return _rewrite_import(head, old, with_names(head.lines, old, add=alias))
    return apply_plan(_plan_insertion(head.tree, single, leading), head)


def _leading_imports(tree: ast.Module) -> list[Import]:
    """Return the first unbroken run of imports, unless a function or class comes before it."""
    found: list[Import] = []
    for node in tree.body:
        if isinstance(node, Import):
            found.append(node)
        elif found or isinstance(node, Scope):
            break
    return found


def _sort_key(statement: Import) -> tuple[int, bool, str]:
    """Return the key by which isort would order an import: its section, its form and its module.

    The sections are 0 for `__future__`, 1 for the standard library, 2 for other absolute imports
    and 3 for relative ones.
    """
    if isinstance(statement, ast.Import):
        module, level = statement.names[0].name, 0
    else:
        module, level = statement.module or "", statement.level
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    section = 3 if level else 0 if module == "__future__" else 1 if is_standard else 2
    return section, isinstance(statement, ast.ImportFrom), "." * level + module


def _plan_insertion(tree: ast.Module, single: Import, leading: list[Import]) -> Plan:
    """Plan a new import statement at its sorted place, with a blank line between sections."""
    new, order = tuple(split(ast.unparse(single))), _sort_key(single)
    above = next((old for old in reversed(leading) if _sort_key(old) <= order), None)
    below = next((old for old in leading if _sort_key(old) > order), None)
    joins_above, joins_below = (bool(s and _sort_key(s)[0] == order[0]) for s in (above, below))
    if above and (joins_above or not joins_below):
        return Plan(after={above: Insertion(new, (0 if joins_above else 1, 0))})
    if below:
        return Plan(before={below: Insertion(new, (1, 0 if joins_below else 1), takes_over=True)})
    if not (code := code_of(tree)):
        return Plan(after={tree.body[0]: Insertion(new, (1, 0))})
    return Plan(before={code[0]: Insertion(new, (1, 2 if isinstance(code[0], Scope) else 1))})


def _rewrite_import(head: Source, old: Import, code: str) -> Source:
    return apply_plan(Plan(rewritten={old: Rewrite(split(code)[0])}), head)
