"""Asks the user whether to apply a fix or run a candidate. Enter alone never accepts."""

from collections.abc import Sequence

from ..records import Finding
from ..sessions import apply
from ..sessions.result import SessionResult
from ..sessions.store import Session, SessionError
from .diff import show_diff
from .parsed_diff import parse_diff
from .summary import show_fix
from .terminal import Terminal


def review(terminal: Terminal, session: Session) -> SessionResult:
    """Step through the fixes on offer. Files are written once, at the end."""
    result = session.result()
    apply.checked_steps(session, result)
    offered = [number for number, fix in enumerate(result.fixes) if fix.state == "offered"]
    if not offered:
        raise SessionError(f"Session {session.id} has no fix left to review.")
    accepted = []
    for place, number in enumerate(offered, 1):
        terminal.rule(f"fix {place} of {len(offered)}")
        show_fix(terminal, result.fixes[number])
        answer = _choose(terminal, "Apply this fix? [y]es, [n]o, [s]kip, [q]uit:", "ynsq")
        if answer == "q":
            break
        if answer == "y":
            accepted.append(number)
        elif answer == "n":
            reason = terminal.ask("Why not? The model is told next time (optional):")
            result = apply.reject(session, number, reason or "")
    if not accepted:
        terminal.say("Nothing was applied.")
        return result
    states = {fix.state for number, fix in enumerate(result.fixes) if number not in accepted}
    with_tests = states <= {"applied"} and _wants_new_tests(terminal, session, result)
    result = apply.apply(session, accepted, with_tests=with_tests)
    announce_applied(terminal, result)
    return result


def _wants_new_tests(terminal: Terminal, session: Session, result: SessionResult) -> bool:
    """Show the challenge tests that pass, if there are any, and ask whether to add them."""
    if not result.new_tests or not (file := session.root / result.new_tests).exists():
        return False
    terminal.rule("new tests")
    terminal.paragraph("A model wrote these tests without seeing the patch, and they pass with it.")
    show_diff(terminal, parse_diff(file.read_text("utf-8", "replace")))
    return _choose(terminal, "Add them too? [y]es, [n]o:", "ynsq") == "y"


def announce_applied(terminal: Terminal, result: SessionResult) -> None:
    """Say how to undo an apply, and warn if only some of the fixes were applied."""
    taken = sum(fix.state == "applied" for fix in result.fixes)
    if taken == len(result.fixes):
        extra = ", with the new tests" if result.new_tests_applied else ""
        terminal.say(f"Applied{extra}. To undo: closeloop revert {result.id}", "bold green")
        if result.new_tests_applied:
            terminal.say(f"They have not run beside your own. To check that: {result.command}")
        return
    terminal.say(
        f"Applied {taken} of {len(result.fixes)} fixes. To undo: closeloop revert {result.id}",
        "bold",
    )
    terminal.say(f"This subset was not verified. To check it: {result.command}", "bold yellow")


def may_run(terminal: Terminal, diff: str, hazards: Sequence[Finding] = ()) -> bool:
    """Show a candidate and ask whether it may run. Raise KeyboardInterrupt if the user quits."""
    show_diff(terminal, parse_diff(diff))
    for message in dict.fromkeys(hazard.message for hazard in hazards):
        terminal.paragraph(f"{message} It would run with your rights.", "bold yellow")
    answer = _choose(
        terminal, "Run this candidate in the scratch copy? [y]es, [n]o, [q]uit:", "ynq"
    )
    if answer == "q":
        raise KeyboardInterrupt
    return answer == "y"


def _choose(terminal: Terminal, question: str, letters: str) -> str:
    """Ask until the answer is one of `letters`, and return it. The end of input is "q"."""
    words = {"yes": "y", "accept": "y", "no": "n", "reject": "n", "skip": "s", "quit": "q"}
    while (answer := terminal.ask(question)) is not None:
        letter = words.get(answer.lower(), answer.lower())
        if len(letter) == 1 and letter in letters:
            return letter
    return "q"
