"""The brief for a small model: one suspect and, where it can be had, one sentence.

Rules, tracebacks and neighbouring code make such a model worse, not better.
"""

import ast
from collections.abc import Iterator, Sequence
from textwrap import dedent

from ..plain import clip
from ..records import Brief, Excerpt, Failure
from ..source import Definition, Source, names_in
from .evidence import Evidence
from .excerpts import headers, imports_for, render
from .failures import around_failure, fenced

_SMALL_CLASS = 25  # Lines. A method of such a class is shown in its class.


def short_brief(
    failures: Sequence[Failure], suspect: Excerpt, evidence: Evidence, *, with_tests: bool = False
) -> Brief:
    source, found = evidence.find(suspect.target)
    if not found:
        task = f"{_account(failures[0], evidence)}\nReply with the whole corrected file."
        return Brief(f"{render(suspect, evidence, failures)}\n\n{task}", (suspect,), short=True)
    definition = found[-1]
    sentences = [sentence(failure, evidence) for failure in failures[:3]]
    if with_tests or not sentences[0]:
        sentences = [_account(failures[0], evidence)]
    sentences += [failure.hint for failure in failures[:1]]
    noun = "function" if definition.kind == "function" else "code"
    text = (
        f"{fenced(_code(source, definition))}\n\n"
        + "\n".join(dict.fromkeys(filter(None, sentences)))
        + f"\nFix the bug in `{definition.short_name}`. "
        + f"Reply with only the corrected {noun} in one python code block."
    )
    return Brief(text, (suspect,), short=True)


def _code(source: Source, definition: Definition) -> str:
    owners = [d for d in source.named(definition.parent) if d.end - d.start < _SMALL_CLASS]
    shown = owners[-1] if owners else definition
    lines = [*imports_for(source, [shown]), *headers(source, shown), source.code(shown)]
    return "\n".join(lines)


def sentence(failure: Failure, evidence: Evidence) -> str:
    """As in "`f(4)` returned 6 but should return 10."; empty if the test is not so simple."""
    test = evidence.test_of(failure)
    frame = next((f for f in failure.frames if test and f.path == test[0].path), None)
    if test is None or frame is None:
        return ""
    asserts = (node for node in ast.walk(test[1].node) if isinstance(node, ast.Assert))
    claim = next((n.test for n in asserts if n.lineno <= frame.line <= (n.end_lineno or 0)), None)
    variables = set(_variables(test[1].node)) - failure.parameters.keys()
    if claim is None or not variables.isdisjoint(names_in(claim)):
        return ""
    got = failure.compared
    match claim:
        case ast.Compare(ast.Call() as call, [ast.Eq() | ast.Is()], [wanted]):
            actual, expected = got[0] if got else "", got[2] if got else ast.unparse(wanted)
        case ast.Compare(wanted, [ast.Eq()], [ast.Call() as call]):
            actual, expected = got[2] if got else "", got[0] if got else ast.unparse(wanted)
        case ast.Call() as call:
            actual, expected = "False", "True"
        case ast.UnaryOp(ast.Not(), ast.Call() as call):
            actual, expected = "True", "False"
        case _:
            return ""
    given = ", ".join(f"{k} = {v}" for k, v in failure.parameters.items() if k in names_in(call))
    start = f"With {given}, " * bool(given) + f"`{ast.unparse(call)}`"
    if failure.exception != "AssertionError":
        return f"{start} raised {failure.headline} but should return {expected}."
    return f"{start} {f'returned {actual} but ' if actual else ''}should return {expected}."


def _variables(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _account(failure: Failure, evidence: Evidence) -> str:
    test = evidence.test_of(failure)
    if test is None:
        place = f" at `{failure.frames[-1].code}`" if failure.frames else ""
        return f"It fails{place} with {failure.exception}: {clip(failure.message, 400)}"
    code = fenced(dedent(around_failure(*test, failure, 800)))
    return f"This test fails with `{clip(failure.headline, 300)}`:\n{code}"
