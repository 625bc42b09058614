"""This module helps the rules to read a comparison of old and new code."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from ..core.observations import Observations, Pair, PairedTrials
from ..core.source import Source, last_line
from ..core.text import clip
from .case import Case

ENOUGH_VARIANTS = 3  # With fewer, no rule concludes that none of them does something.
_MOST_EXAMPLES = 2


@dataclass(frozen=True)
class Statement:
    """A Statement is one statement of the old source, with its place in the new source."""

    path: str
    node: ast.stmt
    new_line: int | None  # It is None if the patch changed or removed it.

    @property
    def text(self) -> str:
        return clip(ast.unparse(self.node).partition("\n")[0], 70)

    def ran_before(self, pair: Pair) -> bool:
        return self.node.lineno in pair.old.lines.get(self.path, ())

    def runs_now(self, pair: Pair) -> bool:
        return self.new_line in pair.new.lines.get(self.path, ())


def statements_run(
    case: Case, pairs: Iterable[Pair], *kinds: type[ast.stmt]
) -> Iterator[Statement]:
    """Yield the statements of the given kinds that the old code ran in any of the pairs."""
    ran: dict[str, set[int]] = {}
    for old, _ in pairs:
        for path, lines in old.lines.items():
            ran.setdefault(path, set()).update(lines)
    for path, numbers in ran.items():
        for node in _statements(case.tree.source(path)):
            if isinstance(node, kinds) and node.lineno in numbers:
                yield Statement(path, node, _line_after(case, path, node))


def _statements(source: Source) -> list[ast.stmt]:
    return [n for n in ast.walk(source.tree) if isinstance(n, ast.stmt)] if source.tree else []


def _line_after(case: Case, path: str, node: ast.stmt) -> int | None:
    """Return a statement's line with the patch, which may have moved or indented it."""
    change = next((change for change in case.patch.changes if change.path == path), None)
    if change is None:
        return node.lineno
    is_untouched = not any(a < last_line(node) and node.lineno <= b for a, b, _, _ in change.spans)
    if is_untouched:
        return change.lines_now(node.lineno)[0]
    dump = ast.dump(node)
    twins = [
        n for n in _statements(change.new) if n.lineno in change.added_lines and ast.dump(n) == dump
    ]
    return twins[0].lineno if len(twins) == 1 else None


def all_pairs(tests: Iterable[PairedTrials]) -> list[Pair]:
    return [pair for test in tests for pair in test.pairs]


def blamed_variants(case: Case, test: PairedTrials) -> list[Pair]:
    """Return the variants of the values that the test's error quotes, or else all variants."""
    message = next((f.message for f in case.failures if f.nodeid == test.name), "")
    variants = list(test.pairs[1:])
    quoted = [
        pair
        for pair in variants
        if len(value := pair.input.original) > 1
        if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", message)
    ]
    return quoted or variants


def decisive_variants(case: Case, test: PairedTrials) -> list[Pair]:
    """Return the variants of which a sound check should refuse at least one.

    If the error quotes a value that the test gives twice, such as a user who is granted a role and
    then acts, these are the variants that break such a link. Otherwise they are all.
    """
    variants = list(test.pairs[1:])
    sites = Counter(value for _, value in {(p.input.site, p.input.original) for p in variants})
    linked = [pair for pair in variants if sites[pair.input.original] > 1 and not is_number(pair)]
    quoted = blamed_variants(case, test)
    is_about_a_link = len(quoted) < len(variants) and all(pair in linked for pair in quoted)
    return linked if is_about_a_link else variants


def is_number(pair: Pair) -> bool:
    return pair.input.original.isdigit()


def describe_difference(pair: Pair) -> str:
    """Describe the first difference in a pair, or return an empty string.

    An example is "`edit(role=GUEST)` raised PermissionError and now returns".
    """
    old, new = ({outcome.line: outcome for outcome in run.outcomes} for run in pair)
    for line in sorted(old.keys() | new.keys()):
        was, now = old.get(line), new.get(line)
        outcome = was or now
        if not outcome or not outcome.code or (was and now and was.text == now.text):
            continue
        if not (was and now) and outcome.text.startswith("gave"):
            return ""  # One run ended sooner, in a fixture or at another kind of check.
        before = clip(was.text, 60) if was else "returned"
        after = clip(now.text, 60) if now else "returns"
        after = after.replace("raised", "raises", 1).replace("gave", "gives", 1)
        label = pair.input.label
        given = "" if label in outcome.code else f"with `{label}`, "
        return f"{given}`{outcome.code}` {before} and now {after}"
    return ""


def pick_examples(case: Case, seen: Observations) -> list[str]:
    """Return differences for a reviewer to check, one a test, with passing tests first."""
    failing = {failure.nodeid for failure in case.failures}
    found: list[str] = []
    for test in sorted(seen.tests, key=lambda test: test.name in failing):
        # A passing test that differs even as written may depend on the clock or on chance.
        if test.name in failing or not describe_difference(test.pairs[0]):
            found += islice(filter(None, map(describe_difference, test.pairs[1:])), 1)
    return list(dict.fromkeys(found))[:_MOST_EXAMPLES]
