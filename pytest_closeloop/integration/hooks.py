"""Calls the user's hooks through pluggy. One that raises is reported, and the others still run."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from pluggy import HookImpl

from ..events import Emit, Event, Noted
from ..loop.session import SessionHooks
from ..patches import Patch
from ..records import Failure, Finding, Model
from ..settings import Settings

# `sys.exit`, `pytest.fail` and `pytest.skip` raise errors that are not an `Exception`.
_ERRORS = (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception)


class Hooks(SessionHooks):
    """Hooks has a method for each hook in `hookspecs`, which calls it and merges the answers."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        ask: Callable[[Patch, Sequence[Finding]], bool],
        emit: Emit,
    ) -> None:
        """Prepare the hooks. `ask` asks the user whether a patch may run, given its hazards."""
        self._emit = emit
        self._config = config
        self._settings = settings
        self._ask = ask
        self._permitted: Patch | None = None
        self._reported: set[str] = set()
        self.needs_approval = settings.ask_before_run or bool(self._implementations("approve"))

    def model(self, name: str | None) -> Model | None:
        models, _ = self._call("model", {"name": name, "settings": self._settings})
        return next(iter(models), None)

    def context(self, failures: Sequence[Failure]) -> str:
        texts, _ = self._call("context", {"failures": failures})
        return "\n\n".join(map(str, texts))

    def guard(self, patch: Patch) -> list[Finding]:
        """Return the guard hooks' findings, and a flag if one of the hooks raised."""
        findings, raised = self._call("guard", {"patch": patch}, _read_findings)
        return [*findings, *([_unjudged_flag(patch, "guard")] if raised else [])]

    def permit(self, patch: Patch, hazards: Sequence[Finding]) -> bool:
        """Ask the user whether a patch with hazards may run. `approve` will not ask again."""
        self._permitted = patch if self._ask(patch, hazards) else None
        return self._permitted == patch

    def approve(self, patch: Patch) -> bool:
        """Say whether a patch may run: no hook refuses or raises, and the user does not object."""
        answers, raised = self._call("approve", {"patch": patch}, once=True)
        return all(answers) and not raised and (patch == self._permitted or self._ask(patch, ()))

    def validate(self, patch: Patch, root: Callable[[], Path]) -> list[Finding]:
        """Return the validate hooks' refusals, and a flag if one of the hooks raised.

        `root` gives the patched copy, and is called only if there is such a hook.
        """
        if not self._implementations("validate"):
            return []
        messages, raised = self._call("validate", {"patch": patch, "root": root()})
        change = patch.changes[0]
        refusals = [
            Finding("validator", change.path, change.first_line, str(message), reject=True)
            for message in messages
            if message
        ]
        return [*refusals, *([_unjudged_flag(patch, "validate")] if raised else [])]

    def hear(self, event: Event) -> None:
        """Pass an event to the event hooks."""
        self._call("event", {"event": event}, once=True)

    def _call(
        self,
        hook: str,
        arguments: dict[str, object],
        read: Callable[[Any], Sequence[Any]] = lambda answer: [answer],
        *,
        once: bool = False,
    ) -> tuple[list[Any], bool]:
        """Call a hook. Return its answers, and whether any implementation raised.

        `read` turns one answer into a list of results. pluggy stops at an error and drops the
        answers so far, so the hook is then called again without the culprit. With `once`, the
        implementations that have had their turn are left out too.
        """
        name, implementations = f"pytest_closeloop_{hook}", self._implementations(hook)
        caller, left_out = getattr(self._config.hook, name), list[object]()
        while True:
            try:
                result = caller(**arguments)  # A wrapper may return one answer for the list.
                answers = result if isinstance(result, list) else [result]
                found = [one for answer in answers if answer is not None for one in read(answer)]
                return found, bool(left_out)
            except _ERRORS as error:
                culprit = _find_culprit(error, implementations)
                self._report(name, culprit, error)
                if culprit is None or culprit.plugin in left_out:
                    return [], True
                done = implementations[: implementations.index(culprit)] if once else []
                left_out += [implementation.plugin for implementation in (*done, culprit)]
                caller = self._config.pluginmanager.subset_hook_caller(name, left_out)

    def _implementations(self, hook: str) -> list[HookImpl]:
        """Return a hook's implementations, in the order in which pluggy calls them."""
        caller = getattr(self._config.hook, f"pytest_closeloop_{hook}")
        return list(reversed(caller.get_hookimpls()))

    def _report(self, name: str, culprit: HookImpl | None, error: BaseException) -> None:
        """Tell the user that a hook raised, once for each implementation."""
        if culprit:
            name += f" in {culprit.plugin_name.removeprefix(f'{self._config.rootpath}/')}"
        if name not in self._reported:
            self._reported.add(name)
            self._emit(Noted(f"The hook {name} raised {error!r}."))


def _find_culprit(error: BaseException, implementations: Sequence[HookImpl]) -> HookImpl | None:
    """Return the implementation that raised, or None if that cannot be told.

    It is the innermost one on the traceback, since wrappers only pass an error on.
    """
    by_code = {getattr(inspect.unwrap(i.function), "__code__", None): i for i in implementations}
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    only = implementations[0] if len(implementations) == 1 else None
    return next((by_code[code] for code in reversed(codes) if code in by_code), only)


def _read_findings(answer: Any) -> list[Finding]:
    """Return a guard hook's answer as a list. Raise TypeError if it holds anything but findings."""
    found: list[Any] = [answer] if isinstance(answer, Finding | str) else list(answer)
    if not all(isinstance(finding, Finding) for finding in found):
        raise TypeError("the hook must return Finding objects")
    return found


def _unjudged_flag(patch: Patch, hook: str) -> Finding:
    """Return the flag for a patch that a hook could not judge because it raised."""
    change = patch.changes[0]
    message = f"A pytest_closeloop_{hook} hook raised, so it has not judged this patch."
    return Finding("hook", change.path, change.first_line, message)
