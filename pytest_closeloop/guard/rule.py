"""What a module in `rules/` defines, as `RULE`. Being in that folder is what registers it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..core.observations import Observations
from ..records import Finding
from .case import Case
from .sample import SOURCE


@dataclass(frozen=True)
class Rule:
    name: str  # The module's, with hyphens. `disable_rules` takes it.
    static: Callable[[Case], Iterable[Finding]] = lambda case: ()  # Before the patch runs.
    dynamic: Callable[[Case, Observations], Iterable[Finding]] = lambda case, seen: ()
    # Examples, which run as tests: a file, and what the static check makes of edits to it.
    before: str = SOURCE
    rejects: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
