"""The command line of `closeloop verify`."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..records import Halt
from ..runs.changes import BadChange
from ..settings import SettingsError
from ..ui.assessment import as_data, as_markdown, show_assessment
from ..ui.live import LiveDisplay
from ..ui.terminal import Terminal, wants_colour
from . import stop_hook
from .verifying import assess, change_for, invocation_for

_REFUSED, _INTERRUPTED, _NO_VERDICT, _BAD_USAGE = 1, 2, 3, 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit with 2, which an agent reads as "go on"."""
        raise SettingsError(f"{message}\n{self.format_usage().strip()}")


def _parser() -> _Parser:
    parser = _Parser(
        "closeloop verify",
        description="Judge a change that someone else made. It asks no model and changes no file.",
    )
    what, form = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    what.add_argument("--base", metavar="REF", default="HEAD", help="compare with this commit")
    what.add_argument("--patch", metavar="FILE", help="compare with and without this patch")
    parser.add_argument("--strict", action="store_true", help="exit 1 on a doubt too")
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print a report for a pull request")
    form.add_argument("--hook", action="store_true", help="serve as a coding agent's Stop hook")
    parser.add_argument("pytest_args", nargs="*", metavar="PYTEST_ARG", help="after --")
    return parser


def main(argv: Sequence[str]) -> int:
    errors = Terminal(sys.stderr, colour=wants_colour(os.environ, sys.stderr))
    try:
        args = _parser().parse_args(argv)
        if not args.hook:
            return _verify(args, errors)
        event = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        print(json.dumps(stop_hook.answer(event, args.base, args.patch, args.pytest_args)))
        return 0
    except KeyboardInterrupt:
        return 0 if "--hook" in argv else _INTERRUPTED
    except (BadChange, SettingsError, Halt, OSError) as error:
        if "--hook" in argv:
            print(json.dumps(stop_hook.let_go(f"was not run: {error}")))
            return 0
        errors.say(f"closeloop verify: {error}", "red")
        return _BAD_USAGE if isinstance(error, BadChange | SettingsError) else _NO_VERDICT


def _verify(args: argparse.Namespace, errors: Terminal) -> int:
    invocation, runs_doctests = invocation_for(args.pytest_args)
    change = change_for(invocation.root, args.base, args.patch)
    display = LiveDisplay(errors, verbosity=0, shows_notes=False)
    display.start()
    try:
        found = assess(invocation, change, display.hear, runs_doctests=runs_doctests)
    finally:
        display.stop()
    if args.json:
        print(json.dumps(as_data(found), indent=2))
    elif args.markdown:
        sys.stdout.buffer.write(as_markdown(found).encode())
    else:
        show_assessment(Terminal(sys.stdout, colour=wants_colour(os.environ, sys.stdout)), found)
    return _REFUSED if found.verdict == "refused" or (args.strict and found.findings) else 0
