"""Is the faulty code shown, and does the maintainers' own fix get through?

A script gives that fix as its reply, so this is never a repair rate.
"""

import ast
import re
import statistics
import sys

from . import realbugs
from .common import MODEL_ONLY, print_table, throwaway

COUNTED = ["Verified", "Byte-exact", "Flagged", "Fault shown", "Shown or named", "Ranked first"]


def main(names):
    rows = []
    for name in names or ["realbugs", "heldout"]:
        *counts, sizes = zip(*map(replay, realbugs.load(name)), strict=True)
        rows.append([name, len(sizes), *map(sum, counts), f"{statistics.median(sizes):,.0f}"])
    header = ["Corpus", "Bugs", *COUNTED, "Median characters"]
    print_table("Real bugs, with the maintainers' fixes", header, rows)


def replay(bug):
    with throwaway() as project:
        tree = realbugs.materialize(bug, project.root)
        expected = {edit.path: project.read(edit.path) for edit in tree.edits}
        for edit in tree.edits:
            sources = edit.buggy_source.encode(), edit.fixed_source.encode()
            expected[edit.path] = expected[edit.path].replace(*sources)
        run = project.loop([tree.maintainers_fix], *tree.pytest_args, **tree.env, **MODEL_ONLY)
        if run.fixed:
            project.run("git", "apply", run.report["patch"])
        exact = all(project.read(path) == data for path, data in expected.items())
    prompt = run.requests[0].text if run.requests else ""
    shown = all(is_shown(edit, prompt) for edit in tree.edits)
    named = all(is_shown(edit, prompt) or is_named(edit, prompt) for edit in tree.edits)
    first = prompt.partition("# The code, likeliest first\n\n")[2].partition("\n")[0]
    is_first = any(f"{edit.path}::{edit.symbol}.".startswith(f"{first}.") for edit in tree.edits)
    facts = run.fixed, exact, bool(run.report["flags"]), shown, named, is_first
    found = ", ".join(name.lower() for name, holds in zip(COUNTED, facts, strict=True) if holds)
    print(f"{bug.id:18} {run.ending[1]:16} {found}", file=sys.stderr, flush=True)
    return *facts, len(prompt)


def is_named(edit, prompt):
    listed = rf"^{re.escape(edit.path)}::(.*, )?{re.escape(edit.symbol)}(,|$)"
    return bool(re.search(listed, prompt, re.MULTILINE))


def is_shown(edit, prompt):
    """Whether every line of the faulty code is there. A brief may leave out a docstring."""
    source = f"if 1:\n{edit.buggy_source}" if edit.buggy_source[0].isspace() else edit.buggy_source
    prose = {
        number
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for number in range(node.lineno, node.end_lineno + 1)
    }
    code = (line.strip() for n, line in enumerate(source.split("\n"), 1) if n not in prose)
    return all(line in prompt for line in code if line != "if 1:")
