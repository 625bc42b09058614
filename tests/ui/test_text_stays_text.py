import io

import pytest
from markdown_it import MarkdownIt

from pytest_closeloop.sessions.result import Fix, Flag, SessionResult
from pytest_closeloop.ui.markdown import markdown
from pytest_closeloop.ui.summary import show_summary
from pytest_closeloop.ui.terminal import Terminal
from support.shop import RIGHT

pytestmark = pytest.mark.no_replay

NASTY = "[/red] :x: \x1b[2J\x9b\u202e ` ``` \n```\n</details><img src=x> [a](http://localhost) café\ud800"
FLAG = Flag(NASTY, NASTY, 1, NASTY)
FIX = Fix((NASTY,), NASTY, NASTY, (NASTY,), (FLAG,), NASTY)
RESULT = SessionResult(
    *(1, "partial", "gave_up", 1, (NASTY,), (NASTY,), "fix.patch", False, (FLAG,)),
    message=NASTY, fixes=(FIX,), notes=(NASTY,), handover=(NASTY,), models=(NASTY,),
)  # fmt: skip


def test_markdown_lets_nothing_break_out():
    html = MarkdownIt().render(markdown(RESULT))
    assert "&lt;img" in html
    assert not any(part in html for part in ("<img", "<a ", "</details", "\x1b", "\u202e"))


def test_terminal_gets_no_escape_and_no_markup_even_in_ascii():
    file = io.TextIOWrapper(io.BytesIO(), "ascii")
    show_summary(Terminal(file, colour=False, width=80), RESULT, 1)
    file.seek(0)
    shown = file.read()
    assert "[/red] :x: \\x1b[2J" in shown
    assert "\x1b" not in shown


def test_flag_stands_under_its_line():
    diff = "--- a/m.py\n+++ b/m.py\n@@ -4,3 +4,3 @@\n a\n-b\n+c\n d\n"
    fix = Fix(("t",), "m", "", (), (Flag("rule", "m.py", 5, "Doubt."),), diff)
    file = io.StringIO()
    show_summary(
        Terminal(file, colour=False),
        SessionResult(1, "fixed", "success", 0, (), (), "", False, (), fixes=(fix,)),
    )
    assert "+c\n  ^ flag (rule): Doubt.\n d\n" in file.getvalue()


def test_markdown_report_from_pytest(shop):
    shop.loop([RIGHT], "--closeloop-markdown=out/report.md")
    report = shop.read("out/report.md").decode()
    assert "```diff\n--- a/cart.py" in report
    assert shop.run("closeloop", "show", "--markdown").output == report
