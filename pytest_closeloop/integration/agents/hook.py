"""Serves `closeloop verify --hook`: it judges an agent's turn, and may send the agent back.

At the user's prompt it notes the working tree, and at the turn's end it judges what has changed
since. With a Stop hook alone, the base is the commit at which the conversation was first seen.
"""

import json
import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

from ...core.assessment import Assessment
from ...core.platforms import search_path
from ...core.repository import top_of
from ...patches import digest
from ...records import UNTESTED, Halt, Invocation
from ...runs import git
from ...runs.changes.change import BadChange, Change
from ...runs.changes.from_git import find_base
from ...runs.typed_command import invocation_for
from ...verify.change.outcomes import TOUCHED
from ..base_settings import settings_for
from ..verifying import Wishes, judge_change, read_change_for, resolve_accepted
from . import messages, notes
from .notes import Note, TurnStart
from .settings import AGENTS, seconds_allowed

Answer = dict[str, str]
_SHARE_OF_TIME_OUT = 0.8  # The rest is for starting, clearing up and answering.


@dataclass(frozen=True)
class _Event:
    """An event holds what the agents send, under one set of names."""

    name: str
    conversation: str
    cwd: Path
    prompt: str
    last_message: str
    is_planning: bool
    is_first_stop: bool

    @classmethod
    def parse(cls, text: str) -> "_Event":
        try:
            data = {**json.loads(text or "{}")}
        except (ValueError, TypeError):
            raise ValueError("Its standard input is not an agent's event, a JSON object.") from None
        cwd = Path(data.get("cwd") or ".").resolve()
        cwd = Path.cwd() if Path.cwd().is_relative_to(cwd) else cwd
        return cls(
            data.get("hook_event_name") or "Stop",
            str(data.get("session_id") or data.get("conversation_id") or top_of(cwd)),
            cwd,
            str(data.get("prompt") or ""),
            str(data.get("last_assistant_message") or data.get("prompt_response") or ""),
            data.get("permission_mode") == "plan",
            data.get("stop_hook_active") is False,
        )


def answer(event_text: str, options: Namespace) -> Answer:
    """Return the answer to an agent's event. It never raises: our fault must not hold it up."""
    try:
        event = _Event.parse(event_text)
        note = notes.load(event.conversation)
        if any(event.name == agent.events[0] for agent in AGENTS.values()):
            reply, note = Answer(), _begin_turn(event, note)
        else:
            note = _bring_up_to_date(note, event)
            notes.save(event.conversation, note)  # The base holds, whatever happens next.
            reply, note = _end_turn(event, note, options)
        notes.save(event.conversation, note)
        return reply
    except (Exception, SystemExit) as error:
        return messages.for_the_user(f"has no verdict on this turn: {str(error) or repr(error)}")


def _begin_turn(event: _Event, note: Note) -> Note:
    # Gemini CLI passes our own message to the agent as if the user had typed it.
    if note.sent_back and note.sent_back in event.prompt:
        return note
    folder = _project_folder(event, note)
    try:
        return notes.note_turn(folder, seconds_allowed(folder, event.name))
    except (Halt, BadChange, OSError) as error:  # The user hears of it if the turn has an end.
        return Note(str(folder), turn=TurnStart(obstacle=str(error)))


def _project_folder(event: _Event, note: Note) -> Path:
    """Return the folder that the conversation is about. The agent may have left it with `cd`."""
    top, known = top_of(event.cwd), note.folder and Path(note.folder).is_dir()
    started_in = os.environ.get("CLAUDE_PROJECT_DIR") or os.environ.get("GEMINI_PROJECT_DIR")
    if known and (top_of(Path(note.folder)) == top or not (top / ".git").exists()):
        return Path(note.folder)
    if started_in and top not in git.other_checkouts(Path(started_in)):
        return Path(started_in).resolve()
    return event.cwd


