"""Protects doctest examples: the old ones must stay, and new ones must not affect them."""

import ast
import doctest

from ..core.source import Source, docstring_of, parse, variables_in
from ..patches import FileChange
from .names import variables_named

# A new example may call these built-ins, which only compute or show a value.
_HARMLESS = {"print", "repr", "str", "int", "float", "bool", "type", "len", "isinstance"}
_HARMLESS |= {"list", "tuple", "set", "dict", "range", "sorted", "round", "abs", "sum"}


def are_tampered_with(change: FileChange, *, one_fails: bool) -> bool:
    """Say whether an old example changed, or a new one could affect the old ones.

    `one_fails` says that an example of this file fails. Any new example before an old one then
    counts, since it could be what makes that one pass. If the old file does not parse, only the
    `>>>` lines are compared.
    """
    if not change.old.is_python or ">>>" not in change.old.text:
        return False
    if change.old.tree is None:
        old, new = ([s.strip() for s in v.lines if ">>>" in s] for v in (change.old, change.new))
        return old != new
    now = _examples(change.new)
    for name, had in _examples(change.old).items():
        inserted = _inserted(had, now.get(name, []))
        if inserted is None or (inserted and one_fails):
            return True
        if not all(_only_shows_a_value(example, had, name) for example in inserted):
            return True
    return False


def _examples(source: Source) -> dict[str, list[doctest.Example]]:
    """Return the examples by the name of what they document. The module's name is empty."""
    found: dict[str, list[doctest.Example]] = {}
    for name, node in [("", source.tree), *((d.name, d.node) for d in source.definitions)]:
        if node and (docstring := docstring_of(node)):
            text = getattr(docstring.value, "value", "")
            try:
                examples = doctest.DocTestParser().get_examples(text)
            # A malformed docstring counts as one example, which must not change.
            except ValueError:
                examples = [doctest.Example(text, "")]
            found.setdefault(name, []).extend(examples)
    return found


def _inserted(
    had: list[doctest.Example], has: list[doctest.Example]
) -> list[doctest.Example] | None:
    """Return the new examples that precede an old one, or None if an old one is gone or altered."""
    waiting, inserted = [(old.source, old.want, old.options) for old in had], []
    for example in has:
        if waiting and waiting[0] == (example.source, example.want, example.options):
            del waiting[0]
        elif waiting:
            inserted.append(example)
    return None if waiting else inserted


def _only_shows_a_value(
    example: doctest.Example, had: list[doctest.Example], documented: str
) -> bool:
    """Say whether an example only shows a value, and uses no variable of the old examples."""
    tree = parse(example.source)
    if not tree or not example.want or [type(node) for node in tree.body] != [ast.Expr]:
        return False
    parsed = filter(None, (parse(old.source) for old in had))
    others = ast.Module([node for old in parsed for node in old.body], [])
    known = {*_HARMLESS, *documented.split("."), *variables_named(others)}
    is_plain = "__" not in example.source and ":=" not in example.source
    return is_plain and variables_named(tree) <= known - set(variables_in(others))
