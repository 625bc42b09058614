"""Recognises failures in which a module, a name, an attribute or a keyword does not exist."""

import re

from ..records import Failure

# These match Python's own messages. `NoneType` is excluded: there the value is wrong, and no
# attribute is missing.
_PATTERNS = (
    r"No module named '(?P<name>[\w.]+)'",
    r"cannot import name '(?P<name>\w+)' from [a-z ]*'(?P<owner>[\w.]+)'",
    r"(?:module|type object) '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"'(?P<owner>(?!NoneType)[\w.]+)' object has no attribute '(?P<name>\w+)'",
    r"name '(?P<name>\w+)' is not defined",
    r"(?P<owner>[\w.]+)\(\) got an unexpected keyword argument '(?P<name>\w+)'",
)


def what_is_missing(failure: Failure) -> tuple[str, ...]:
    """Return `(name,)` or, if the error says what lacks the name, `(name, owner)`.

    For "cannot import name 'tax' from 'cart'" that is `("tax", "cart")`. Any other kind of failure
    gives an empty tuple.
    """
    if "AssertionError" in failure.lineage:
        return ()
    for pattern in _PATTERNS:
        if found := re.search(pattern, failure.headline[:500]):
            return tuple(filter(None, (found["name"], found.groupdict().get("owner"))))
    return (failure.missing_name,) if failure.missing_name and failure.phase == "collect" else ()
