"""An edit changes what it names, where a person would, and not one byte more."""

import pytest

from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.core.sensitive import in_variables
from pytest_closeloop.edits.splicing import EditError
from support.harness import define, replace
from support.memory import edited, patch_from
from support.shop import BUG, CART, CURE, RIGHT, TESTS

FILES = {
    "crlf": CART.replace("\n", "\r\n").encode(),
    "cr": CART.replace("\n", "\r").encode(),
    "mixed": CART.replace("(lines):\n", "(lines):\r\n").encode(),
    "bom": b"\xef\xbb\xbf" + CART.encode(),
    "latin-1": b"# coding: latin-1\nSHOP = 'caf\xe9'\n" + CART.encode(),
    "shift-jis": "# coding: shift_jis\nSHOP = '店'\n".encode("shift_jis") + CART.encode(),
    "tabs": CART.replace("    return", "\treturn").encode(),
    "two-spaces": CART.replace("    return", "  return").encode(),
    "no-final-newline": f"def total(lines):\n    return {BUG}".encode(),
    "form-feed": CART.replace("def total", "\x0cdef total").encode(),
    "space-before-colon": (CART + "try:\n    pass\nexcept OSError :\n    pass\n").encode(),
    "long-concatenation": (CART + "X = (" + "'a'\n" * 1500 + ")\n").encode(),
}


@pytest.mark.parametrize(
    "reply", [RIGHT, replace("cart.py", BUG, CURE)], ids=["definition", "text"]
)
@pytest.mark.parametrize("source", FILES.values(), ids=FILES)
def test_other_bytes_stay(source, reply):
    assert edited(source, reply, "cart.py") == source.replace(BUG.encode(), CURE.encode())


BOX = '''\
import os
from math import (
    ceil,
    sqrt,
)


class Box:
    """A box."""

    LIMIT = 3

    @property
    def size(self):
        """Its size.

        In cm.
        """
        return 1

    @size.setter
    def size(self, value):
        self._size = value

    def text(self):
        def inner():
            return 1

        return """a
b""" * inner()


def run():
    return os.sep, ceil, sqrt
'''
CASES = {
    "docstring-and-decorator-stay": ("m.py::Box.size", "def size(self):\n    return 2", '"""\n        return 1', '"""\n        return 2'),
    "setter": ("m.py::Box.size", "@size.setter\ndef size(self, value):\n    self._size = -value", "= value", "= -value"),
    "nested": ("m.py::Box.text.inner", "def inner():\n    return 2", "            return 1", "            return 2"),
    "class-attribute": ("m.py::Box.LIMIT", "LIMIT = 4", "LIMIT = 3", "LIMIT = 4"),
    "part-of-a-class": ("m.py", "class Box:\n    LIMIT = 4\n    # ... the rest ...\n    def text(self): ...", "LIMIT = 3", "LIMIT = 4"),
    "new-base": ("m.py::Box", "class Box(dict):\n    LIMIT = 3", "class Box:", "class Box(dict):"),
    "string-keeps-its-margin": ("m.py::Box.text", 'def text(self):\n  def inner():\n    return 1\n\n  return """a\nb""" + inner()', '" * inner', '" + inner'),
    "dedented-docstring": ("m.py::Box.size", '@property\ndef size(self):\n    """Its size.\n\n    In cm.\n    """\n    return 2', '"""\n        return 1', '"""\n        return 2'),
    "indented-method": ("m.py", "    def text(self):\n        return 'x'", BOX[BOX.index("def inner") : BOX.index("\n\n\ndef run")], "return 'x'"),
    "new-method": ("m.py::Box.area", "def area(self):\n    return 0", "* inner()\n", "* inner()\n\n    def area(self):\n        return 0\n"),
    "name-joins-its-import": ("m.py", "from math import floor", "    ceil,\n", "    ceil,\n    floor,\n"),
    "last-name-joins": ("m.py", "from math import tau", "    sqrt,\n", "    sqrt,\n    tau,\n"),
    "import-in-order": ("m.py", "import io", "import os\n", "import io\nimport os\n"),
    "import-in-its-group": ("m.py", "from . import x", "sqrt,\n)\n", "sqrt,\n)\n\nfrom . import x\n"),
    "name-moves-module": ("m.py", "from cmath import sqrt", "from math import (\n    ceil,\n    sqrt,\n", "from cmath import sqrt\nfrom math import (\n    ceil,\n"),
    "unused-import-and-example": ("m.py::run", "import sys\nfrom m import run\ndef run():\n    return 1\nresult = run()\nprint(result)", "os.sep, ceil, sqrt", "1"),
    "helper-above-its-user": ("m.py::run", "def _one():\n    return 1\n\ndef run():\n    return _one()", "def run():\n    return os.sep, ceil, sqrt", "def _one():\n    return 1\n\n\ndef run():\n    return _one()"),
}  # fmt: skip


