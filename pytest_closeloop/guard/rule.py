"""What a module in `rules/` defines, as `RULE`. Being in that folder is what registers it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..core.observations import Observations
from ..records import Finding
from .case import Case


@dataclass(frozen=True)
class Rule:
    name: str  # The module's, with hyphens. `disable_rules` takes it.
    static: Callable[[Case], Iterable[Finding]] = lambda case: ()  # Before the patch runs.
    dynamic: Callable[[Case, Observations], Iterable[Finding]] = lambda case, seen: ()
    # Versions of `sample.SOURCE`, and what the static check makes of them. They run as tests.
    rejects: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
