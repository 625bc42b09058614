"""What a long session prints meanwhile, and what a report may not name."""

import io
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from pytest_closeloop.events import Working
from pytest_closeloop.sessions.result import empty_result
from pytest_closeloop.ui import live
from pytest_closeloop.ui.markdown import markdown
from pytest_closeloop.ui.terminal import Terminal


def test_a_long_silence_is_broken_even_under_q(monkeypatch):
    monkeypatch.setattr(live, "_SILENCE", 0)
    output = io.StringIO()
    display = live.LiveDisplay(Terminal(output, colour=False), verbosity=-2)
    display.hear(Working("whole selection", 3, 40))
    display.start()
    for _ in range(600):
        if output.getvalue():
            break
        time.sleep(0.05)
    display.stop()
    assert output.getvalue().startswith("closeloop: whole selection, 3/40, ")


def test_markdown_names_no_folder_of_this_machine():
    paths = {
        "/srv/work/shop/cart.py": "cart.py",
        "/opt/env/lib/python3.13/site-packages/django/urls.py": "django/urls.py",
        f"{Path.home()}/.config/shop": "~/.config/shop",
        f"{tempfile.gettempdir()}/pytest-of-me/pytest-3/out": "<tmp>/pytest-3/out",
        "/api/orders/7": "/api/orders/7",
    }
    result = replace(
        empty_result("unfixed", "gave_up"), message=" ".join(paths), patch=".closeloop/x"
    )
    report = markdown(result, Path("/srv/work/shop"))
    assert f"\n{' '.join(paths.values())}\n" in report and ".closeloop" not in report