@pytest.mark.parametrize(("target", "code", "old", "new"), CASES.values(), ids=CASES)
def test_definition_is_merged(target, code, old, new):
    assert BOX.count(old) == 1
    assert edited(BOX, define(target, code)) == BOX.replace(old, new)


def test_constant_goes_below_the_imports():
    source = "import os\n\n\ndef f():\n    return 1\n"
    result = edited(source, define("m.py::f", "STEP = 2\n\ndef f():\n    return STEP"))
    assert result == "import os\n\nSTEP = 2\n\n\ndef f():\n    return STEP\n"


def test_code_that_libcst_does_not_reproduce_is_still_laid_out():
    code = "def f(self):\n    try:\n        return 2\n    except OSError :\n        raise"
    result = edited("class A:\n    def f(self):\n        return 1\n", define("m.py::A.f", code))
    assert result.endswith("            return 2\n        except OSError :\n            raise\n")


def test_of_two_platform_variants_the_likelier_changes():
    source = (
        "if X:\n    def f():\n        return a + b + c\nelse:\n    def f():\n        return 0\n"
    )
    reply = define("m.py::f", "def f():\n    return a + b - c")
    assert edited(source, reply) == source.replace("+ c", "- c")


def test_file_that_does_not_parse():
    source = "X = 1\n\n\ndef f(a)\n    return a\n\n\ndef g():\n    pass\n"
    assert edited(source, define("m.py::f", "def f(a):\n    return a")) == source.replace(
        "(a)", "(a):"
    )


def test_search_forgives_indentation():
    source = "def f():\n\tif a:\n\t\treturn 1\n"
    reply = replace("m.py", "if a:\n    return 1", "if a:\n    return 2")
    assert edited(source, reply) == source.replace("1", "2")


def test_invented_tests_beside_a_fix_are_dropped():
    test = "def test_more():\n    assert True"
    reply = RIGHT + define("test_cart.py::test_more", test) + define("test_new.py", test)
    patch = patch_from({"cart.py": CART, "test_cart.py": TESTS}, reply)
    assert [change.path for change in patch.changes] == ["cart.py"]


TWO = "def f(a):\n    b = a\n    return b\n\n\nx = 1; y = 2\n"
REFUSED = {
    "elided": (
        define("m.py::f", "def f(a):\n    # existing code here\n    return 2"),
        "incomplete",
    ),
    "elided-at-the-end": (
        define("m.py::f", "def f(a):\n    b = 2\n    # ... rest unchanged"),
        "incomplete",
    ),
    "ellipsis": (define("m.py::f", "def f(a):\n    ...\n    return 2"), "incomplete"),
    "elided-text": (replace("m.py", "    b = a", "    # ..."), "incomplete"),
    "syntax": (define("m.py::f", "def f(a):\n    return (2"), "does not parse"),
    "compiles-not": (define("m.py::f", "def f(a, a):\n    return 2"), "would not compile"),
    "shared-line": (define("m.py::x", "x = 3"), "shares a line"),
    "twice": (replace("m.py", "b", "c"), "more than once"),
    "absent": (replace("m.py", "zzz", "c"), "is not in m.py"),
    "overwrite": (replace("m.py", "", "c = 1"), "exists"),
    "outside": (replace("../m.py", "", "c = 1"), "outside the project"),
    "absolute": (replace("/tmp/m.py", "", "c = 1"), "outside the project"),
    "comment-only": (replace("m.py", "b = a", "b = a  # fixed"), "as it is"),
    "placeholder": (replace("m.py", "b = a", "b = 'REDACTED_0123abcd'"), "stands for a secret"),
}


@pytest.mark.parametrize(("reply", "reason"), REFUSED.values(), ids=REFUSED)
def test_damaging_edit_is_refused(reply, reason):
    with pytest.raises(EditError, match=reason):
        edited(TWO, reply)


def test_character_that_the_encoding_lacks_is_refused():
    with pytest.raises(EditError, match="lacks"):
        edited(b"# coding: latin-1\nX = 'a'\n", define("m.py::X", "X = '€'"))


def test_secret_from_the_environment_never_enters_the_source():
    redactor = Redactor(in_variables([("SHOP_TOKEN", "made-up-value")]))
    reply = define("m.py::X", redactor("X = 'made-up-value'"))
    with pytest.raises(EditError, match="stands for a secret"):
        patch_from({"m.py": "X = None\n"}, reply, redactor=redactor)


def test_oddly_indented_block_is_not_tidied_in_passing():
    source = (
        "class A:\n    def f(self):\n        if self:\n                raise X\n        return 1\n"
    )
    reply = define("m.py::A.f", "def f(self):\n    if self:\n            raise X\n    return 2")
    assert edited(source, reply) == source.replace("1", "2")
