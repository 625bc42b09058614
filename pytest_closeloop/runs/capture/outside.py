"""This module notes the files beyond pytest's root that tests use, so that they are copied."""

import os
import sys
from contextlib import suppress
from typing import Any

from ...core.repository import is_outside
from .modules import loaded_files
from .tracer import Locator


class OutsideFiles:
    """OutsideFiles watches what the process opens, and which paths it gives to subprocesses."""

    def __init__(self, locate: Locator) -> None:
        self._locate = locate
        self._new = {file for _, file in loaded_files()}
        self._is_on = True
        sys.addaudithook(self._audit)

    def stop(self) -> None:
        self._is_on = False  # An audit hook cannot be removed.

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and self._is_on:  # An import opens its file too.
            self._note([args[0]], "")
        elif event == "subprocess.Popen" and self._is_on and isinstance(args[1], list | tuple):
            self._note(args[1], args[2] or "")

    def _note(self, names: Any, folder: Any) -> None:
        with suppress(Exception):  # An audit hook's error would become the test's.
            for name in names:
                self._new.add(os.path.abspath(os.path.join(folder, os.fsdecode(name))))

    def take(self) -> tuple[str, ...]:
        """Return the files beyond pytest's root that were used since the last call."""
        new, self._new = self._new, set()
        return tuple(filter(is_outside, map(self._locate, tuple(new))))
