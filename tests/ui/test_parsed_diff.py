"""The diffs that `Patch` writes are read back as files, hunks and numbered lines."""

import io

from pytest_closeloop.core.assessment import Assessment
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Finding
from pytest_closeloop.ui.assessment import show_assessment
from pytest_closeloop.ui.parsed_diff import parse_diff
from pytest_closeloop.ui.terminal import Terminal


def diff_of(*changes):
    return Patch(changes).diff


def test_each_kind_of_change_has_its_title():
    diff = diff_of(
        FileChange("my cart.py", b"a\n", b"b\n"),
        FileChange("gone.py", b"a\n", b"", deleted=True),
        FileChange("blank.py", None, b""),
        FileChange("old.py", b"a\n", b"", deleted=True),
        FileChange("new.py", None, b"b\n", moved_from="old.py"),
    )
    assert [(file.title, len(file.hunks)) for file in parse_diff(diff)] == [
        ("my cart.py", 1),
        ("gone.py (deleted)", 1),
        ("blank.py (empty, new)", 0),
        ("old.py -> new.py (moved)", 0),
        ("new.py", 1),
    ]


def test_lines_are_numbered_as_in_the_new_file_even_if_they_look_like_a_header():
    (file,) = parse_diff(diff_of(FileChange("q.sql", b"a\n-- b\nc\n", b"a\n++ b\nc\n")))
    assert [(line.text, line.number) for line in file.lines] == [
        ("@@ -1,3 +1,3 @@", None),
        (" a", 1),
        ("--- b", None),
        ("+++ b", 2),
        (" c", 3),
    ]


def test_assessment_shows_only_the_hunks_with_a_finding():
    middle = b"same\n" * 10
    diff = diff_of(
        FileChange("m.py", b"a\n" + middle + b"b\n", b"first\n" + middle + b"last\n"),
        FileChange("other.py", b"a\n", b"b\n"),
    )
    found = Assessment(findings=(Finding("rule", "m.py", 12, "Doubt."),), diff=diff)
    file = io.StringIO()
    show_assessment(Terminal(file, colour=False), found)
    shown = file.getvalue()
    assert "+last\n  ^ flag (rule): Doubt.\n" in shown
    assert "first" not in shown
    assert "other.py" not in shown
