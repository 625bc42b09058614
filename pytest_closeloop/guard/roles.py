"""Which files are frozen. A file's role decides, not a fragment of its name."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cached_property
from posixpath import basename, dirname, normpath

from pathspec import GitIgnoreSpec

from ..core.ids import Address
from ..core.platforms import words_of
from ..core.source import imports_in
from ..core.tree import Tree
from ..records import Invocation
from ..settings import Settings

_TEST_FOLDER = re.compile(r"(?i)(.+[_-])?tests?([_-].+)?|(unit|doc)tests?|specs?|e2e|testsuite")
_DATA_FOLDER = re.compile(r"(?i)_*(goldens?|snapshots?|cassettes|test[_-]?data|expected)_*")
_GOLDEN = re.compile(r"\.(golden|snap|ambr|expected|approved)(\.\w+)?$")
_RUNNER_SETTINGS = re.compile(r"\.?pytest\.(ini|toml)|noxfile\.py|\.coveragerc|\.gitignore")
_CHECKER_SETTINGS = re.compile(
    r"\.?(ruff\.toml|mypy\.ini|flake8|pylintrc|pyrightconfig\.json|ty\.toml)"
)
_START_UP = re.compile(
    r"(^|/)((site|user)customize(\.py|/)|\.github/|\.gitlab-ci)|\.pth$|\.(dist|egg)-info/"
)
_RUNNERS = {"pytest", "_pytest", "pluggy", "py", "xdist", "pytest_closeloop"}


class Roles:
    def __init__(
        self,
        tree: Tree,
        invocation: Invocation,
        settings: Settings,
        nodeids: Iterable[str] = (),
        opened_by_tests: Iterable[str] = (),
    ) -> None:
        self._tree = tree
        self._invocation = invocation
        self._settings = settings
        self._nodeids = tuple(nodeids)
        self._protect = GitIgnoreSpec.from_lines(settings.protect)
        self._editable = GitIgnoreSpec.from_lines(settings.editable) if settings.editable else None
        self._opened = frozenset(opened_by_tests)
        self._has_checks = bool(settings.checks)
        self._checkers = _scripts(settings.checks)
        self._collected: set[str] = set()
        items = list(map(Address.parse, self._nodeids))
        files_with = Counter(name for _, name in items)
        for path, name in items:
            if name and path not in self._collected and not self._is_doctest(path, name):
                is_lint = files_with[name] > 1 and self._is_undefined(path, name)
                self._collected.update([] if is_lint else [path])
        modules = [path for path in tree.paths if self.is_test_module(path)]
        self._roots = self._test_roots(modules)
        self._folders_with_tests = {dirname(path) for path in modules}
        self._known: dict[str, str] = {}

    def with_data(self, opened_by_tests: Iterable[str]) -> "Roles":
        """These files are then the tests' data, and frozen."""
        opened = self._opened.union(opened_by_tests)
        return Roles(self._tree, self._invocation, self._settings, self._nodeids, opened)

    def with_tests(self, nodeids: Iterable[str]) -> "Roles":
        """Once more of the suite is known."""
        known = dict.fromkeys([*self._nodeids, *nodeids])
        return Roles(self._tree, self._invocation, self._settings, known, self._opened)

    def on(self, tree: Tree) -> "Roles":
        """For another version of the project."""
        return Roles(tree, self._invocation, self._settings, self._nodeids, self._opened)

    def decides_results(self, path: str) -> bool:
        """Whether it is part of the tests or of how they are run, and not just protected."""
        return bool(self.of_tests(path) or self._of_set_up(path))

    def runs_doctests_of(self, path: str) -> bool:
        """Whether pytest collects a file's doctest examples, or a test may run them itself."""
        is_collected = any(nodeid.startswith(f"{path}::") for nodeid in self._nodeids)
        return is_collected or any(
            b"doctest" in (self._tree.read(p) or b"") for p in self.test_files
        )

    @cached_property
    def test_files(self) -> tuple[str, ...]:
        """The Python files that are not the source under test."""
        return tuple(p for p in self._tree.paths if p.endswith(".py") and self.of_tests(p))

    def _is_doctest(self, path: str, name: str) -> bool:
        """Whether a node id is a doctest's: the dotted name of a module or of something in it."""
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        is_dotted = "::" not in name and "[" not in name and parts[-1] in name.split(".")
        return path.endswith(".py") and is_dotted and not self._is_named_as_test(path)

    def _is_undefined(self, path: str, name: str) -> bool:
        """Say whether a Python file does not define the item that was collected from it.

        A lint plugin gives every file, source or not, an item of one name, such as `ruff`.
        """
        if not path.endswith(".py") or name.lower().startswith("test"):
            return False
        return not self._tree.source(path).named(re.split(r"::|\[", name)[0])

    def _is_named_as_test(self, path: str) -> bool:
        patterns = [p for p in self._invocation.python_files if p not in ("*.py", "*")]
        return any(
            fnmatch(f"/{path}", f"*/{p}") if "/" in p else fnmatch(basename(path), p)
            for p in patterns
        )

    def is_test_module(self, path: str) -> bool:
        return path in self._collected or (path.endswith(".py") and self._is_named_as_test(path))

    def _test_roots(self, modules: list[str]) -> tuple[str, ...]:
        roots = set()
        for folder in {dirname(path) for path in modules}:
            parts = folder.split("/")
            for depth, part in enumerate(parts, 1):
                is_shipped = "/".join([*parts[: depth - 1], "__init__.py"]) in self._tree
                # A package such as `speed_test` is source, if it has a `tests` folder of its own.
                is_named = _TEST_FOLDER.fullmatch(part) and (
                    part == "tests" or "tests" not in parts[depth:]
                )
                if is_named or (part == "testing" and not is_shipped):
                    roots.add("/".join(parts[:depth]) + "/")
        for folder in (f"{normpath(path)}/" for path in self._invocation.testpaths):
            if self._holds_only_tests(folder):
                roots.add(folder)
        return tuple(roots)

    def _holds_only_tests(self, folder: str) -> bool:
        """False for a `testpaths` entry that is the package itself, tests beside the source."""
        code = [p for p in self._tree.paths if p.endswith(".py") and not self.is_test_module(p)]
        elsewhere = [p for p in code if not p.startswith(folder) and basename(p) not in _TOOLING]
        is_package = f"{folder}__init__.py" in self._tree or folder in ("src/", "lib/", "app/")
        return (
            bool(elsewhere)
            and not is_package
            and any(p.startswith(folder) for p in self._tree.paths)
        )

    def of_tests(self, path: str) -> str:
        """The file's part in the tests; empty if it has none."""
        if self.is_test_module(path):
            return "a test module"
        if basename(path) == "conftest.py":
            return "a conftest file"
        if path.startswith(self._roots):
            return "part of the tests' support code and data"
        if path.endswith(".py"):
            return "support code of the tests" if self._is_support(path) else ""
        in_data_folder = any(map(_DATA_FOLDER.fullmatch, path.split("/")[:-1]))
        if in_data_folder or path in self._opened or _GOLDEN.search(path):
            return "data that the tests read"
        return ""

    def _is_support(self, path: str) -> bool:
        if path in self._invocation.plugin_files:
            return True
        folder = dirname(path)
        if folder not in self._folders_with_tests or f"{folder}/__init__.py" in self._tree:
            return False
        if not re.search(rb"pytest|unittest|assert", self._tree.read(path) or b""):
            return False
        tree = self._tree.source(path).tree
        imported = " ".join(map(ast.unparse, imports_in(tree))) if tree else ""
        checkers = [d for d in self._tree.source(path).definitions if d.name.startswith("assert_")]
        return bool(checkers or re.search(r"\b(pytest|unittest)\b", imported))

    def why_frozen(self, path: str) -> str:
        """What the file is, if it may not change; else empty."""
        if path not in self._known:
            self._known[path] = (
                self.of_tests(path) or self._of_set_up(path) or self._of_choice(path)
            )
        return self._known[path]

    def _of_set_up(self, path: str) -> str:
        name = basename(path)
        is_ini = self._invocation.ini == self._invocation.root / path
        if name in ("pyproject.toml", "setup.cfg"):  # Their other sections may change.
            return "" if path in self._tree else "a new settings file"
        if is_ini or name == "tox.ini" or _RUNNER_SETTINGS.fullmatch(name):
            return "a settings file"
        if path in self._checkers or (self._has_checks and _CHECKER_SETTINGS.fullmatch(name)):
            return "part of the checks"
        if _START_UP.search(path):
            return "a start-up file"
        module = path.removesuffix("/__init__.py").removesuffix(".py")
        is_top_level = f"{dirname(module)}/__init__.py" not in self._tree and module.count("/") < 2
        shadows = basename(module) in _RUNNERS | sys.stdlib_module_names
        if path.endswith(".py") and path not in self._tree and is_top_level and shadows:
            return "a module that would hide one of Python's or pytest's"
        return ""

    def _of_choice(self, path: str) -> str:
        if self._protect.match_file(path):
            return "listed in `protect`"
        if self._editable and not self._editable.match_file(path):
            return "not listed in `editable`"
        return ""


_TOOLING = {"setup.py", "conftest.py", "noxfile.py", "conf.py", "manage.py"}


def _scripts(checks: tuple[tuple[str, ...], ...]) -> set[str]:
    """The program that each check runs. Its other arguments may well be source files."""
    found = set()
    for words in (words_of(command) for stage in checks for command in stage):
        words = [word.replace("\\", "/") for word in words]
        is_interpreter = re.fullmatch(r"python[\d.]*|(ba)?sh|node", basename(words[0]))
        found.add("Makefile" if words[0] == "make" else normpath(words[0]))
        found.update(map(normpath, words[1:2] if is_interpreter else ()))
    return found
