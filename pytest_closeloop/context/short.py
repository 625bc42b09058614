"""Writes the brief for a small model: one suspect and, if possible, one sentence on the failure.

Rules, tracebacks, neighbouring code and feedback on a miss make such a model worse, not better.
"""

import ast
from collections.abc import Sequence
from textwrap import dedent

from ..core.source import names_in, variables_in
from ..core.text import clip
from ..records import Brief, Excerpt, Failure
from .evidence import Evidence
from .excerpts import definition_text, render
from .failures import code_around_failure, fenced

_MOST_SENTENCES = 3  # The most failures that get a sentence.


def short_brief(failures: Sequence[Failure], suspect: Excerpt, evidence: Evidence) -> Brief:
    """Write a question about one suspect. It shows the test only if no sentence can say enough."""
    source, found = evidence.find(suspect.target)
    sentences = [_describe_result(failure, evidence) for failure in failures[:_MOST_SENTENCES]]
    if not found or not sentences[0]:
        sentences = [_failure_text(failures[0], evidence)]
    sentences += (clue.text for clue in evidence.clues_about(failures) if not clue.detail)
    if found:
        code, name = definition_text(source, found[-1:]), found[-1].short_name
        noun = "function" if found[-1].kind == "function" else "code"
        task = f"Fix the bug in `{name}`. Reply with only the corrected {noun}"
        task += " in one python code block."
    else:
        code, task = render(suspect, evidence, failures), "Reply with the whole corrected file."
    lines = dict.fromkeys(filter(None, [*sentences, failures[0].hint, task]))
    return Brief("\n".join([code, "", *lines]), (suspect,))


def _claim(test: ast.expr) -> tuple[ast.Call, str] | None:
    """Return the call that an assertion makes and the code of its expected result, or None."""
    match test:
        case ast.Compare(ast.Call() as call, [ast.Eq() | ast.Is()], [wanted]):
            return call, ast.unparse(wanted)
        case ast.Compare(wanted, [ast.Eq()], [ast.Call() as call]):
            return call, ast.unparse(wanted)
        case ast.Call():
            return test, "True"
        case ast.UnaryOp(ast.Not(), ast.Call() as call):
            return call, "False"
    return None


def _describe_result(failure: Failure, evidence: Evidence) -> str:
    """Return a sentence such as "`f(4)` returned 6 but should return 10."

    It is empty unless the failing assertion checks a call and uses none of the test's variables,
    apart from its parameters.
    """
    test = evidence.test_of(failure)
    frame = next((f for f in failure.frames if test and f.path == test[0].path), None)
    if test is None or frame is None:
        return ""
    asserts = (node for node in ast.walk(test[1].node) if isinstance(node, ast.Assert))
    claim = next((n.test for n in asserts if n.lineno <= frame.line <= (n.end_lineno or 0)), None)
    variables = set(variables_in(test[1].node)) - failure.parameters.keys()
    if claim is None or not variables.isdisjoint(names_in(claim)) or not (parts := _claim(claim)):
        return ""
    (call, expected), actual = parts, ""
    if not isinstance(claim, ast.Compare):
        actual = str(expected != "True")
    elif failure.compared:
        actual, _, expected = failure.compared[:: 1 if claim.left is call else -1]
    given = ", ".join(f"{k} = {v}" for k, v in failure.parameters.items() if k in names_in(call))
    start = f"With {given}, `{ast.unparse(call)}`" if given else f"`{ast.unparse(call)}`"
    if failure.exception != "AssertionError":
        return f"{start} raised {failure.headline} but should return {expected}."
    return f"{start} {f'returned {actual} but ' if actual else ''}should return {expected}."


def _failure_text(failure: Failure, evidence: Evidence) -> str:
    """Describe a failure by its error and its test's code, for when no one sentence can."""
    test = evidence.test_of(failure)
    if test is None:
        shown = [frame for frame in failure.frames if frame.path in evidence.tree]
        place = f" at `{shown[-1].code}`" if shown else ""
        return f"It fails{place} with {failure.exception}: {clip(failure.message, 400)}"
    code = fenced(dedent(code_around_failure(*test, failure, 800)))
    return f"This test fails with `{clip(failure.headline, 300)}`:\n{code}"
