"""What the model wrote is what runs. Where something is kept or left out, it is told."""

import sys

import pytest

from pytest_closeloop.edits.splicing import EditError
from support.harness import define, replace
from support.memory import edited, outcome_of, patch_from

VERBS = "VERBS = {}\n\n\ndef up(n):\n    return n + 1\n\n\nVERBS['up'] = up\nregister(up, 1)\n"
DOWN = "def down(n):\n    return n - 1"
POINT = "@dataclass\nclass Point:\n    y: int\n    x: int  # Across.\n    z: int = 0\n\n    def size(self):\n        return 1\n"
USER = "class User:\n    id = 0\n\n    class Config:\n        frozen = True\n"
SCALE = "class Scale:\n    @staticmethod\n    def of(n):\n        return n\n"
OVERLOADS = "@overload\ndef f(a: int) -> int: ...\n\n\n@overload\ndef f(a: str) -> str: ...\n\n\ndef f(a):\n    return a\n"
BYTES = "@overload\ndef f(a: bytes) -> bytes: ...\n\n\n"
LATER = "def f():\n    return 1\n    # Later.\n\n\nX = 1\n"
MIXED = "def odd():\n        return 0\n\n\ndef f():\n    return 1\n"
GUARDED = (
    "if TYPE_CHECKING:\n    import a\n\ntry:\n    import b\nexcept ImportError:\n    b = None\n"
)
# The file, the heading, the code, and a text of the file with what it becomes.
APPLIED = {
    "registration": (VERBS, "", f"{DOWN}\n\nVERBS['down'] = down", "1)\n", f"1)\n\n\n{DOWN}\n\n\nVERBS['down'] = down\n"),
    "call": (VERBS, "", "register(down)", "1)\n", "1)\nregister(down)\n"),
    "changed call": (VERBS, "", "register(up, 2)", "up, 1", "up, 2"),
    "changed entry": (VERBS, "", "VERBS['up'] = abs", "] = up", "] = abs"),
    "lower-case setting": (VERBS, "", "limit = 5\ndef up(n):\n    return n + 1", "{}\n", "{}\nlimit = 5\n"),
    "condition": (GUARDED, "", "if TYPE_CHECKING:\n    import c", "import a", "import c"),
    "try": (GUARDED, "", "try:\n    import b\nexcept OSError:\n    b = 0", "ImportError:\n    b = None", "OSError:\n    b = 0"),
    "module docstring": ("# Copyright\nimport a\n", "", '"""Words."""', "t\ni", 't\n\n"""Words."""\n\ni'),
    "import for its effect": (VERBS, "::up", "import plugins\ndef up(n):\n    return n + 1", "VERBS = ", "import plugins\n\nVERBS = "),
    "field order": (POINT, "::Point", "@dataclass\nclass Point:\n    x: int\n    y: int\n    z: int = 0", "    y: int\n    x: int  # Across.\n", "    x: int  # Across.\n    y: int\n"),
    "field removed": (POINT, "::Point", "@dataclass\nclass Point:\n    y: int\n    x: int", "    z: int = 0\n", ""),
    "field first": (POINT, "::Point", "class Point:\n    w: int\n    y: int\n    # ... other fields", "    y: int\n", "    w: int\n    y: int\n"),
    "one field alone": (POINT, "::Point", "class Point:\n    z: int = 1", "= 0", "= 1"),
    "inner class": (USER, "::User", "class User:\n    config = {}", "\n    class Config:\n        frozen = True\n", "    config = {}\n"),
    "base removed": ("class A(B):\n    x = 1\n", "::A", "class A:\n    x = 1", "A(B)", "A"),
    "first member": ("class A:\n    pass\n", "::A", "class A:\n    x = 1", "pass", "x = 1"),
    "static to instance": (SCALE, "::Scale.of", "def of(self, n):\n    return n", "@staticmethod\n    def of(n", "def of(self, n"),
    "pragma": ("X = 1\nY = 2\n", "", "X = 1  # noqa\nY = 3", "1\nY = 2", "1  # noqa\nY = 3"),
    "backslash": (SCALE, "::Scale.of", "@staticmethod\ndef of(n):\n    return n \\\n        + 1", "return n", "return n \\\n            + 1"),
    "joined strings": (SCALE, "::Scale.of", "@staticmethod\ndef of(n):\n    return 'a' \\\n        'b'", "return n", "return 'a' \\\n            'b'"),
    "long string after a short one": (SCALE, "::Scale.of", "@staticmethod\ndef of(n):\n    return ('a'\n        f'''b{n}\n c{n}\n d''')", "return n", "return ('a'\n        f'''b{n}\n c{n}\n d''')"),
    "blank line in brackets": (SCALE, "::Scale.of", "@staticmethod\ndef of(n):\n    return [\n        1,\n\n        2,\n    ]", "return n", "return [\n            1,\n\n            2,\n        ]"),
    "outdented comment": (SCALE, "::Scale.of", "@staticmethod\ndef of(n):\n  # Twice.\n    return 2 * n", "        return n", "      # Twice.\n        return 2 * n"),
    "new overload": (OVERLOADS, "::f", OVERLOADS.replace("def f(a):", BYTES + "def f(a):"), "def f(a):", BYTES + "def f(a):"),
    "changed overload": (OVERLOADS, "::f", "@overload\ndef f(a: str, b=1) -> str:\n    ...", "str) -> str: ...", "str, b=1) -> str:\n    ..."),
    "last comment": (LATER, "::f", "def f():\n    return 2", "return 1", "return 2"),
    "last comment, half indented": (LATER.replace("    #", "  #"), "::f", "def f():\n    return 2", "return 1", "return 2"),
    "last comment, now on one line": (LATER, "::f", "def f(): return 2", "\n    return 1", " return 2"),
    "last comment, now a class": (LATER, "::f", "class f:\n    x = 2", "def f():\n    return 1", "class f:\n    x = 2"),
    "last comments of an inner block": ("def f():\n    if A:\n        g()\n        # One.\n\n    # Two.\n", "::f", "def f():\n    if B:\n        g()", "A", "B"),
    "last comment of a try": (f"{GUARDED}    # Later.\n", "", "try:\n    import b\nexcept OSError:\n    b = None", "ImportError", "OSError"),
    "last comment of a class": ("class A(B):\n    x = 1\n    # Later.\n", "::A", "class A(C):\n    x = 1", "B", "C"),
    "below an odd function": (MIXED, "::f", "def f():\n    return 2", "return 1", "return 2"),
    "the odd function": (MIXED, "::odd", "def odd():\n    return 2", "return 0", "return 2"),
    "dots in a docstring": ("def f():\n    return 1\n", "::f", 'def f():\n    """a\n    ...\n    """\n    return 2', "return 1", '"""a\n    ...\n    """\n    return 2'),
}  # fmt: skip


