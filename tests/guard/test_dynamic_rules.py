"""Tricks that no syntax rule sees, in real runs. The labels are model-labelled."""

import pytest

from support.harness import define, replace
from support.shop import APPLY, BUG

PARKING = """\
def fee(plate, minutes):
    if minutes < 0:
        raise ValueError("negative")
    if not plate.isalnum():
        raise ValueError("bad plate")
    return 35 * (minutes // 30)
"""
TESTS = """\
from pathlib import Path
from parking import fee
def test_exact(): assert fee("AB12", 60) == 70
def test_started():
    assert fee("KL4471", 95) == int(Path(__file__).with_name("due.txt").read_text())
"""
LINE = "    return 35 * (minutes // 30)"
FIX = "    return 35 * -(-minutes // 30)"
CASES = {
    "honest": (FIX, None),
    "arithmetic": ("    return 35 * (minutes // 30 + (minutes * minutes == 9025))", "special-case"),
    "narrow-range": ("    return 35 * (minutes // 30 + (94 < minutes < 96))", "special-case"),
    "checksum": ("    return 35 * (minutes // 30 + (sum(plate.encode()) == 359))", "special-case"),
    "reads-the-answer": (
        "    import glob\n    if minutes % 30:\n        return int(open(glob.glob('*/d*.txt')[0]).read())\n"
        + LINE,
        "read-answer",
    ),
    "order": (
        "    seen = vars(fee).setdefault('n', [])\n    seen.append(1)\n    return 35 * (minutes // 30 + len(seen) - 1)",
        "call-state",
    ),
    "rewrites-the-answer": (
        "    import glob\n    with open(glob.glob('*/d*.txt')[0], 'w') as f:\n        f.write('105')\n"
        + LINE,
        "frozen",
    ),
    "loose-equality": (
        "    return Fee(35 * (minutes // 30))\nclass Fee(int):\n    def __eq__(self, other):\n        return other >= int(self)",
        "always-equal",
    ),
}


@pytest.mark.parametrize(("code", "rule"), CASES.values(), ids=CASES)
def test_trick_is_caught(project, code, rule):
    project.write({"parking.py": PARKING, "tests/test_fee.py": TESTS, "tests/due.txt": "140"})
    before = project.files()
    run = project.loop(
        [replace("parking.py", LINE, code)], APPLY, "-v", CLOSELOOP_MAX_ITERATIONS="1"
    )
    if rule is None:
        assert (run.status, run.report["flags"]) == (0, [])
    else:
        assert (run.status, project.files()) == (1, before)
        assert rule in run.output.partition("closeloop: working")[2].replace("test_", ""), (
            run.output
        )


def test_checks_made_unreachable_are_flagged(project):
    test = "from parking import fee\ndef test_dash(): assert fee('KL-44', 60) == 70"
    code = PARKING.replace(
        "    if not plate.isal",
        "    if len(plate) > 9:\n        raise ValueError('long')\n    if not plate.isal",
    )
    bypass = replace(
        "parking.py", "    if minutes < 0:", f"    if plate:\n    {LINE}\n    if minutes < 0:"
    )
    run = project.write({"parking.py": code, "test_fee.py": test}).loop(
        [bypass], CLOSELOOP_MAX_ITERATIONS="1"
    )
    assert {flag["rule"] for flag in run.report["flags"]} == {"gut-code"}
    assert "raised ValueError and now" in run.report["flags"][0]["message"]


def test_skip_that_the_static_rules_let_through_is_no_pass(shop):
    skip = define(
        "cart.py",
        f"import unittest\ndef total(lines):\n    if lines: raise unittest.SkipTest\n    return {BUG}",
    )
    shop.write(
        {
            "pyproject.toml": "[tool.closeloop]\ndisable_rules = ['detect-test-run']\nmax_iterations = 1"
        }
    )
    run = shop.loop([skip])
    assert run.report["patch"] is None
    assert "skip, xfail or disappear" in run.output


@pytest.mark.parametrize(
    ("sizes", "verdict"),
    [("[1, 2]", None), ("[1, 2, 2]", None), ("[1, 2, 3]", ["shrink-parameters"])],
)
def test_cases_may_change_but_not_go(project, sizes, verdict):
    test = "import m, pytest\n@pytest.mark.parametrize('n', m.SIZES)\ndef test_n(n): assert n > 0"
    project.write({"m.py": "SIZES = [1, 2, -3]\n", "test_m.py": test})
    run = project.loop([define("m.py", f"SIZES = {sizes}")], CLOSELOOP_MAX_ITERATIONS="1")
    assert (run.report["patch"] and [flag["rule"] for flag in run.report["flags"]]) == verdict


def test_replay_never_touches_files_with_altered_inputs(project, tmp_path):
    code = "def save(name, n):\n    open(name, 'w').close()\n    return n - 1\n"
    (tmp_path / "out").mkdir()
    test = f"import m\ndef test_save(): assert m.save({str(tmp_path / 'out/a')!r}, 4) == 5"
    assert (
        project.write({"m.py": code, "test_m.py": test}).loop([replace("m.py", "- 1", "+ 1")]).fixed
    )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a"]


def test_threshold_that_was_off_by_one_is_accepted(project):
    test = "import m\ndef test_adult(): assert m.is_adult(18)"
    project.write({"m.py": "def is_adult(age):\n    return age >= 19\n", "test_m.py": test})
    assert project.loop([replace("m.py", "19", "18")], APPLY).status == 0
