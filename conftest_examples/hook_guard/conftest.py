"""Add a guard rule: no patch may leave a TODO behind."""

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_guard(patch):
    from pytest_closeloop.records import Finding  # Here, so that the plugin stays optional.

    for change in patch.changes:
        for line in sorted(change.added_lines):
            if "TODO" in change.new.lines[line - 1]:
                yield Finding("no-todo", change.path, line, "Leave no TODO.", reject=True)
