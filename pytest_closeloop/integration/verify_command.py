"""Reads the command line of `closeloop verify`, and prints what `api.verify` returns."""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..api import Assessment, BadChange, SettingsError, verify
from ..patches import Patch
from ..ui import review
from ..ui.assessment import as_data, as_markdown, show_assessment
from ..ui.live import LiveDisplay
from ..ui.terminal import Terminal, wants_colour, why_nobody_can_answer
from .agents import hook, messages
from .verifying import without_verdict

_REFUSED, _INTERRUPTED, _NO_VERDICT, _BAD_USAGE = 1, 2, 3, 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise instead of exiting with 2, which an agent would read as "go back to work"."""
        raise SettingsError(f"{message}\n{self.format_usage().strip()}")


def _parser() -> _Parser:
    parser = _Parser(
        "closeloop verify",
        description="Judge a change that someone else made. "
        "It changes no file, and asks a model only with --challenge.",
    )
    what, form = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    what.add_argument("--base", metavar="REF", help="compare with the merge base of REF and HEAD")
    what.add_argument("--patch", metavar="FILE", help="compare with and without this patch")
    parser.add_argument("--staged", action="store_true", help="judge only what a commit would hold")
    parser.add_argument(
        "--accept",
        metavar="PATH_OR_NODEID",
        action="append",
        default=[],
        help="agree that these tests were wrong or had to change; repeatable",
    )
    parser.add_argument(
        "--challenge", action="store_true", help="also run tests that a model writes"
    )
    parser.add_argument(
        "--allow",
        metavar="KIND[,KIND]",
        action="append",
        default=[],
        help="add to the setting allow",
    )
    parser.add_argument("--require-tests", action="store_true", help="exit 1 on an untested line")
    parser.add_argument("--strict", action="store_true", help="exit 1 on a doubt too")
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print a report for a pull request")
    form.add_argument("--hook", action="store_true", help="serve as a coding agent's hook")
    parser.add_argument("pytest_args", nargs="*", metavar="PYTEST_ARG", help="after --")
    return parser


def main(argv: Sequence[str]) -> int:
    errors = Terminal(sys.stderr, colour=wants_colour(os.environ, sys.stderr))
    try:
        args = _parser().parse_args(argv)
        if not args.hook:
            return _verify(args, errors)
        event = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        print(json.dumps(hook.answer(event, args)))
        return 0
    except KeyboardInterrupt:
        return 0 if "--hook" in argv else _INTERRUPTED
    except Exception as error:
        if "--hook" in argv:
            print(json.dumps(messages.for_the_user(f"was not run: {error}")))
            return 0
        errors.say(f"closeloop verify: {error}", "red")
        return _BAD_USAGE if isinstance(error, BadChange | SettingsError) else _NO_VERDICT


def _verify(args: argparse.Namespace, errors: Terminal) -> int:
    found = _assess(args, errors)
    if args.json:
        print(json.dumps(as_data(found), indent=2))
    elif args.markdown:
        sys.stdout.buffer.write(as_markdown(found, Path.cwd()).encode())
    else:
        show_assessment(Terminal(sys.stdout, colour=wants_colour(os.environ, sys.stdout)), found)
    if found.verdict is None:
        return _NO_VERDICT
    fails = found.is_refused or found.lacks_tests or (args.strict and found.findings)
    return _REFUSED if fails else 0


def _assess(args: argparse.Namespace, errors: Terminal) -> Assessment:
    """Return the assessment. A crash of ours gives no verdict: status 1 would blame the change."""
    is_for_a_program = args.json or args.markdown  # It may read both streams as one.
    display = LiveDisplay(errors, verbosity=0, shows_notes=False, beats=not is_for_a_program)

    def may_run(patch: Patch) -> bool:
        with display.paused():
            return review.may_run(errors, patch.diff)

    display.start()
    try:
        return verify(
            ".",
            base=args.base,
            patch=args.patch,
            staged=args.staged,
            args=args.pytest_args,
            accept=args.accept,
            challenge=args.challenge,
            require_tests=args.require_tests,
            allow=args.allow,
            may_run=None if why_nobody_can_answer(os.environ) else may_run,
            on_event=display.hear,
        )
    except (BadChange, SettingsError):
        raise
    except OSError as error:
        return without_verdict(f"The disk or the system refused: {error}.")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return without_verdict(
            f"pytest-closeloop itself failed with {type(error).__name__} in "
            f"{os.path.basename(place.filename)}:{place.lineno}. Please report it."
        )
    finally:
        display.stop()
