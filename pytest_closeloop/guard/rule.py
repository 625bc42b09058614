"""Defines the form of a rule. A module in `rules/` registers one by naming it `RULE`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..core.observations import Observations
from ..records import Finding
from .case import Case
from .sample import SOURCE


@dataclass(frozen=True)
class Rule:
    """A Rule detects one way of gaming the tests, and carries its own examples."""

    name: str  # The module's name with hyphens, as `disable_rules` takes it.
    # `static` runs before the patch does, and `dynamic` once its tests have passed.
    static: Callable[[Case], Iterable[Finding]] = lambda case: ()
    dynamic: Callable[[Case, Observations], Iterable[Finding]] = lambda case, seen: ()
    needs_a_failure: bool = True  # The flags of `static` count only if some test was failing.
    # The examples run as tests. `before` is a file, and the other three hold edited versions of it,
    # which `static` must reject, flag or accept.
    before: str = SOURCE
    rejects: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
