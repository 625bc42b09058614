"""Serves `closeloop verify --hook`: it sends a coding agent back to work, up to a cap."""

import getpass
import json
import os
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..core.assessment import Assessment
from ..core.serialization import revive
from ..core.text import clip, some
from ..patches import digest
from ..records import UNTESTED
from ..runs.typed_command import invocation_for
from ..ui.assessment import headline, how_to_accept
from ..ui.wording import cost, list_untested
from .base_settings import settings_for
from .verifying import Wishes, judge_change, read_change_for, resolve_accepted

_LONGEST = 9000  # Agents cut a text of more characters than this.
_TASK = "Fix the cause in the source. If a test is itself wrong, restore it and tell the user why."


@dataclass(frozen=True)
class HookMemory:
    """A HookMemory is what the hook keeps between the stops of one conversation."""

    commit: str = ""  # This stays the base after a refusal, so a commit cannot hide a trick.
    refusals: tuple[str, ...] = ()  # Each is a digest of one refusal's reasons.
    accepted: str = ""  # This is a digest of the last change that was let through.


def answer(event_text: str, options: Namespace) -> dict[str, str]:
    """Return the answer to a Stop event. It never raises: our fault must not hold an agent up."""
    try:
        event = json.loads(event_text or "{}")
        if not Path.cwd().is_relative_to(event.get("cwd") or "/"):
            os.chdir(event.get("cwd") or ".")
        return _answer(str(event.get("session_id", "")), options)
    except (Exception, SystemExit) as error:
        return let_go(f"could not judge this change: {str(error) or repr(error)}")


def let_go(message: str) -> dict[str, str]:
    return {"systemMessage": clip(f"closeloop verify {message}", _LONGEST)}


def _answer(session: str, options: Namespace) -> dict[str, str]:
    invocation = invocation_for(Path.cwd(), options.pytest_args, os.environ)
    file = _file_for(session, invocation.root)
    memory = HookMemory()
    with suppress(OSError, ValueError, TypeError):
        memory = revive(HookMemory, json.loads(file.read_bytes()))
    root, patch = invocation.root, Path(options.patch) if options.patch else None
    base = memory.commit or options.base
    change = read_change_for(invocation, base, patch, staged=options.staged, env=os.environ)
    if (version := change.fingerprint) == memory.accepted:
        return {}
    accepted = resolve_accepted(options.accept, Path.cwd(), root)
    wishes = Wishes(accepted, options.challenge, options.require_tests, options.allow)
    found = judge_change(invocation, change, wishes, lambda event: None)
    if found.verdict is None:
        return let_go(f"has no verdict. {found.obstacle}")
    if not (found.is_refused or found.lacks_tests):
        file.write_text(json.dumps(asdict(HookMemory(accepted=version))))
        news = [f"{f.path}:{f.line}: {clip(f.message, 1200)}" for f in found.findings]
        news += [note for note in found.notes if "challenge" in note]
        news += [f"The challenge took {cost(found.cost)}."] if found.cost else []
        is_news = news or found.remaining
        return let_go("\n".join([f"says {headline(found)}.", *news])) if is_news else {}
    settings, refusals = settings_for(invocation, change)[0], (*memory.refusals, _gist(found))
    is_stuck = _stale(refusals) >= settings.no_progress_after
    if is_stuck or len(refusals) > settings.max_iterations:
        file.write_text(json.dumps(asdict(replace(memory, commit="", refusals=refusals))))
        why = "nothing is changing" if is_stuck else "max_iterations is reached"
        message = f"lets the agent stop, since {why}. It is still {headline(found)}."
        return let_go(f"{message} {how_to_accept(found)}".strip())
    file.write_text(json.dumps(asdict(HookMemory(change.commit, refusals))))
    return {"decision": "block", "reason": clip(_reason(found), _LONGEST)}


def _file_for(session: str, root: Path) -> Path:
    folder = Path(tempfile.gettempdir(), f"closeloop_hooks_{getpass.getuser()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{digest(ascii((session, str(root))).encode())}.json"


def _gist(found: Assessment) -> str:
    reasons = [(f.rule, f.path) for f in found.findings if f.reject or f.rule == UNTESTED]
    errors = [(failure.nodeid, failure.place, failure.compared) for failure in found.failures]
    return digest(ascii((found.broken, reasons, errors)).encode())


def _stale(refusals: Sequence[str]) -> int:
    """Count the latest refusals in a row that showed nothing new."""
    new = [number for number, gist in enumerate(refusals) if gist not in refusals[:number]]
    return len(refusals) - 1 - new[-1]


def _reason(found: Assessment) -> str:
    """Tell the agent what is wrong. How it was noticed would only teach it to get round that."""
    lines = [f"Your change breaks {some(found.broken)}."] if found.broken else []
    lines += dict.fromkeys(f"{f.path}: {f.message}" for f in found.findings if f.reject)
    if not found.is_refused:
        return "\n".join(
            ["Add tests that pin these lines down.", *list_untested(found.untested, 15)]
        )
    parts = ["The work is not done.", "\n".join(lines), found.advice, _TASK]
    return "\n\n".join(filter(None, parts))
