"""Declares our hooks. Implement any of them in the root `conftest.py`, or in a plugin.

They are called in the user's own pytest process (with xdist, the controller), never in a
child. A hook that raises is reported by name, and the session goes on. Mark each one
`@pytest.hookimpl(optionalhook=True)` and the conftest also works without this plugin.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path

    from .events import Event
    from .patches import Patch
    from .records import Failure, Finding, Model
    from .settings import Settings


@pytest.hookspec(firstresult=True)
def pytest_closeloop_model(name: str | None, settings: Settings) -> Model | None:
    """Supply the model: an object whose `complete(request)` returns a `str` or a `Reply`.

    Called once for `model` (None if that is unset) and once for each other model that
    is reached, from `escalate_to` or `challenge_model`. The first result that is not None replaces
    the endpoint. The caps hold: `complete` runs in a thread, and is abandoned when time is up.
    """


@pytest.hookspec
def pytest_closeloop_context(failures: Sequence[Failure]) -> str | None:
    """Return text for the model to read beside a group of failures.

    Called whenever a conversation starts. The text is redacted, and shares a quarter of
    `context_tokens` with the list of earlier attempts.
    """


@pytest.hookspec
def pytest_closeloop_guard(patch: Patch) -> Iterable[Finding] | None:
    """Judge a candidate before it runs.

    A `Finding` with `reject=True` drops it, and the model reads the message. Any other
    finding becomes a flag. If the hook raises, the patch is flagged.
    """


@pytest.hookspec
def pytest_closeloop_approve(patch: Patch) -> bool | None:
    """Return False to keep a candidate from running. Called once the guard has passed it.

    A module of challenge tests is put to it too, as a patch that adds that file.

    Every implementation is asked, and one False is enough. Raising counts as False.
    """


@pytest.hookspec
def pytest_closeloop_validate(patch: Patch, root: Path) -> str | None:
    """Check a candidate that has passed its tests and `checks`. `root` is the patched copy.

    Return a message to refuse it; the model reads that. If the hook raises, the patch is flagged.
    """


@pytest.hookspec
def pytest_closeloop_event(event: Event) -> None:
    """Follow the session. `pytest_closeloop.events` has the kinds, `Escalated` among them.

    Events are frozen dataclasses, with secrets already redacted.
    """