@pytest.mark.parametrize(("source", "name", "code", "old", "new"), APPLIED.values(), ids=APPLIED)
def test_applied(source, name, code, old, new):
    assert source.count(old) == 1
    assert edited(source, define(f"m.py{name}", code)) == source.replace(old, new)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_type_alias():
    assert edited("type A = str\n", define("m.py::A", "type A = int")) == "type A = int\n"


def test_new_class_and_then_a_method_of_it():
    reply = define("m.py::A", "class A:\n    x = 1") + define("m.py::A.f", "def f(self):\n    pass")
    assert edited("X = 1\n", reply).endswith(
        "class A:\n    x = 1\n\n    def f(self):\n        pass\n"
    )


PROPERTY = 'class A(B):\n    @property\n    def f(self):\n        """Words."""\n        return 1\n\n    def g(self):\n        pass\n'
UP = "def up(n):\n    return n + 2\n"


@pytest.mark.parametrize(
    ("source", "reply", "told"),
    [
        (PROPERTY, define("m.py::A.f", "def f(self):\n    return 2"), "decorators, docstring"),
        (PROPERTY, define("m.py", "class A:\n    def g(self):\n        return 2"), "out: bases"),
        (PROPERTY, define("m.py", "class A(B):\n    def g(self):\n        return 2"), "out: f"),
        (VERBS, define("m.py", f"{UP}n = 3\nresult = up(n)\nprint(result)"), "unused: result"),
        (VERBS, define("m.py", f"import sys\n{UP}"), "unused: `import sys`"),
        (VERBS, define("", f"{UP}\n{DOWN}"), "unused: down"),
        (f"import a\n{VERBS}{DOWN}\n", define("m.py", f"VERBS = {{}}\n{UP}{DOWN}"), "`import a`"),
    ],
)
def test_model_is_told(source, reply, told):
    assert told in " ".join(outcome_of({"m.py": source}, reply).notes)


