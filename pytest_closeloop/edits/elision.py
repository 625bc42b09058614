"""Code that was left out with a comment or `...` must never replace working code."""

import ast
import re
from collections import Counter

from ..core.source import Function, Source, last_line
from ..patches import FileChange
from .splicing import EditError

_PLACEHOLDER = re.compile(
    r"""^\s*+(\.\.\.|…)\s*+(\#.*)?$
      | (^\s*+|\bpass\s++)\#\s*+[(\[<]?\s*+(\.\.\.|…)
      | (^\s*+|\bpass\s++)\#.*\b(
            (rest|remainder)\ of\ (the\ |this\ |your\ )?(\w+\ )?
                (code|function|method|class|file|body|logic|implementation)
          | rest\ (is\ |stays\ |remains\ )?(unchanged|the\ same|as\ before|omitted)
          | (existing|previous|original|remaining|other|same)\ (\w+\ )?
                (code|logic|implementation|methods|lines|checks|entries|cases|fields)
                \W*(here|goes|unchanged|remains?|stays?|as\ before|omitted|$)
          | (code|logic|lines|else|validation|checks)\ (is\ |are\ |stays?\ |remains?\ )?
                (unchanged|the\ same|as\ before|omitted)
          | omitted\ for\ brevity
        )
      | ^\s*+\#\W*(unchanged|(same\ )?as\ before|same\ as\ above|no\ changes?|snip|etc)\W*$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAY_HAVE_NO_BODY = re.compile(r"overload$|abstract")


def is_placeholder(line: str) -> bool:
    return bool(_PLACEHOLDER.search(line[:300]))


def refuse_elision(change: FileChange) -> None:
    """Raises EditError for a new placeholder that stands where code was removed."""
    old, new = change.old, change.new
    added = [
        number for number in sorted(change.added_lines) if is_placeholder(new.lines[number - 1])
    ]
    if not added or change.path.endswith(".pyi"):
        return
    removed = Counter(line.strip() for a, b, _, _ in change.spans for line in old.lines[a:b])
    legitimate = _legitimate_lines(new)
    for number in added:
        line = new.lines[number - 1].strip()
        if number not in legitimate and not removed[line] and _replaces_code(change, number):
            raise incomplete_error(change.path, line)


def incomplete_error(where: str, line: str) -> EditError:
    return EditError(f"The code for {where} is incomplete at `{line.strip()}`. Write it in full.")


def needs_no_body(function: Function) -> bool:
    return any(_MAY_HAVE_NO_BODY.search(ast.unparse(d)) for d in function.decorator_list)


def _legitimate_lines(source: Source) -> set[int]:
    """Those inside strings, protocols, overloads and abstract methods."""
    found: set[int] = set()
    for node in ast.walk(source.tree) if source.tree else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.update(range(node.lineno + 1, last_line(node) + 1))
        elif (isinstance(node, Function) and needs_no_body(node)) or (
            isinstance(node, ast.ClassDef) and "Protocol" in " ".join(map(ast.unparse, node.bases))
        ):
            found.update(range(node.lineno, last_line(node) + 1))
    return found


def _replaces_code(change: FileChange, number: int) -> bool:
    """Whether code is gone from the function that holds this line, or else from its place."""
    holders = [d for d in change.new.definitions if d.start <= number <= d.end]
    if holders and holders[-1].kind != "assignment" and not change.old.named(holders[-1].name):
        return False  # A new stub.
    former = change.former(holders[-1]) if holders and holders[-1].kind == "function" else None
    return any(
        line.strip() and not line.lstrip().startswith("#") and line.strip() != "pass"
        for a, b, c, d in change.spans
        if c < number <= d or (former and a < former.end and former.start <= b)
        for line in change.old.lines[a:b]
    )
