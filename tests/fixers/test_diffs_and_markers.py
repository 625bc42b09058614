"""The forms that models keep to, whatever they are told. None loses a part in silence."""

import difflib
import json
import random

import pytest

from pytest_closeloop.edits.splicing import EditError
from pytest_closeloop.fixers.model.replies import read_reply
from pytest_closeloop.fixers.protocol import Malformed
from pytest_closeloop.records import Deletion, Move, Replacement
from support.harness import replace
from support.memory import edited
from support.shop import BUG, CART, CURE, CURED, RIGHT

LINES = f"-    return {BUG}\n+    return {CURE}\n"
HUNK = f"@@ -90,7 +90,1 @@\n def total(lines):\n{LINES}"
DIFF = f"--- a/cart.py\n+++ b/cart.py\n{HUNK}"
ENVELOPE = (
    f"*** Begin Patch\n*** Update File: cart.py\n@@ def total(lines):\n{LINES}*** End Patch\n"
)
MARKED = replace("cart.py", BUG, CURE)
READ = {
    "fenced": f"Why.\n```diff\n{DIFF}```\nDone.",
    "unfenced": f"Why.\n\n{DIFF}\n- That is all.",
    "git": f"```\ndiff --git a/cart.py b/cart.py\nindex 1a..2b 100644\n{DIFF}```",
    "called-python": f"```python\n{DIFF}```",
    "under-a-heading": f"cart.py\n```diff\n{LINES}```",
    "no-path": f"```diff\n@@ ... @@\n{LINES}```",
    "unmarked-context": f"```diff\n--- cart.py\n+++ cart.py (fixed)\n@@\ndef total(lines):\n{LINES}```",
    "envelope": ENVELOPE,
    "envelope-in-a-command": f"```bash\napply_patch <<'EOF'\n{ENVELOPE}EOF\n```",
    "diff-then-definition": f"```diff\n{DIFF}```\n{RIGHT}",
    "definition-then-diff": f"{RIGHT}\n```diff\n{LINES}```",
    "dashes": MARKED.replace("<<<<<<<", "-------").replace(">>>>>>>", "+++++++"),
    "short": MARKED.replace("<<<<<<<", "<<<").replace("=======", "===").replace(">>>>>>>", ">>>"),
    "long": MARKED.replace("<<<<<<<", "<" * 12).replace("=======", "=" * 11),
    "other-words": MARKED.replace("SEARCH", "ORIGINAL").replace("REPLACE", "UPDATED"),
}  # fmt: skip
UNOPENED = MARKED.replace("<<<<<<< SEARCH\n", "")
REFUSED = {
    "lost-opening": (MARKED + UNOPENED, "no <<<<<<< SEARCH"),
    "lost-opening-in-a-fence": (f"{MARKED}\n```python\n{UNOPENED}\n```", "no <<<<<<< SEARCH"),
    "lost-closing": (MARKED.replace(">>>>>>> REPLACE", "") + MARKED, "lacks its"),
    "no-context": ("cart.py\n```diff\n@@ -3,0 +4 @@\n+x = 1\n```", "no place"),
    "move-of-a-function": (f"MOVE cart.py::total -> sums.py\n{RIGHT}", "whole files"),
    "two-deletions": (f"DELETE a.py and b.py\n{RIGHT}", "alone on a line"),
    "tool-call": (json.dumps({"name": "apply_patch", "arguments": {"input": ENVELOPE}}), "no edit"),
}
TWINS = "def a():\n    return 0\n\n\ndef b():\n    return 0\n"


@pytest.mark.parametrize("reply", READ.values(), ids=READ)
def test_form_gives_the_clean_patch(reply):
    assert edited(CART, reply, "cart.py") == CURED.decode()


@pytest.mark.parametrize(("reply", "why"), REFUSED.values(), ids=REFUSED)
def test_damaged_reply_is_refused_with_the_reason(reply, why):
    [action] = read_reply(reply)
    assert isinstance(action, Malformed)
    assert why in action.reason


@pytest.mark.parametrize("reply", [DIFF, ENVELOPE[:-14], "DELETE cart.py"])
def test_what_may_be_cut_short_is_not_applied(reply):
    assert isinstance(read_reply(reply, cut_off=True)[0], Malformed)


@pytest.mark.parametrize("header", ["@@ def b():", "@@ -6 +6 @@", "@@ -1 +1 @@ def b():"])
def test_header_decides_between_twins(header):
    reply = f"m.py\n```diff\n{header}\n-    return 0\n+    return 1\n```"
    assert edited(TWINS, reply, "m.py") == TWINS[:-2] + "1\n"


def test_twins_are_never_guessed_and_lines_match_whole():
    with pytest.raises(EditError, match="more than once"):
        edited(TWINS, "m.py\n```diff\n@@ -4 +4 @@\n-    return 0\n+    return 1\n```", "m.py")
    assert edited("max = 1\nx = 1\n", "```diff\n-x = 1\n+x = 2\n```", "m.py") == "max = 1\nx = 2\n"


@pytest.mark.parametrize(
    "reply",
    [
        "DELETE `a.py`\n- MOVE b.py → c.py\n" + replace("d.py", "", "x = 1"),
        "```\nDELETE a.py\nMOVE b.py -> c.py\n```\n" + replace("d.py", "", "x = 1"),
        "*** Begin Patch\n*** Delete File: a.py\n*** Update File: b.py\n*** Move to: c.py\n"
        "*** Add File: d.py\n+x = 1\n*** End Patch",
        "--- a/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-y\ndiff --git a/b.py b/c.py\nrename from b.py\n"
        "rename to c.py\n--- /dev/null\n+++ b/d.py\n@@ -0,0 +1 @@\n+x = 1",
    ],
)
def test_files_are_deleted_moved_and_created(reply):
    [proposal] = read_reply("DELETE FROM orders is not the cause.\n- DELETE /items/{id}\n" + reply)
    assert proposal.edits == (
        Deletion("a.py"),
        Move("b.py", "c.py"),
        Replacement("d.py", "", "x = 1"),
    )


def test_any_true_diff_is_applied_exactly():
    chance = random.Random(0)
    for _ in range(300):
        words = ["a", "", "  b", "- c", "+ d", "    e", '"""']
        old = [f"{chance.choice(words)}{n % 9 or ''}\n" for n in range(1, chance.randint(4, 40))]
        new = list(old)
        for n in range(chance.randint(1, 3)):
            at = chance.randrange(len(new) + 1)
            new[at : at + chance.randrange(2)] = [f"{chance.choice(words)}new{n}\n"]
        diff = "".join(difflib.unified_diff(old, new, "a/m.txt", "b/m.txt"))
        assert edited("".join(old), f"```diff\n{diff}```", "m.txt") == "".join(new)
