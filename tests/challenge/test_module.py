"""A reply becomes a test module, which can be cut down and still be tidy."""

import pytest

from pytest_closeloop.core.challenge_module import ChallengeModule, choose_path
from pytest_closeloop.fixers.model.replies import read_tests
from support.memory import roles_of, tree_of

MODULE = """\
import json
from decimal import Decimal, InvalidOperation

import pytest

from test_cart import reset

RATE = 3


def parse(text):
    return Decimal(json.loads(text))


@pytest.fixture
def basket():
    return [RATE]


# A price may be text.
@pytest.mark.usefixtures("basket")
def test_text():
    assert parse("1") == 1


class ErrorCase:
    def setup_method(self):
        self.error = InvalidOperation

    def test_first(self):
        assert self.error

    def test_second(self):
        assert self.error is not None


def test_last():
    assert True
"""
ONE_TEST = "import os\n\n\ndef test_it():\n    assert os\n"


def only(*names):
    return ChallengeModule("test_cart.py", "test_cart_extra.py", MODULE).with_only(names).text


def test_code_that_only_dropped_tests_used_goes_with_them():
    assert (
        only("test_last") == "from test_cart import reset\n\n\ndef test_last():\n    assert True\n"
    )


def test_fixtures_helpers_and_their_imports_stay_with_a_test():
    kept = MODULE.partition("\n\nclass")[0].replace(", InvalidOperation", "")
    assert only("test_text") == kept


def test_one_method_of_a_class_can_stay():
    text = only("ErrorCase.test_second")
    assert "self.error = InvalidOperation\n\n    def test_second" in text
    assert "test_first" not in text and "price" not in text


def test_keeping_every_test_changes_nothing():
    assert only("test_text", "ErrorCase.test_first", "ErrorCase.test_second", "test_last") == MODULE


@pytest.mark.parametrize(
    "reply",
    [
        f"Here they are:\r\n```python\r\n{ONE_TEST}```\r\n",
        f"<think>```\ndef test_no(): 0\n```</think>\n```py\n{ONE_TEST}```",
        f"The bug:\n```python\nreturn 1\n```\n```python\n{ONE_TEST}```\n```sh\npytest\n```",
        "```python\nimport os\n```\nThen:\n```python\ndef test_it():\n    assert os\n```",
        ONE_TEST,
    ],
)
def test_module_is_found_in_an_untidy_reply(reply):
    assert read_tests(reply, cut_off=False) == (ONE_TEST, ())


@pytest.mark.parametrize("before", ["", "The cause:\n```python\nreturn 1\n```\n"])
def test_reply_that_was_cut_off_loses_its_last_test(before):
    reply = f"{before}```python\n{ONE_TEST}\n\n@mark\ndef test_cut():\n    assert total(1) == 1"
    assert read_tests(reply, cut_off=True)[0] == ONE_TEST


def test_look_ups_are_read_but_nothing_is_traced():
    assert read_tests("READ a.py::f\nTRACE a.py::f\nFIND x", cut_off=False) == (
        "",
        ("READ a.py::f", "FIND x"),
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["tests/test_a.py"], "tests/test_a_extra.py"),
        (["a_test.py"], "extra_a_test.py"),
        (["app/tests.py"], "app/test_tests_extra.py"),
        (["x/test_a.py", "y/test_a_extra.py"], "x/test_a_extra2.py"),
    ],
)
def test_new_file_is_collected_and_has_no_namesake(files, expected):
    tree = tree_of(dict.fromkeys(files, ""))
    assert choose_path(files[0], tree, roles_of(tree).is_test_module) == expected
