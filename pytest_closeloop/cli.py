"""Implements the `closeloop` command, which shows, applies and reverts saved sessions.

Each function in `_COMMANDS` is a subcommand. Its name without the underscore is what the user
types, and its docstring is the help text. `verify` has its own parser, in `integration`.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from .integration.agents.install import install_hook
from .integration.agents.settings import AGENTS
from .sessions import apply, journal, store, transaction
from .sessions.store import SessionError
from .settings import SettingsError
from .ui import review, wording
from .ui.diff import show_flag
from .ui.log import show_log
from .ui.markdown import markdown
from .ui.summary import show_summary
from .ui.terminal import Terminal, wants_colour, why_nobody_can_answer

Command = Callable[[Terminal, Path, argparse.Namespace], int | None]


def _list(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """List the saved sessions, newest first."""
    results = []
    for session in store.sessions_in(root):
        try:
            results.append((session.result(), session.is_running))
        except SessionError as error:
            print(error, file=sys.stderr)
    if args.json:
        _print_json([asdict(result) | {"running": running} for result, running in results])
    elif not results:
        terminal.say("No session yet. Run `pytest --closeloop` first.")
    else:
        for result, running in results:
            state = "running" if running else result.stop
            terminal.say(f"{result.id}  {state:<14}  {wording.headline(result)}")


def _show(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Show a session's result and its whole diff."""
    result = store.find(root, args.id).result()
    if args.json:
        _print_json(asdict(result))
    elif args.markdown:
        sys.stdout.buffer.write(markdown(result, root).encode())
    else:
        show_summary(terminal, result, verbosity=1)


def _log(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Show each decision and what came of it."""
    entries = journal.read(store.find(root, args.id).journal_path)
    if args.json:
        _print_json(entries)
    else:
        show_log(terminal, entries, full=args.full)


def _review(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Step through the fixes, and accept or reject each."""
    session = store.find(root, args.id)
    if reason := why_nobody_can_answer(os.environ):
        raise SessionError(
            f"No review, because {reason}. Use `closeloop show` and `closeloop apply`."
        )
    review.review(terminal, session)


def _apply(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Write the patch to your files."""
    session = store.find(root, args.id)
    is_as_tested = apply.is_untouched(session) or session.result().applied
    result = apply.apply(session, with_tests=args.tests)
    for flag in result.flags:
        show_flag(terminal, flag)
    review.announce_applied(terminal, result)
    if not is_as_tested:
        terminal.say(
            f"Your later edits were kept, but not tested with it: {result.command}", "yellow"
        )


def _revert(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Take an applied patch back."""
    applied = (session for session, result in store.readable(root) if result.applied)
    session = (None if args.id else next(applied, None)) or store.find(root, args.id)
    apply.revert(session)
    terminal.say(f"Reverted {session.id}.", "bold green")


def _doctor(terminal: Terminal, root: Path, args: argparse.Namespace) -> int:
    """Try the model, and print the settings that differ from their defaults."""
    from .integration.doctor import run_doctor

    return run_doctor(terminal, root, lists_all=args.all)


def _install_hook(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Have a coding agent's turns judged, through its hooks in this project."""
    for line in install_hook(args.agent, root, remove=args.remove):
        terminal.say(line)


def _clean(terminal: Terminal, root: Path, args: argparse.Namespace) -> None:
    """Remove saved sessions, except those that are running or have a patch on offer."""
    sessions = [store.find(root, args.id)] if args.id else store.sessions_in(root)
    running = [session for session in sessions if session.is_running]
    offering = [] if args.all or args.id else list(_with_a_patch_on_offer(root))
    removed = [session for session in sessions if session not in running + offering]
    for session in removed:
        shutil.rmtree(session.folder)
    terminal.say(f"Removed {len(removed)} of {len(sessions)} sessions.")
    for session in running:
        terminal.say(f"Session {session.id} is still running.")
    if any(session not in running for session in offering):
        terminal.say(
            "Sessions with a patch that was never applied were kept; --all removes them too."
        )


def _with_a_patch_on_offer(root: Path) -> Iterator[store.Session]:
    """Yield the sessions that hold a draft, advice, or a fix neither applied nor rejected."""
    for session, result in store.readable(root):
        if result.unverified or any(fix.state == "offered" for fix in result.fixes):
            yield session


# Each subcommand is listed with its switches and their help texts.
_JSON = "--json", "print JSON"
_COMMANDS: dict[Command, list[tuple[str, str]]] = {
    _list: [_JSON],
    _show: [_JSON, ("--markdown", "print a report for a pull request or a job summary")],
    _log: [_JSON, ("--full", "include each exact prompt and raw reply")],
    _review: [],
    _apply: [("--tests", "also add the challenge tests that pass, as a new file")],
    _revert: [],
    _doctor: [("--all", "list every setting")],
    _install_hook: [("--remove", "take the hooks out again")],
    _clean: [("--all", "also remove those with a patch on offer")],
}


def _print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "closeloop", description="Work with what `pytest --closeloop` saved, or judge a change."
    )
    parser.add_argument("--version", action="version", version=version("pytest-closeloop"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    commands.add_parser("verify", help="Judge a change that someone else made.")
    for command, switches in _COMMANDS.items():
        one = commands.add_parser(
            command.__name__[1:].replace("_", "-"),
            help=command.__doc__,
            description=command.__doc__,
        )
        one.set_defaults(command=command)
        if command is _install_hook:
            one.add_argument("agent", type=str.lower, choices=AGENTS)
        elif command not in (_list, _doctor):
            one.add_argument("id", nargs="?", help="a session's id, or its start or end")
        for switch, text in switches:
            one.add_argument(switch, action="store_true", help=text)
    return parser


def _recovery_was_the_revert(recovery: transaction.Recovery, args: argparse.Namespace) -> bool:
    """Say whether recovering from a killed apply already did what `revert` was asked to do.

    Recovery undoes the half-written patch. Going on would also revert the session before it.
    """
    if args.command is not _revert or recovery.intent.action != "apply":
        return False
    undone, wanted = recovery.intent.session, args.id or ""
    return undone.startswith(wanted) or undone.endswith(wanted)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status.

    As in pytest, 2 means interrupted and 4 means bad settings. Other errors give 1.
    """
    argv = sys.argv[1:] if argv is None else argv
    # `verify` has exit statuses of its own. It must write nothing, so it skips the recovery below.
    if argv and argv[0] == "verify":
        from .integration import verify_command

        return verify_command.main(argv[1:])
    args = _build_parser().parse_args(argv)
    terminal = Terminal(sys.stdout, colour=wants_colour(os.environ, sys.stdout))
    errors = Terminal(sys.stderr, colour=wants_colour(os.environ, sys.stderr))
    try:
        root = store.find_root(Path.cwd())
        if recovery := transaction.recover(root):
            errors.say(f"closeloop: {recovery.message}", "yellow")
            if _recovery_was_the_revert(recovery, args):
                return 1 if recovery.conflicts else 0
        return args.command(terminal, root, args) or 0
    except KeyboardInterrupt:
        return 2
    except BrokenPipeError:
        return 1
    except (SessionError, SettingsError, OSError) as error:
        errors.say(f"closeloop: {error}", "red")
        return 4 if isinstance(error, SettingsError) else 1
