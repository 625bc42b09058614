"""Writes what the hook tells the agent, and what it tells the user."""

import re

from ...core.assessment import Assessment
from ...core.text import clip, some
from ...runs.changes.change import Change
from ...ui.assessment import headline, how_to_accept
from ...ui.wording import cost, list_untested
from .settings import AGENTS

_LONGEST = 9000  # Agents cut a text of more characters than this.
_LONGEST_ADVICE = 3000
_OBJECTION = re.compile(r"(?im)^\W*the test is wrong\W*:[\s*]*(\S.*)")
_FIX = "Fix the cause in the source, and leave the tests as the user wrote them."
_WAY_OUT = (
    "If a test is what is wrong, you may stop: give the user your reason in a line that begins "
    '"The test is wrong:".'
)
_NOT_YOURS = "Some uncommitted changes may be the user's own. Leave those as they are, and say so."


def for_the_agent(found: Assessment, *, is_all_its_own: bool) -> str:
    """Say what is wrong. How it was noticed would only teach the agent to get round that."""
    if not found.is_refused:
        lines = list_untested(found.untested, 15)
        return "\n".join(["The work is not done. Add tests that pin these lines down:", *lines])
    lines = [f"The change breaks {some(found.broken)}."] if found.broken else []
    lines += dict.fromkeys(f"{f.path}: {f.message}" for f in found.findings if f.reject)
    if old := [n for n in found.remaining if n not in {f.nodeid for f in found.failures}]:
        lines.append(f"These were failing already, and do not count against it: {some(old)}.")
    task = " ".join([_FIX, _WAY_OUT, *[_NOT_YOURS] * (not is_all_its_own)])
    parts = clip("\n".join(lines), _LONGEST_ADVICE), clip(found.advice, _LONGEST_ADVICE), task
    return "\n\n".join(filter(None, ["The work is not done.", *parts]))


def objection_in(last_message: str) -> str:
    """Return the reason for which an agent holds a test to be wrong, if it gives one."""
    found = _OBJECTION.search(last_message)
    return clip(found[1], 600) if found else ""


def for_the_user(message: str) -> dict[str, str]:
    """Return the answer that lets the agent stop, and shows the user a message."""
    return {"systemMessage": clip(f"closeloop verify {message}", _LONGEST)}


def on_letting_go(found: Assessment, why: str) -> dict[str, str]:
    reasons = [f"It breaks {some(found.broken)}."] if found.broken else []
    reasons += (f.message for f in found.findings if f.reject)
    first = f"lets the agent stop, though its change is {headline(found)}. {why}"
    return for_the_user("\n".join(filter(None, [first, *reasons[:5], how_to_accept(found)])))


def on_acceptance(found: Assessment, change: Change) -> dict[str, str]:
    """Return the answer for a change that may stay. It is empty unless there is news."""
    news = [f"{f.path}:{f.line}: {clip(f.message, 1200)}" for f in found.findings]
    news += [note for note in found.notes if re.search(r"challenge|tool\.closeloop", note)]
    news += [f"The challenge took {cost(found.cost)}."] if found.cost else []
    # The next turn may have no judge, or a weaker one.
    files = tuple(agent.file for agent in AGENTS.values())
    news += [f"It changes the hooks' settings, {p}." for p in change.paths if p.endswith(files)]
    is_news = news or found.remaining
    return for_the_user("\n".join([f"says {headline(found)}.", *news])) if is_news else {}
