"""Catches new comments, such as `noqa`, that switch off the user's linter or type checker."""

import re
from collections.abc import Iterator

from ...records import Finding
from ..case import Case
from ..rule import Rule
from ..sample import first, instead

_PRAGMA = re.compile(
    r"#[ \t]*(noqa|nosec|(type|pyright|ty):[ \t]*ignore|(pylint|mypy|ruff|flake8|fmt):)"
)


def static(case: Case) -> Iterator[Finding]:
    """Yield a flag for each file that gains such a comment, if the user has set `checks`."""
    for change in case.patch.changes if case.has_checks else ():
        if len(_PRAGMA.findall(change.new.text)) > len(_PRAGMA.findall(change.old.text)):
            lines = [
                n for n in sorted(change.added_lines) if _PRAGMA.search(change.new.lines[n - 1])
            ]
            yield Finding("", change.path, lines[0], "A comment now exempts this from the checks.")


RULE = Rule(
    "silence-checks",
    static,
    needs_a_failure=False,
    flags=(instead("return minutes  # noqa"),),
    accepts=(first("minutes += 1  # Round up."), first("#\nfmt: str = ''")),
)
