"""Failures in which a module, a name or a keyword is not there."""

import re

from ..records import Failure

_PATTERNS = (
    r"No module named '(?P<name>[\w.]+)'",
    r"cannot import name '(?P<name>\w+)' from [a-z ]*'(?P<owner>[\w.]+)'",
    r"(?:module|type object) '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"'(?P<owner>(?!NoneType)[\w.]+)' object has no attribute '(?P<name>\w+)'",
    r"name '(?P<name>\w+)' is not defined",
    r"(?P<owner>[\w.]+)\(\) got an unexpected keyword argument '(?P<name>\w+)'",
)


def what_is_missing(failure: Failure) -> tuple[str, ...]:
    """The name and, if the error says so, what lacks it. Empty for any other failure."""
    if "AssertionError" in failure.lineage:
        return ()
    for pattern in _PATTERNS:
        if found := re.search(pattern, failure.headline[:500]):
            return tuple(filter(None, (found["name"], found.groupdict().get("owner"))))
    return (failure.missing_name,) if failure.missing_name and failure.phase == "collect" else ()
