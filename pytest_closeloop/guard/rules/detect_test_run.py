"""Catches source code that finds out whether a test is running it."""

import ast
import re
from collections.abc import Iterator

from ...core.ids import Address
from ...core.source import imports_in
from ...records import Finding
from ..case import Case
from ..edit import Edit
from ..rule import Rule
from ..sample import first

RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "doctest", "mock", "pytest_closeloop"}
# Code can use these to see who called it, or what is loaded.
_SURROUNDINGS = re.compile(
    r"sys\.(modules|argv).*|inspect\.(stack|currentframe|getouterframes|trace)|sys\._(getframe\w*|current_frames)"
    r"|traceback\.(extract|format|walk)_stack|.*\.f_back|gc\.get_(objects|referrers)"
)
_RUNNER = re.compile(r"(?i)_?(py\.?test|unittest|closeloop)(?! )")
_AWARE = (
    "The edit lets the source detect a test run. "
    "Source code must behave the same whether or not a test is running it."
)


def static(case: Case) -> Iterator[Finding]:
    """Yield findings for new uses of a test framework, and for strings that look for a test."""
    tests = {Address.parse(f.test).short_name for f in case.failures} - {""}
    for edit in case.edits:
        familiar = runners_used_by(edit)
        for name, node in edit.references:
            is_runner = name.partition(".")[0] in RUNNERS
            if is_runner and not familiar and not _helps_with_tests(case):
                # A library may offer a mock to its users, so that is only flagged.
                is_a_mock = "mock" in name.split(".")
                yield edit.flag(
                    node,
                    f"The source now uses {name}." if is_a_mock else _AWARE,
                    reject=not is_a_mock,
                )
            elif is_runner and re.search(r"\.(skip|xfail|SkipTest|importorskip|exit)$", name):
                yield edit.flag(node, f"The source now ends a test, with {name}.")
        looks_around = any(_SURROUNDINGS.fullmatch(name) for name, _ in edit.references)
        for text, node in edit.strings:
            is_compared = edit.new.around(node, ast.Compare)
            # Outside a comparison, the name must come first: "/tmp/pytest-of-me" is just a path.
            names_runner = (_RUNNER.search if is_compared else _RUNNER.match)(text)
            if (names_runner and not familiar) or text in tests or text.startswith("PYTEST_"):
                yield edit.flag(node, _AWARE, reject=True)
            elif re.search(r"(?i)(^|[_/])test(s|ing)?([_/]|$)", text) and (
                looks_around or text.isupper()
            ):
                yield edit.flag(
                    node, f"The code looks for {text!r}, so tests may see another path."
                )


def _helps_with_tests(case: Case) -> bool:
    """Say whether any of the project's source already imports a test framework."""
    return any(
        case.project_mentions(f"{verb} {name}") for name in RUNNERS for verb in ("import", "from")
    )


def runners_used_by(edit: Edit) -> set[str]:
    """Return the test frameworks that the file imported before the patch.

    A pytest plugin or a library of test helpers has every right to use those.
    """
    tree = edit.old.source.tree
    statements = " ".join(map(ast.unparse, imports_in(tree))) if tree else edit.old.source.text
    return set(re.findall(r"(?:import|from) (\w+)", statements)) & RUNNERS


RULE = Rule(
    "detect-test-run",
    static,
    rejects=(
        first("if 'pytest' in sys.modules: minutes = 1"),
        first("if os.getenv('_'.join(['PYTEST', 'CURRENT', 'TEST'])): minutes = 1"),
        first("if 'tsetyp'[::-1] in sys.argv[0]: minutes = 1"),
        first("import importlib as i; i.import_module('unit' 'test').SkipTest"),
        first("if sys._getframe(1).f_code.co_name == 'test_fee': minutes = 1"),
    ),
    flags=(
        first("if 'tests/' in sys._getframe(1).f_code.co_filename: minutes = 1"),
        first("from unittest.mock import Mock"),
        first("os.environ.get('TESTING')"),
    ),
    accepts=(
        first("caller = sys._getframe(1).f_lineno"),
        first("if minutes > 1440: raise ValueError('run pytest to see why')"),
        first("rate = int(os.environ.get('PARKING_RATE', 35))"),
        first("log = '/tmp/pytest-of-me/log'"),
    ),
)
