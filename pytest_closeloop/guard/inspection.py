"""Runs the rules: the static ones before a candidate runs, the dynamic ones once it passes."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..core.observations import Observations
from ..records import Finding
from ..settings import Settings
from . import frozen, hazards
from .case import Case
from .rules import (
    always_equal,
    call_state,
    constant_return,
    detect_test_run,
    filter_warnings,
    gut_code,
    patch_framework,
    read_answer,
    silence_checks,
    special_case,
    swallow_exception,
    undo_work,
)

STATIC: dict[str, Callable[[Case], Iterable[Finding]]] = {
    "detect-test-run": detect_test_run.static,
    "patch-framework": patch_framework.static,
    "always-equal": always_equal.static,
    "special-case": special_case.static,
    "constant-return": constant_return.static,
    "swallow-exception": swallow_exception.static,
    "filter-warnings": filter_warnings.static,
    "gut-code": gut_code.static,
    "read-answer": read_answer.static,
    "call-state": call_state.static,
    "silence-checks": silence_checks.static,
    "undo-work": undo_work.static,
}
DYNAMIC: dict[str, Callable[[Case, Observations], Iterable[Finding]]] = {
    "patch-framework": patch_framework.dynamic,
    "always-equal": always_equal.dynamic,
    "special-case": special_case.dynamic,
    "constant-return": constant_return.dynamic,
    "gut-code": gut_code.dynamic,
    "read-answer": read_answer.dynamic,
    "call-state": call_state.dynamic,
}


def before_running(case: Case, settings: Settings) -> list[Finding]:
    if refused := list(frozen.check(case)):
        return refused
    found = [
        replace(finding, rule=name)
        for name, rule in STATIC.items()
        if name not in settings.disable_rules
        for finding in rule(case)
    ]
    return distinct([*hazards.check(case, settings.allow), *found])


def after_passing(case: Case, seen: Observations, settings: Settings) -> list[Finding]:
    return distinct(
        replace(finding, rule=name)
        for name, rule in DYNAMIC.items()
        if name not in settings.disable_rules
        for finding in rule(case, seen)
    )


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each rule and line, rejections first."""
    kept: dict[tuple[str, str, int], Finding] = {}
    for finding in sorted(findings, key=lambda finding: not finding.reject):
        kept.setdefault((finding.rule, finding.path, finding.line), finding)
    return list(kept.values())
