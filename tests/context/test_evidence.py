"""What really happened in a failing test: values, installed code, missing names."""

import platform
import re

import pytest

from support.harness import define
from support.shop import CART, GIVE_UP

pytestmark = pytest.mark.no_replay

PIPELINE = {
    "steps.py": """\
def parse(text):
    digits = text.rstrip("g")[::-1]
    return int(digits) * 37


def half(n):
    return n // 2


def rows():
    yield 4177
    raise KeyError("dry")


def tariff(text):
    total = sum(map(half, range(5000)))
    try:
        list(rows())
    except KeyError:
        return parse(text) % 7 + 0 * total
""",
    "test_steps.py": "import steps\ndef test_tariff(): assert steps.tariff('1293g') == 3\n",
}


def first_prompt(project, **env):
    return project.loop([GIVE_UP], **env).requests[0].text


def test_first_prompt_has_results_and_trace_has_locals(project):
    asked = "TRACE steps.py::parse\nTRACE half\nTRACE steps.py::rows\nTRACE steps.py::nothing"
    first, second = project.write(PIPELINE).loop([asked, GIVE_UP]).requests
    assert "parse(text='1293g') returned 145077" in first.text
    for expected in (
        "at its end digits='3921'",
        "... 4,994 more calls",
        "half(n=4999) returned 2499",
        "rows() yielded 4177, then raised KeyError('dry')",
        "steps.py defines: parse",
    ):
        assert expected in second.latest


def test_trace_runs_no_edit_that_the_guard_has_not_seen(shop, tmp_path):
    code = f"def total(lines):\n    open({str(tmp_path / 'ran')!r}, 'w')\n    return 0"
    run = shop.loop([define("cart.py::total", code) + "MORE\nTRACE cart.py::total", GIVE_UP])
    assert "returned 350" in run.requests[1].latest
    assert not (tmp_path / "ran").exists()


def test_recorded_values_are_redacted(project):
    token = "made-up-9f8e7d6c5b4a"
    source = "import os\n\n\ndef header():\n    return 4177 * 3, 'x' * 90 + os.environ['API_TOKEN'] * 9\n"
    project.write(
        {"auth.py": source, "test_a.py": "import auth\ndef test_it(): assert not auth.header()[0]"}
    )
    run = project.loop(["TRACE auth.py::header", GIVE_UP], API_TOKEN=token)
    assert "12531" in run.requests[1].latest
    assert "7d6c" not in run.requests[1].text


def test_silent_object_chained_cause_and_code_not_yet_reached(project):
    source = """\
class Response:
    def __init__(self, text):
        self.status, self._content = 422, text

    def __repr__(self):
        return "<Response>" * 1


class Small:
    def post(self):
        return Response(" ".join(["field", "fer"[::-1], "required"]))


class Large:
    def post(self):
        return 4177 - 1


def outer(row):
    try:
        return row.parts
    except AttributeError as error:
        raise ValueError("bad row") from error


def make(name):
    return globals()[name]()
"""
    tests = "import web\ndef test_a():\n    assert web.make('Small').post().status == 200\n"
    tests += "    assert web.make('Large').post()\ndef test_b(): web.outer(1)"
    prompt = first_prompt(project.write({"web.py": source, "test_web.py": tests}))
    assert (
        "the assertion's Response = Response(status=422, _content='field ref required')" in prompt
    )
    assert "4177 - 1" in prompt
    assert "The cause was raised\n  at web.py:21 in outer" in prompt
    assert "__repr__" not in prompt


@pytest.mark.cold
def test_upgraded_library_has_its_version_signature_and_source(project, tmp_path):
    site = type(project)(tmp_path / "site-packages")
    site.write(
        {
            "Courier_SDK-7.31.dist-info/METADATA": "Name: Courier-SDK\nVersion: 7.31\n",
            "Courier_SDK-7.31.dist-info/RECORD": "courier/__init__.py,,\n",
            "courier/__init__.py": "from ._api import *\n",
            "courier/_api.py": "def quote(*, grams):\n    return grams // 50\n",
        }
    )
    source = "import courier\n\n\ndef postage(n):\n    return courier.quote(weight=n)\n"
    project.write(
        {"post.py": source, "test_post.py": "import post\ndef test_it(): post.postage(5)"}
    )
    project.write({".gitignore": "mine.py\n", "mine.py": "NOTE = 'canary'\n"})
    asked = "READ courier::quote\nREAD mine\nREAD mine::NOTE"
    first, second = project.loop([asked, GIVE_UP], PYTHONPATH=str(site.root)).requests
    assert f"Python {platform.python_version()}, Courier-SDK 7.31" in first.text
    assert "courier._api::quote(*, grams)" in first.text
    assert ("grams // 50" in second.latest, "canary" in second.text) == (True, False)


def test_import_error_lists_all_that_the_tests_lack(shop):
    tests = "from cart import (\n    tax,\n    rebate,\n)\ndef test_tax(): assert tax(100) == 19\n"
    prompt = first_prompt(shop.write({"test_new.py": tests, "test_x.py": "from cart import fee"}))
    for expected in ("cart.py defines: total, label", "cart.rebate, cart.fee", "tax(100) == 19"):
        assert expected in prompt


def test_local_variable_is_not_offered_for_a_missing_import(project):
    source = "def rebates():\n    rebate = 1\n    return rebate\n"
    project.write({"cart.py": source, "test_cart.py": "from cart import rebate"})
    assert re.search(r"names like `rebate`: rebates\.|mean: 'rebates'\?", first_prompt(project))


@pytest.mark.compatibility
def test_one_changed_line_stays_one_with_autocrlf(shop):
    filler = "".join(f"\n\ndef spare{n}():\n    return {n}\n" for n in range(60))
    shop.write({"cart.py": CART.replace("sum(", "max(") + filler}).commit()
    shop.run("git", "config", "core.autocrlf", "true")
    prompt = first_prompt(shop.write({"cart.py": (CART + filler).replace("\n", "\r\n")}))
    assert ("-    return max(" in prompt, "return 41" in prompt) == (True, False)


def test_explain_needs_no_model_and_saves_nothing(project):
    run = project.write(PIPELINE).pytest("--closeloop-explain", "--tb=no", COLUMNS="80")
    assert (run.status, (project.root / ".closeloop").exists()) == (1, False)
    for expected in ("1 likely cause", "steps.py::parse", "steps.py:1,", "returned 145077"):
        assert expected in run.output
    assert max(map(len, run.output.partition("likely cause")[2].split("\n"))) <= 80
