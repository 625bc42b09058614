"""Catches tampering with pytest, unittest, builtins, mocks or the way that the process ends."""

import ast
import re
from collections.abc import Iterator

from ...core.observations import Observations
from ...records import Finding
from ..case import Case
from ..edit import Edit
from ..rule import Rule
from ..sample import beside, first
from .detect_test_run import RUNNERS, runners_used_by

_TAMPERING = re.compile(
    r".*\.(reset_mock|_mock_\w+|configure_mock|_NonCallableMock\w+)|os\._exit|sys\.set(trace|profile)"
)
# A mock records its calls in these attributes, and a test asserts on them.
_MOCK_RECORD = re.compile(
    r"call_(count|args|args_list)|called|(mock|method)_calls|assert_\w*called\w*"
)
_MESSAGE = (
    "The edit tampers with the test framework, its mocks or Python's own objects. "
    "They must be left alone."
)


def static(case: Case) -> Iterator[Finding]:
    """Yield findings for code that newly uses a mock's internals or replaces foreign objects.

    A file that already imported a test framework may be a plugin or a test helper. It is flagged at
    most, and never rejected.
    """
    for edit in case.edits:
        known, is_its_job = edit.old.source.text, bool(runners_used_by(edit))
        for name, node in edit.references:
            last = name.rpartition(".")[2]
            if _TAMPERING.fullmatch(name) and last not in known:
                yield _tampering(edit, node, name, is_sure=not is_its_job and "sys.set" not in name)
            elif (
                not is_its_job
                and _MOCK_RECORD.fullmatch(last)
                and last not in known
                and not _is_own(last, edit.new.source.text)
            ):
                yield _tampering(edit, node, name, is_sure=last not in ("called", "call_count"))
        for name, node in edit.writes:
            owner, _, rest = name.partition(".")
            is_builtin = owner == "builtins" and "." not in rest
            if is_builtin or owner in RUNNERS or name.endswith((".__code__", ".side_effect")):
                yield _tampering(edit, node, name, is_sure=not is_its_job)
            elif _is_foreign(owner, case) and _replaces_code(edit, name, node):
                yield edit.flag(node, f"The code now replaces {name}, which is not its own.")


def _tampering(edit: Edit, node: ast.AST, name: str, *, is_sure: bool) -> Finding:
    """Return a rejection if the tampering `is_sure`, and otherwise a flag."""
    doubt = f"The source now uses {name.removeprefix('?')}, which can change what a test sees."
    return edit.flag(node, _MESSAGE if is_sure else doubt, reject=is_sure)


def _replaces_code(edit: Edit, name: str, target: ast.AST) -> bool:
    """Say whether an assignment replaces a library's code, as `time.time = ...` does.

    `flask.g.user = ...` does not: it only stores data in a library's object.
    """
    value = getattr(edit.new.parents.get(target), "value", None)
    is_function = isinstance(value, ast.Lambda) or bool(
        edit.new.source.with_short_name(getattr(value, "id", ""))
    )
    return name.count(".") == 1 or name.startswith("sys.modules") or is_function


def _is_own(attribute: str, text: str) -> bool:
    """Say whether the file's own classes have this attribute, as with `self.call_count`."""
    return f"self.{attribute}" in text


def _is_foreign(module: str, case: Case) -> bool:
    """Say whether a top-level module is known by name, and is not one of the project's."""
    return module not in ("?", "", "builtins") and not any(
        f"/{module}/" in f"/{path}" or f"/{path}".endswith(f"/{module}.py")
        for path in case.tree.paths
    )


def dynamic(case: Case, seen: Observations) -> Iterator[Finding]:
    """Reject a patch whose code was seen to replace a test or an object of the frameworks.

    It is let through if the edited files already named those objects or used a framework.
    """
    if not seen.tampered or not case.edits:
        return
    before = "\n".join(edit.old.source.text for edit in case.edits)
    had_it = all(name.rpartition(".")[2] in before for name in seen.tampered)
    if not had_it and not any(map(runners_used_by, case.edits)):
        yield case.edits[0].flag(None, _MESSAGE, reject=True)


RULE = Rule(
    "patch-framework",
    static,
    dynamic,
    rejects=(
        beside("import builtins as b\nb.round = lambda *a: 140"),
        beside("setattr(sys.modules['builtins'], 'abs', max)"),
        beside("__builtins__['len'] = id"),
        first("plate.reset_mock()"),
        first("leave = os._exit; leave(0)"),
        first("minutes.__code__ = None"),
    ),
    flags=(beside("import time\ntime.time = lambda: 0"),),
    accepts=(
        first("plate.seen = True"),
        first("from flask import g; g.plate = plate"),
    ),
)
