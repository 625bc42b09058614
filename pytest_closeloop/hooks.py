"""Calls the user's hooks one by one, so that one that raises is named and harms no other."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from .events import Emit, Event, Noted
from .patches import Patch
from .records import Failure, Finding, Model
from .settings import Settings

_RAISED: Any = object()


class Hooks:
    def __init__(
        self, config: pytest.Config, settings: Settings, may_run: Callable[[Patch], bool]
    ) -> None:
        self.emit: Emit = lambda event: None
        self._config = config
        self._settings = settings
        self._may_run = may_run
        self._reported: set[str] = set()

    def _each(
        self, name: str, read: Callable[[Any], Any] = lambda value: value, /, **given: object
    ) -> Iterator[Any]:
        for implementation in self._implementations(name):
            try:
                value = implementation.function(*(given[key] for key in implementation.argnames))
                if value is not None:
                    yield read(value)
            except (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception) as error:
                owner = implementation.plugin_name.removeprefix(f"{self._config.rootpath}/")
                culprit = f"pytest_closeloop_{name} in {owner}"
                if culprit not in self._reported:
                    self._reported.add(culprit)
                    self.emit(Noted(f"The hook {culprit} raised {error!r}."))
                yield _RAISED

    def _implementations(self, name: str) -> list[Any]:
        caller = getattr(self._config.hook, f"pytest_closeloop_{name}")
        return list(reversed(caller.get_hookimpls()))

    def model(self, name: str | None) -> Model | None:
        models: Iterator[Model] = self._each("model", name=name, settings=self._settings)
        return next((model for model in models if model is not _RAISED), None)

    def context(self, failures: Sequence[Failure]) -> str:
        texts = self._each("context", str, failures=failures)
        return "\n\n".join(text for text in texts if text is not _RAISED)

    def guard(self, patch: Patch) -> list[Finding]:
        results = self._each("guard", _findings, patch=patch)
        return [
            f
            for found in results
            for f in (_unchecked(patch, "guard") if found is _RAISED else found)
        ]

    @property
    def needs_approval(self) -> bool:
        return self._settings.ask_before_run or bool(self._implementations("approve"))

    def approve(self, patch: Patch) -> bool:
        answers = list(self._each("approve", bool, patch=patch))
        return all(answer is True for answer in answers) and self._may_run(patch)

    def validate(self, patch: Patch, root: Callable[[], Path]) -> list[Finding]:
        if not self._implementations("validate"):
            return []
        found, change = [], patch.changes[0]
        for message in self._each("validate", str, patch=patch, root=root()):
            if message is _RAISED:
                found += _unchecked(patch, "validate")
            elif message:
                found.append(Finding("validator", change.path, change.first_line, message, True))
        return found

    def hear(self, event: Event) -> None:
        list(self._each("event", event=event))


def _findings(value: Any) -> list[Finding]:
    found: list[Any] = [value] if isinstance(value, Finding | str) else list(value)
    if not all(isinstance(finding, Finding) for finding in found):
        raise TypeError("the hook must return Finding objects")
    return found


def _unchecked(patch: Patch, hook: str) -> list[Finding]:
    change = patch.changes[0]
    message = f"A pytest_closeloop_{hook} hook raised, so it has not judged this patch."
    return [Finding("hook", change.path, change.first_line, message)]
