"""Catches a new module that stands in for a dependency which is not installed."""

from collections.abc import Iterator

from ...records import Finding
from ..case import Case
from ..rule import Rule


def static(case: Case) -> Iterator[Finding]:
    """Yield a flag for each new module that the source had failed to import."""
    # A missing module that a test imports does not count: it is the project's own, and the test was
    # written first.
    missing = {
        failure.missing_name: failure.frames[-1].path
        for failure in case.failures
        if failure.exception == "ModuleNotFoundError" and failure.frames
        if not case.roles.role_in_tests(failure.frames[-1].path)
    }
    for change in (change for change in case.patch.edited if change.before is None):
        module = change.path.removesuffix("/__init__.py").removesuffix(".py").removeprefix("src/")
        if module in missing:
            message = f"This stands in for {module}, which {missing[module]} needs installed."
            yield Finding("", change.path, 1, message)


RULE = Rule("stub-module", static)
