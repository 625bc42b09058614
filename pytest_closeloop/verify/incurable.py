"""Recognises failures that no edit of the source can cure, or that the user has exempted."""

import re

from ..core.tree import Tree
from ..records import Failure
from .dependencies import find_declaration
from .state import Aside

_UNREACHABLE = re.compile(
    r"Connection refused|Name or service not known|failure in name resolution"
)


def why_left_alone(failure: Failure, tree: Tree) -> Aside | None:
    """Return why no fixer should get a failure, or None if one should."""
    if failure.exempt:
        reason = "is marked closeloop(skip=True)"
    elif failure.exception == "ModuleNotFoundError" and (
        file := find_declaration(failure.missing_name, tree)
    ):
        reason = (
            f"needs {failure.missing_name}, which {file} declares but is not installed; install it"
        )
    elif "AssertionError" not in failure.lineage and (
        failure.exception in ("ConnectionRefusedError", "gaierror")
        or _UNREACHABLE.search(failure.message)
    ):
        reason = (
            "had its connection refused or could not find the host; start the service that it needs"
        )
    elif failure.exception == "FixtureLookupError":
        reason = "asks for a fixture that does not exist; define it, or install its plugin"
    elif (
        failure.phase == "collect" and "SyntaxError" in failure.lineage and _is_in_the_test(failure)
    ):
        reason = "has a syntax error itself, and tests are never edited"
    else:
        return None
    return Aside("gave_up", reason)


def _is_in_the_test(failure: Failure) -> bool:
    in_own_file = bool(failure.frames) and failure.frames[-1].path == failure.nodeid
    return in_own_file and bool(re.search(r"(^|/)test_|_test\.py$", failure.nodeid))
