"""Decides which files are frozen, by the part that each plays in the tests.

A fragment of a name does not decide: `latest.py` and a shipped `testing` package are source.
"""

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
# Python or CI acts on these files before any test runs.
_START_UP = re.compile(
    r"(^|/)((site|user)customize(\.py|/)|\.github/|\.gitlab-ci)|\.pth$|\.(dist|egg)-info/"
)
_RUNNERS = {"pytest", "_pytest", "pluggy", "py", "xdist", "pytest_closeloop"}


class Roles:
    """Roles tells the project's source from its tests, their data and their settings.

    `nodeids` are the tests that are known so far, and `opened_by_tests` the files that they read.
    Start at `why_frozen`. A role is a phrase that completes "This file is ...".
    """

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
        self._checkers = _scripts_of_checks(settings.checks)
        self._collected: set[str] = set()  # The files from which real tests were collected.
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
        """Return roles in which these files are also the tests' data, and so frozen."""
        opened = self._opened.union(opened_by_tests)
        return Roles(self._tree, self._invocation, self._settings, self._nodeids, opened)

    def with_tests(self, nodeids: Iterable[str]) -> "Roles":
        """Return roles that also know these tests."""
        known = dict.fromkeys([*self._nodeids, *nodeids])
        return Roles(self._tree, self._invocation, self._settings, known, self._opened)

    def for_tree(self, tree: Tree) -> "Roles":
        """Return the roles for another version of the project."""
        return Roles(tree, self._invocation, self._settings, self._nodeids, self._opened)

    def decides_results(self, path: str) -> bool:
        """Say whether a file is part of the tests or their set-up, and not merely protected."""
        return bool(self.role_in_tests(path) or self._role_in_set_up(path))

    def runs_doctests_of(self, path: str) -> bool:
        """Say whether pytest collects a file's doctests, or a test may run them itself."""
        is_collected = any(nodeid.startswith(f"{path}::") for nodeid in self._nodeids)
        return is_collected or any(
            b"doctest" in (self._tree.read(p) or b"") for p in self.test_files
        )

    @cached_property
    def test_files(self) -> tuple[str, ...]:
        """Return the Python files that belong to the tests."""
        return tuple(p for p in self._tree.paths if p.endswith(".py") and self.role_in_tests(p))

    def _is_doctest(self, path: str, name: str) -> bool:
        """Say whether a node id is a doctest's, such as `shop/cart.py::shop.cart.total`."""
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
        """Say whether a path matches `python_files`. Patterns that match any module are ignored."""
        patterns = [p for p in self._invocation.python_files if p not in ("*.py", "*")]
        return any(
            fnmatch(f"/{path}", f"*/{p}") if "/" in p else fnmatch(basename(path), p)
            for p in patterns
        )

    def is_test_module(self, path: str) -> bool:
        return path in self._collected or (path.endswith(".py") and self._is_named_as_test(path))

    def _test_roots(self, modules: list[str]) -> tuple[str, ...]:
        """Return the folders whose whole content belongs to the tests, with closing slashes.

        Such a folder holds test modules and has a name like `tests`, or is a `testpaths` entry
        without source. `testing` counts only outside a package, since libraries ship one.
        """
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
        """Say whether a `testpaths` entry has only tests, and is not the package itself."""
        code = [p for p in self._tree.paths if p.endswith(".py") and not self.is_test_module(p)]
        elsewhere = [p for p in code if not p.startswith(folder) and basename(p) not in _TOOLING]
        is_package = f"{folder}__init__.py" in self._tree or folder in ("src/", "lib/", "app/")
        return (
            bool(elsewhere)
            and not is_package
            and any(p.startswith(folder) for p in self._tree.paths)
        )

    def role_in_tests(self, path: str) -> str:
        """Return a file's role in the tests, or an empty string if it has none."""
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
        """Say whether a module outside the test folders is a helper of the tests.

        It is if it is one of the project's pytest plugins. It also is if it lies beside tests,
        outside a package, and imports a test framework or defines an `assert_...` helper.
        """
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
        """Return the role that keeps a file from being changed, or else an empty string."""
        if path not in self._known:
            self._known[path] = (
                self.role_in_tests(path)
                or self._role_in_set_up(path)
                or self._role_by_settings(path)
            )
        return self._known[path]

    def _role_in_set_up(self, path: str) -> str:
        """Return a file's role in how tests and checks are run, or an empty string."""
        name = basename(path)
        is_ini = self._invocation.ini == self._invocation.root / path
        # `frozen` protects the tools' sections of these two.
        if name in ("pyproject.toml", "setup.cfg"):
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

    def _role_by_settings(self, path: str) -> str:
        """Return how `protect` or `editable` freezes a file, or an empty string."""
        if self._protect.match_file(path):
            return "listed in `protect`"
        if self._editable and not self._editable.match_file(path):
            return "not listed in `editable`"
        return ""


# These modules do not show that a project has source outside its `testpaths`.
_TOOLING = {"setup.py", "conftest.py", "noxfile.py", "conf.py", "manage.py"}


def _scripts_of_checks(checks: tuple[tuple[str, ...], ...]) -> set[str]:
    """Return the program or script that each check runs. Its other arguments may be source."""
    found = set()
    for words in (words_of(command) for stage in checks for command in stage):
        words = [word.replace("\\", "/") for word in words]
        is_interpreter = re.fullmatch(r"python[\d.]*|(ba)?sh|node", basename(words[0]))
        found.add("Makefile" if words[0] == "make" else normpath(words[0]))
        found.update(map(normpath, words[1:2] if is_interpreter else ()))
    return found
