"""A file is frozen by its role, not by its name."""

import pytest

from pytest_closeloop.guard import frozen
from pytest_closeloop.guard.case import Case
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Failure
from pytest_closeloop.settings import Settings
from support.memory import roles_of, tree_of

FILES = dict.fromkeys(
    [
        *("tests/test_a.py", "tests/helpers.py", "tests/data/a.json", "test_top.py", "latest.py"),
        *("pkg/__init__.py", "pkg/a.py", "pkg/a_test.py", "pkg/data.json", "pkg/testing/fakes.py"),
        *("pkg/tests/test_b.py", "pkg/tests/util.py", "checks/test_c.py", "checks/util.py"),
        *("golden/out.txt", "contest.py", "verify_it.py", "pyproject.toml", "lint.py"),
    ],
    "",
) | {"asserts.py": "import pytest\n"}
SETTINGS = Settings(protect=("pkg/secret*",), checks=(("python lint.py pkg/a.py",),))
ROLES = roles_of(
    tree_of(FILES),
    SETTINGS,
    ["verify_it.py::test_x", "pkg/a.py::pkg.a.f", "latest.py::latest.f"],
    testpaths=("checks", "pkg"),
)


@pytest.mark.parametrize(
    "path",
    [
        *("tests/helpers.py", "tests/data/a.json", "tests/new.txt", "pkg/a_test.py", "asserts.py"),
        *(
            "pkg/tests/util.py",
            "checks/util.py",
            "golden/out.txt",
            "verify_it.py",
            "pkg/conftest.py",
        ),
        *("pytest.ini", "pkg/pytest.toml", "tox.ini", "setup.cfg", "pkg/pyproject.toml", "x.pth"),
        *(
            "src/sitecustomize.py",
            "json.py",
            "pytest/__init__.py",
            "pkg/secrets.py",
            "lint.py",
            "ruff.toml",
        ),
    ],
)
def test_frozen(path):
    assert ROLES.why_frozen(path)


@pytest.mark.parametrize(
    "path",
    ["latest.py", "contest.py", "pkg/a.py", "pkg/data.json", "pkg/testing/fakes.py", "pkg/json.py"],
)
def test_source(path):
    assert not ROLES.why_frozen(path)


def test_editable_lists_all_that_may_change():
    roles = roles_of(tree_of(FILES), Settings(editable=("pkg/",)))
    assert [bool(roles.why_frozen(p)) for p in ("pkg/a.py", "latest.py", "pkg/a_test.py")] == [
        False,
        True,
        True,
    ]


TOML = "[project]\nversion = '1'\n[tool.closeloop]\nmax_iterations = 1\n"
DOC = 'def f():\n    """Words.\n\n    >>> f()\n    1\n    """\n    return 0\n'


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "refused"),
    [
        ("pyproject.toml", TOML, "'1'", "'2'", False),
        ("pyproject.toml", TOML, "= 1", "= 9", True),
        ("pyproject.toml", TOML, "'1'\n", "'1'\n[project.entry-points.pytest11]\na = 'b'\n", True),
        ("latest.py", DOC, "Words", "Other words", False),
        ("latest.py", DOC, "return 0", "return 1", False),
        ("latest.py", DOC, "    1\n", "    0\n", True),
        ("contest.py", DOC, "    >>> f()\n    1\n", "", False),
        ("latest.py", DOC, ">>> f()", ">>> f()  # doctest: +SKIP", True),
        ("latest.py", DOC, "    >>> f()", "    >>> f = lambda: 1\n    >>> f()", True),
    ],
)
def test_only_part_of_some_files_is_frozen(path, text, old, new, refused):
    assert is_refused(path, text, text.replace(old, new)) == refused


@pytest.mark.parametrize(
    ("inserted", "failing", "refused"),
    [
        (">>> f([5]) is None\nFalse", "test_top.py::test", False),
        (">>> print(len(f((1, 2))))\n2", "test_top.py::test", False),
        (">>> f([5])\n[5]", "latest.py::latest.f", True),
        (">>> f([5])", "test_top.py::test", True),
        (">>> items.pop()\n2", "test_top.py::test", True),
        (">>> (f := sorted) is None\nFalse", "test_top.py::test", True),
        (">>> globals().update(f=sorted) is None\nTrue", "test_top.py::test", True),
        (">>> f.__globals__.clear() is None\nTrue", "test_top.py::test", True),
    ],
)
def test_a_new_example_before_an_old_one_may_only_look(inserted, failing, refused):
    text = 'def f(x):\n    """\n>>> items = [1, 2]\n{}>>> f(items)\n[1]\n"""\n'
    assert (
        is_refused("latest.py", text.format(""), text.format(f"{inserted}\n"), failing) == refused
    )


def is_refused(path, old, new, failing="test_top.py::test"):
    patch = Patch((FileChange(path, old.encode(), new.encode()),))
    failure = Failure(failing, "call", "AssertionError", "")
    return bool(list(frozen.check(Case(patch, (failure,), tree_of({path: old}), ROLES))))
