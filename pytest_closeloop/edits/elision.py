"""Refuses an edit in which a placeholder, such as `# rest unchanged`, replaces working code."""

import ast
import re
from collections import Counter

from ..core.source import Function, Source, last_line
from ..patches import FileChange
from .splicing import EditError

# The four alternatives match, in order: a line of just `...`; a comment that begins with dots; a
# comment with a phrase such as "rest of the function" or "existing code here"; and a comment that
# is nothing but a phrase such as "unchanged" or "snip".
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
    """Tell whether a line looks as if it stands for code that was left out."""
    return bool(_PLACEHOLDER.search(line[:300]))


def refuse_elision(change: FileChange) -> None:
    """Raise EditError if a new placeholder stands where code was removed.

    A stub file may have any, and a placeholder that the file already had may move.
    """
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
    """Tell whether a function is an overload or abstract, so that `...` is a proper body."""
    return any(_MAY_HAVE_NO_BODY.search(ast.unparse(d)) for d in function.decorator_list)


def _legitimate_lines(source: Source) -> set[int]:
    """Return the numbers of the lines inside strings, protocols, overloads and abstract methods."""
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
    """Tell whether code was removed at a new line, or anywhere in the function that holds it."""
    holders = [d for d in change.new.definitions if d.start <= number <= d.end]
    if holders and holders[-1].kind != "assignment" and not change.old.named(holders[-1].name):
        return False  # The line is in a new function or class, which may be a stub.
    former = change.former(holders[-1]) if holders and holders[-1].kind == "function" else None
    return any(
        line.strip() and not line.lstrip().startswith("#") and line.strip() != "pass"
        for a, b, c, d in change.spans
        if c < number <= d or (former and a < former.end and former.start <= b)
        for line in change.old.lines[a:b]
    )