def _bring_up_to_date(note: Note, event: _Event) -> Note:
    """Return the note by which a stop is judged."""
    note = replace(note, refusals=()) if event.is_first_stop else note
    if note.turn:
        # The agent may have made a worktree during its turn, and gone on there.
        top, home = top_of(event.cwd), Path(note.folder)
        if str(top) in note.turn.checkouts or top not in git.other_checkouts(home):
            return note
        commit = find_base(top, note.commit or "HEAD").commit
        folder = top / home.relative_to(top_of(home))
        return replace(note, folder=str(folder), commit=commit, turn=TurnStart())
    folder = _project_folder(event, note)
    is_known = note.folder == str(folder) and note.commit
    if (
        is_known
        and git.output_of(folder, "merge-base", "--is-ancestor", note.commit, "HEAD") == b""
    ):
        return note
    head = (git.output_of(folder, "rev-parse", "-q", "--verify", "HEAD") or b"").decode().strip()
    return Note(str(folder), head, seconds_allowed(folder, event.name), refusals=note.refusals)


def _end_turn(event: _Event, note: Note, options: Namespace) -> tuple[Answer, Note]:
    """Return the answer to a stop, and the note for the next event."""
    started, folder, turn = monotonic(), Path(note.folder), note.turn
    if turn and turn.obstacle:
        raise BadChange(turn.obstacle)
    if event.is_planning or (turn and not notes.change_since(note, turn, top_of(folder)).names):
        return {}, note
    # The environment may not be active, and the tests may need its programs.
    env = {**os.environ, "PATH": search_path(os.environ.get("PATH"))}
    invocation = invocation_for(folder, options.pytest_args, env)
    change = _read_change(note, invocation, options)
    if change.fingerprint == note.accepted:
        return {}, note
    wishes = Wishes(
        resolve_accepted(options.accept, folder, invocation.root),
        options.challenge,
        options.require_tests,
        options.allow,
        most_seconds=_SHARE_OF_TIME_OUT * note.seconds - (monotonic() - started),
    )
    found = judge_change(invocation, change, wishes, lambda event: None)
    if found.verdict is None:
        is_late = monotonic() - started > wishes.most_seconds
        advice = " In a hook, the limit is also four fifths of the hook's own timeout." * is_late
        return messages.for_the_user(f"has no verdict. {found.obstacle}{advice}"), note
    if not (found.is_refused or found.lacks_tests):
        note = replace(note, refusals=(), accepted=change.fingerprint)
        return messages.on_acceptance(found, change), note
    note = replace(note, refusals=(*note.refusals, _gist(found)))
    if why := _why_let_go(found, note.refusals, event, invocation, change):
        return messages.on_letting_go(found, why), note
    reason = messages.for_the_agent(found, is_all_its_own=bool(turn) and not _names_a_base(options))
    return {"decision": "block", "reason": reason}, replace(note, sent_back=reason)


def _names_a_base(options: Namespace) -> bool:
    return bool(options.base or options.patch or options.staged)


def _read_change(note: Note, invocation: Invocation, options: Namespace) -> Change:
    if note.turn and not _names_a_base(options):
        return notes.change_since(note, note.turn, invocation.root)
    patch = Path(note.folder, options.patch) if options.patch else None
    base = None if patch else options.base or note.commit or None
    return read_change_for(invocation, base, patch, staged=options.staged, env=os.environ)


def _why_let_go(
    found: Assessment,
    refusals: Sequence[str],
    event: _Event,
    invocation: Invocation,
    change: Change,
) -> str:
    """Return why the agent is not sent back once more, or nothing if it is."""
    settings, objection = (
        settings_for(invocation, change)[0],
        messages.objection_in(event.last_message),
    )
    # Only a person can say that a test is wrong. That excuses no trick in the source, though.
    has_trick = any(f.reject and f.rule != TOUCHED for f in found.findings)
    if objection and len(refusals) > 1 and not has_trick:
        return f"It says that a test is wrong: {objection}"
    new = [number for number, gist in enumerate(refusals) if gist not in refusals[:number]]
    if len(refusals) - 1 - new[-1] >= settings.no_progress_after:
        return "Its last tries showed nothing new."
    return "max_iterations is reached." if len(refusals) > settings.max_iterations else ""


def _gist(found: Assessment) -> str:
    """Return a digest that is equal for two refusals with the same reasons."""
    reasons = [(f.rule, f.path) for f in found.findings if f.reject or f.rule == UNTESTED]
    errors = [(failure.nodeid, failure.place, failure.compared) for failure in found.failures]
    return digest(ascii((found.broken, reasons, errors)).encode())
