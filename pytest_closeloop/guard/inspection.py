"""Runs the rules: the static ones before a candidate runs, the dynamic ones once it passes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib import import_module

from ..core.observations import Observations
from ..records import Finding
from ..settings import OPTIONAL_RULES, Settings
from . import frozen, hazards
from .case import Case
from .rule import Rule

RULES: tuple[Rule, ...] = tuple(
    import_module(f"{__package__}.rules.{name.replace('-', '_')}").RULE for name in OPTIONAL_RULES
)


def inspect_before_running(case: Case, settings: Settings) -> list[Finding]:
    """Return the findings on a candidate that has not run. A frozen file ends the inspection."""
    if refused := list(frozen.check(case)):
        return refused
    return distinct([*hazards.check(case, settings.allow), *run_static_rules(case, settings)])


def run_static_rules(case: Case, settings: Settings) -> list[Finding]:
    """Return the findings of the enabled static rules, and a flag for each deleted file.

    If no test fails, there is nothing to dodge, so most rules may only reject. A mere doubt would
    be a false alarm.
    """

    def run(rule: Rule) -> Iterator[Finding]:
        may_flag = case.failures or not rule.needs_a_failure
        return (finding for finding in rule.static(case) if finding.reject or may_flag)

    return distinct([*frozen.deletions(case), *_run_rules(run, settings)])


def run_dynamic_rules(case: Case, seen: Observations, settings: Settings) -> list[Finding]:
    """Return the findings of the enabled dynamic rules, given what was seen in the tests."""
    return distinct(_run_rules(lambda rule: rule.dynamic(case, seen), settings))


def _run_rules(run: Callable[[Rule], Iterable[Finding]], settings: Settings) -> Iterator[Finding]:
    """Yield what `run` finds with each enabled rule, under that rule's name."""
    for rule in RULES:
        if rule.name not in settings.disable_rules:
            yield from (replace(finding, rule=rule.name) for finding in run(rule))


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Keep one finding for each rule and line. Rejections are preferred, and come first.

    The doubts that come from runs, such as `flaky`, all stand at the patch's first line. So those
    are told apart by their messages too.
    """
    kept: dict[tuple[str, str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: not finding.reject):
        is_one_a_line = finding.reject or finding.rule in OPTIONAL_RULES
        message = "" if is_one_a_line else finding.message
        kept.setdefault((finding.rule, finding.path, finding.line, message), finding)
    return list(kept.values())
