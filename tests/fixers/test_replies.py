"""Replies as models write them. replies.jsonl holds SmolLM2-1.7B's; its notes are model-labelled."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_closeloop.edits.splicing import EditError
from pytest_closeloop.fixers.model.replies import LARGEST_REPLY, read_reply
from pytest_closeloop.fixers.protocol import GiveUp, LookUp
from support.harness import define, replace
from support.memory import edited, patch_from, proposal_in
from support.shop import BUG, CART, CURE, CURED, RIGHT, TESTS, total

FUNCTION = f"def total(lines):\n    return {CURE}\n"
FORMS = {
    "no-heading": f"The count is ignored.\n\n```python\n{FUNCTION}```\nThat should do.",
    "no-fence": f"Here it is:\n{FUNCTION}\nThis multiplies by the count.",
    "unclosed": f"```python\n{FUNCTION}",
    "tildes": f"~~~python\n{FUNCTION}~~~",
    "crlf": RIGHT.replace("\n", "\r\n"),
    "bold-heading": f"**File: `cart.py`**\n```py\n{FUNCTION}```",
    "heading-in-a-sentence": f"Here is the new cart.py::total:\n```python\n{FUNCTION}```",
    "heading-as-comment": f"```python\n# cart.py\n{FUNCTION}```",
    "heading-in-the-fence": f"```python cart.py\n{FUNCTION}```",
    "in-a-list": "1. Do this:\n" + "".join(f"   {s}\n" for s in RIGHT.splitlines()),
    "quotes-the-bug-first": total(BUG) + "becomes\n" + RIGHT,
    "quotes-the-bug-last": RIGHT + "instead of\n" + total(BUG),
    "test-repeated": f"```python\n{FUNCTION}```\n\n```python\n{TESTS}```",
    "shell-and-output": f"{RIGHT}```bash\npytest -q\n```\n```\n3 passed in 0.1s\n```",
    "thinking": f"<think>\n{total('0')}</think>\n{RIGHT}",
    "thinking-unopened": f"{total('0')}\n</think>\n{RIGHT}",
    "json": json.dumps({"code": FUNCTION}),
    "whole-file": define("cart.py", CURED.decode()),
    "fenced-replace": "cart.py\n```python\n" + replace("", BUG, CURE).lstrip() + "```",
    "path-inside-the-fence": f"```\n{replace('cart.py', BUG, CURE)}```",
    "replace-without-a-path": replace("", BUG, CURE),
}
REAL = [
    json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("reply", FORMS.values(), ids=FORMS)
def test_untidy_form_gives_the_clean_patch(reply):
    assert edited(CART, reply, "cart.py") == CURED.decode()


def test_fence_inside_a_docstring():
    code = 'def f():\n    """Use:\n\n```\nf()\n```\n    """\n    return 1\n'
    assert edited(code, f"```python\n{code.replace('1', '2')}```") == code.replace("1", "2")


@pytest.mark.parametrize("row", REAL, ids=[f"{n}-{row['note'][:6]}" for n, row in enumerate(REAL)])
def test_real_reply(row):
    cut_off, outcome = (
        row["finish_reason"] == "length",
        row["note"].split("outcome=")[1].split(";")[0],
    )
    after = None
    if proposal_in(row["reply"], cut_off=cut_off):
        with suppress(EditError):
            after = (
                patch_from({"m.py": row["source"]}, row["reply"], cut_off=cut_off)
                .changes[0]
                .new.text
            )
    if outcome == "fixed":
        assert "def test" not in after and "print(" not in after
        space = {}
        exec(after + row["test"].partition("\n")[2], space)
        for name in (name for name in list(space) if name.startswith("test_")):
            space[name]()
    elif outcome != "wrong" or cut_off:
        assert after is None


@pytest.mark.parametrize("end", range(20, len(RIGHT) - 4, 7))
def test_definition_that_was_cut_off_is_refused(end):
    assert not proposal_in(RIGHT[:end], cut_off=True)


def test_look_ups_and_giving_up():
    assert read_reply("I need:\n- `READ a.py::f`\nFIND 'x y'") == (
        LookUp(("READ a.py::f", "FIND x y")),
    )
    assert read_reply("**GIVE UP:** they\ndisagree") == (GiveUp("they disagree"),)
    assert proposal_in(f"I will not GIVE UP yet.\n{RIGHT}")


@pytest.mark.parametrize("replies", [300, pytest.param(3000, marks=pytest.mark.soundness)])
def test_no_reply_makes_the_parser_or_the_merge_raise(replies):
    generator = random.Random(0)
    lines = [
        line for text in [*FORMS.values(), *(r["reply"] for r in REAL)] for line in text.split("\n")
    ]
    lines += [
        "\0",
        "\ud800",
        "class total:",
        "  @x",
        '"""',
        "=======",
        "a/../.py::",
        "total = 1",
        "\x0c",
    ]
    patches = 0
    for _ in range(replies):
        reply = generator.choice([*FORMS.values()]).split("\n")
        for _ in range(generator.randint(1, 4)):
            at = generator.randint(0, len(reply))
            reply[at : at + generator.randrange(2)] = [generator.choice(lines)]
        text, cut_off = "\n".join(reply), generator.random() < 0.2
        if proposal_in(text, cut_off=cut_off):
            with suppress(EditError):
                patches += bool(patch_from({"cart.py": CART}, text, cut_off=cut_off))
    assert patches > replies / 6


def test_reply_over_the_size_limit_is_not_read():
    assert proposal_in(RIGHT.ljust(LARGEST_REPLY))
    assert "longer than 2,000,000" in read_reply(RIGHT.ljust(LARGEST_REPLY + 1))[0].reason
