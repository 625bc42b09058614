"""Holds the test module that a model wrote, and cuts it down to some of its tests."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from posixpath import basename, dirname, join
from textwrap import dedent

from ..patches import FileChange, Patch
from .source import Definition, Source, bound_name, first_line, last_line, name_of
from .tree import Tree

# pytest uses what matches this without any test naming it.
_USED_BY_PYTEST = re.compile(r"(?i)test|pytest|(set|tear)_?(up|down)")


@dataclass(frozen=True)
class ChallengeModule:
    """A ChallengeModule is a new file of challenge tests, which stands beside a test module."""

    beside: str  # The path of the user's test module.
    path: str
    text: str

    @cached_property
    def source(self) -> Source:
        return Source(self.path, self.text.encode(errors="replace"))

    @cached_property
    def tests(self) -> dict[str, Definition]:
        """Return the test functions and methods, by their qualified names."""
        functions = (d for d in self.source.definitions if d.kind == "function" and not d.nested)
        return {d.name: d for d in functions if d.short_name.startswith("test")}

    def code_of(self, test: str) -> str:
        return dedent(self.source.code(self.tests[test]))

    def as_patch(self, newline: str = "\n") -> Patch:
        """Return the patch that adds the module as a new file."""
        data = self.source.data.replace(b"\n", newline.encode())
        return Patch((FileChange(self.path, None, data),))

    def with_only(self, tests: Collection[str]) -> "ChallengeModule":
        """Return the module without its other tests, and without the code that only those used."""
        kept = [self.tests[name] for name in tests]
        holders = [d for d in self.source.definitions if d.name in {*self.tests, *self._classes}]
        unwanted = [d for d in holders if not any(d.start <= k.start <= d.end for k in kept)]
        module = self._with_lines({(d.start, d.end): "" for d in unwanted})
        while unused := module._find_unused():
            module = module._with_lines(unused)
        return module

    @property
    def _classes(self) -> set[str]:
        return {test.parent for test in self.tests.values()}

    def _find_unused(self) -> dict[tuple[int, int], str]:
        """Return the lines of each unused helper or import, with what is to stand there instead."""
        # Words count wherever they stand, since a fixture may be named in a string.
        words, found = Counter(re.findall(r"\w+", self.text)), {}
        neighbour = basename(self.beside).removesuffix(".py")
        for node in self.source.tree.body if self.source.tree else ():
            start, end = first_line(node), last_line(node)
            code = "\n".join(self.source.lines[start - 1 : end])
            used = words - Counter(re.findall(r"\w+", code))
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [a for a in node.names if a.name == "*" or bound_name(a) in used]
                # What comes from the user's module may be an autouse fixture, which nobody names.
                stays = re.search(rf"__future__|noqa|;|\b{re.escape(neighbour)} import", code)
                if len(names) < len(node.names) and not stays:
                    rest = type(node)(**{**dict(ast.iter_fields(node)), "names": names})
                    found[start, end] = ast.unparse(rest) if names else ""
            elif (name := name_of(node)) and name not in used and name not in self._classes:
                stays = _USED_BY_PYTEST.match(name) or re.search("autouse|;", code)
                found |= {} if stays else {(start, end): ""}
        return found

    def _with_lines(self, changes: dict[tuple[int, int], str]) -> "ChallengeModule":
        """Return the module with ranges of lines replaced. An empty text removes its range."""
        lines: list[str | None] = [*self.source.lines]
        for (start, end), text in changes.items():
            lines[start - 1 : end] = [text or None, *[None] * (end - start)]
        # The comments directly above a removed definition go with it.
        for number in reversed(range(1, len(lines))):
            if lines[number] is None and (lines[number - 1] or "").lstrip().startswith("#"):
                lines[number - 1] = None
        # Where lines are gone, the wider of the two gaps around them stays.
        marked = "\n".join("\0" if line is None else line for line in lines)
        text = re.sub(r"\n*\0[\0\n]*", lambda gap: max(gap[0].split("\0"), key=len), marked)
        return replace(self, text=text.strip("\n") + "\n")


def choose_path(beside: str, tree: Tree, is_test_module: Callable[[str], bool]) -> str:
    """Return a path for new tests beside a module: `test_cart_extra.py` for `test_cart.py`.

    Its name is one that pytest collects, and that no folder has, since pytest refuses namesakes.
    """
    stem, taken = basename(beside).partition(".")[0], set(map(basename, tree.paths))
    for number in count(1):
        word = f"extra{number if number > 1 else ''}"
        names = f"{stem}_{word}.py", f"{word}_{stem}.py", f"test_{stem}_{word}.py"
        paths = [join(dirname(beside), name) for name in names]
        path = next(filter(is_test_module, paths), paths[-1])
        if basename(path) not in taken:
            break
    return path
