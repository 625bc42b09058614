"""Writes the brief for a small model: one suspect and, if possible, one sentence on the failure.

Rules, tracebacks and neighbouring code make such a model worse, not better.
"""

import ast
from collections.abc import Sequence
from textwrap import dedent
from typing import Literal

from ..core.ids import file_of
from ..core.source import Definition, Function, Source, code_of, names_in, variables_in
from ..core.text import clip
from ..records import Brief, Excerpt, Failure
from .evidence import Evidence
from .excerpts import definition_text, render
from .failures import code_around_failure, fenced

# How the question is put. "sentence" states the wrong result. "examples" gives calls and their
# results without the faulty body, which a small model tends to copy. "test" shows the test.
Angle = Literal["sentence", "examples", "test"]
_WAY_OUT = "If the test itself is wrong, say GIVE UP."
_MOST_SENTENCES = 3  # The most failures that get a sentence. Twice as many examples are given.
_TINY_BODY = 5  # The most lines of a body that a model is asked to write anew from examples.


def short_brief(
    failures: Sequence[Failure],
    suspect: Excerpt,
    evidence: Evidence,
    angle: Angle = "sentence",
    news: str = "",
) -> Brief:
    """Write a question about one suspect.

    If the `angle` does not suit the failure or the suspect, "examples" falls back to "sentence",
    and that to "test". `news` is what came of the last attempt. A question by examples leaves it
    out, as it does the faulty body.
    """
    source, found = evidence.find(suspect.target)
    hint = "\n".join(filter(None, [failures[0].hint, news and f"{news} {_WAY_OUT}"]))
    if not found:
        lines = [render(suspect, evidence, failures), "", _failure_text(failures[0], evidence)]
        return _join_brief(lines, hint, "Reply with the whole corrected file.", suspect)
    definition = found[-1]
    noun = "function" if definition.kind == "function" else "code"
    examples = _examples(failures[0], definition, evidence) if angle == "examples" else []
    if examples and (outline := _signature_if_tiny(source, definition)):
        lines = ["Write this Python function:", "", fenced(outline), "", *examples]
        task = "Reply with only the function in one python code block."
        return _join_brief(lines, failures[0].hint, task, suspect)
    sentences = [_describe_result(failure, evidence) for failure in failures[:_MOST_SENTENCES]]
    if angle == "test" or not sentences[0]:
        sentences = [_failure_text(failures[0], evidence)]
    code = definition_text(source, [definition])
    lines = [code, "", *dict.fromkeys(filter(None, sentences))]
    task = f"Fix the bug in `{definition.short_name}`. Reply with only the corrected {noun}"
    return _join_brief(lines, hint, f"{task} in one python code block.", suspect)


def _join_brief(body: list[str], hint: str, task: str, suspect: Excerpt) -> Brief:
    return Brief("\n".join([*body, *filter(None, [hint]), task]), (suspect,))


def _signature_if_tiny(source: Source, definition: Definition) -> str:
    """Return the signature and docstring of a tiny top-level function, or "" for anything else.

    Only a function that short can be rewritten from examples without losing something.
    """
    node = definition.node
    if not isinstance(node, Function) or definition.parent or not code_of(node):
        return ""
    start = code_of(node)[0].lineno
    is_tiny = node.lineno < start and definition.end - start < _TINY_BODY
    return "\n".join(source.lines[definition.start - 1 : start - 1]) if is_tiny else ""


def _examples(failure: Failure, definition: Definition, evidence: Evidence) -> list[str]:
    """Return "`f(2)` should return 1." for each simple assertion about the function.

    They come from all the tests in the failing test's file, passing or not. An assertion that uses
    a test's variables is skipped, since it makes no sense alone.
    """
    found = []
    source = evidence.tree.source(file_of(failure.test))
    for test in (d for d in source.definitions if d.short_name.startswith("test")):
        variables = set(variables_in(test.node))
        for node in (node for node in ast.walk(test.node) if isinstance(node, ast.Assert)):
            claim, names = _claim(node.test), set(names_in(node.test))
            if claim and definition.short_name in names and variables.isdisjoint(names):
                found.append(f"`{ast.unparse(claim[0])}` should return {claim[1]}.")
    return found[: 2 * _MOST_SENTENCES]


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
        place = f" at `{failure.frames[-1].code}`" if failure.frames else ""
        return f"It fails{place} with {failure.exception}: {clip(failure.message, 400)}"
    code = fenced(dedent(code_around_failure(*test, failure, 800)))
    return f"This test fails with `{clip(failure.headline, 300)}`:\n{code}"