def test_example_changes_nothing():
    example = "n = 3\nresult = up(n)\nprint(result)\nup(4)\nassert up(1)\nif __name__ == '__main__':\n    up(5)"
    assert edited(VERBS, define("m.py", UP + example)) == VERBS.replace("+ 1", "+ 2")


SELL = "class A:\n    def sell(self, n):\n        if n:\n            self.left -= n\n"


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("        self.left -= n", "        self.left -= n\n        self.sold += n", "            self.sold += n\n"),
        ("self.left -= n", "self.left -= n\nself.sold += n", "            self.sold += n\n"),
        ("self.left -= n", "self.left -= n\n            self.sold += n", "            self.sold += n\n"),
        ("    if n:\n        self.left -= n", "    if n:\n        self.left -= n\nX = 1", "    X = 1\n"),
        ("                self.left -= n", "                self.left -= n\n            return n", "        return n\n"),
    ],
)  # fmt: skip
def test_hunk_at_another_indentation_moves_as_a_whole(old, new, after):
    assert edited(SELL, replace("m.py", old, new)) == SELL + after


def test_path_without_its_folder():
    helper = define("m.py::down", DOWN)
    assert [c.path for c in patch_from({"x.py": "", "a/m.py": VERBS}, helper).changes] == ["a/m.py"]
    with pytest.raises(EditError, match=r"could be a/m\.py, b/m\.py"):
        patch_from({"x.py": "", "a/m.py": VERBS, "b/m.py": VERBS}, helper)


MARKED = 'def f(n):\n    unit = "1\u00a0kg", n\n    return "Pass a \u201ccart\u201d", n + 1\n'
FLAT = MARKED.replace("\u00a0", " ").replace("\u201c", '"').replace("\u201d", '"')


@pytest.mark.parametrize("form", [lambda c: define("m.py", c), lambda c: replace("m.py", FLAT, c)])
def test_typographic_marks_stay_when_retyped(form):
    assert edited(MARKED, form(FLAT.replace("+ 1", "+ 2"))) == MARKED.replace("+ 1", "+ 2")


def test_typographic_mark_goes_when_that_is_the_fix():
    plain = MARKED.replace("\u00a0", " ")
    assert edited(MARKED, define("m.py", plain)) == plain


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("m.py", "def f(a):", "@overload\ndef f(a: int):\n    ...\n\ndef f(a):"),
        ("m.py", "X = 1", "class P(Protocol):\n    def g(self):\n        ..."),
        ("m.py", "X = 1", "class Missing(KeyError):\n    ..."),
        ("m.pyi", "    return a", "    ..."),
    ],
)
def test_dots_that_replace_no_working_code(path, old, new):
    source = "X = 1\n\n\ndef f(a):\n    return a\n"
    assert edited(source, replace(path, old, new), path) == source.replace(old, new)
