"""This module finds the secrets that a failure could give away, before its text is cut."""

import os
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType

from ...core import sensitive
from ...core.sensitive import Secret
from ...core.text import clip
from .parts import parts_of
from .tracer import Locator

_MOST_VALUES = 400  # This many of one failure's variables and their parts are searched.
_MOST_CHARACTERS = 300_000
_MOST_ITEMS = 50  # This many parts of one value are searched.


class SecretFinder:
    """A SecretFinder looks around each failure of one process, and reports each secret once."""

    def __init__(self, locate: Locator) -> None:
        self._locate = locate
        self._variables: set[tuple[str, str]] = set()
        self._reported: set[Secret] = set()

    def find_around(self, error: BaseException | None, texts: Iterable[str]) -> list[Secret]:
        """Return the new secrets in the environment, the error, its frames and `texts`."""
        variables = set(os.environ.items()) - self._variables
        self._variables |= variables
        found = set(sensitive.in_variables(variables))
        found.update(secret for text in texts for secret in _secrets_in_text(text))
        with suppress(Exception):  # An object may fail when it is touched.
            found.update(_secrets_in_values(self._named_values(error)))
        found -= self._reported
        self._reported |= found
        return list(found)

    def _named_values(self, error: BaseException | None) -> Iterator[tuple[str, object]]:
        if error is None:
            return
        yield "", (error.args, getattr(error.__cause__ or error.__context__, "args", ()))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            # pytest keeps the parts of a failed assertion among the variables too.
            if self._locate(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
                yield from frame.f_locals.items()


def _secrets_in_text(text: str) -> Iterator[Secret]:
    """Yield the secrets near either end of a text. The middle of a huge one is never shown."""
    return sensitive.in_output(clip(text, _MOST_CHARACTERS))


def _secrets_in_values(named: Iterable[tuple[str, object]]) -> Iterator[Secret]:
    """Yield the secrets inside containers and objects, searching the nearest parts first."""
    pending = deque(named)
    for _ in range(_MOST_VALUES):
        if not pending:
            return
        name, value = pending.popleft()
        if type(value) in (str, bytes):
            text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            yield from _secrets_in_text(text)
            yield from sensitive.under_name(name, text)
        elif not issubclass(type(value), type | ModuleType | FunctionType):
            parts = islice(parts_of(value), _MOST_ITEMS)
            pending += ((key if type(key) is str else name, part) for key, part in parts)
