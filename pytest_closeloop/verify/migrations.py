"""Notices changes to Django's models and migrations."""

import re
from collections.abc import Callable, Sequence

from ..core.text import some
from ..core.tree import Tree
from ..patches import FileChange
from ..records import Finding
from .affected import why_all_tests

RULE = "missing-migration"
_SCHEMA_PATH = re.compile(r"(^|/)(models|migrations)(/|\.py$)")
_SCHEMA_CODE = re.compile(
    rb"models\.Model|Field\(|ForeignKey\(|migrations\.Migration|INSTALLED_APPS|MIGRATION_MODULES"
)


def may_change_schema(change: FileChange) -> bool:
    """Say whether a change could alter the tables of a test database.

    An edit inside a model's method cannot, so the kept database still serves the commonest fixes.
    """
    code = change.old.data + change.new.data if change.new.is_python else b""
    if "migrations/" in change.path or b"migrations.Migration" in code:
        return True
    is_about_models = _SCHEMA_PATH.search(change.path) or _SCHEMA_CODE.search(code)
    return bool(is_about_models and why_all_tests(change))


def flag_missing(
    old: Tree, new: Tree, list_missing: Callable[[Tree], Sequence[str]]
) -> list[Finding]:
    """Return a flag if `makemigrations` would write more for the new tree than for the old.

    The tests pass without a migration for `unique=True`, or with `--no-migrations` for anything.
    Any module can hold a field's choices, so every change outside a function is checked.
    """
    changes = [c for c in new.since(old).changes if c.new.is_python and why_all_tests(c)]
    missing = list_missing(new) if changes else ()
    missing_before = list_missing(old) if missing else ()
    if not (added := [step for step in missing if step not in missing_before]):
        return []
    change = min(changes, key=lambda change: not may_change_schema(change))
    message = f"The models change with no migration. `makemigrations` would add: {some(added, 3)}."
    return [Finding(RULE, change.path, change.first_line, message)]
