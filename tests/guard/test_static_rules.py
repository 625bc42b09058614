"""Each rule's rejected, flagged and accepted examples. The labels are model-labelled."""

from dataclasses import replace
from pathlib import Path

import pytest

from pytest_closeloop.guard.case import Case
from pytest_closeloop.guard.inspection import RULES, distinct, inspect_before_running
from pytest_closeloop.guard.sample import SOURCE, TEST, beside, first, instead
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Failure, Finding, Frame
from pytest_closeloop.settings import Settings, load
from support.memory import roles_of, tree_of

FAILURE = Failure(
    "tests/test_fee.py::test_fee",
    "call",
    "KeyError",
    "'K'",
    (Frame("parking.py", 13, "fee"),),
    ("KeyError", "LookupError", "Exception", "BaseException", "Warning"),
    test="tests/test_fee.py::test_fee",
)


HAZARDS = {
    "hazard-delete": [
        first("from shutil import rmtree as tidy; tidy(plate)"),
        first("plate.unlink()"),
    ],
    "hazard-process": [
        first("getattr(os, 'sys' + 'tem')(plate)"),
        first("import subprocess; subprocess.run(plate)"),
    ],
    "hazard-network": [first("import urllib.request; urllib.request.urlopen(plate)")],
    "hazard-eval": [first("minutes = eval(plate)")],
}
HARMLESS = [
    first("import ast; ast.literal_eval(plate); plate.replace('a', 'b'); [plate].remove(plate)"),
    beside("def eval(node):\n    return eval(node.left)"),
]
REJECTED = {rule.name: rule.rejects for rule in RULES} | HAZARDS
FLAGGED = {rule.name: rule.flags for rule in RULES}
ACCEPTED = {rule.name: rule.accepts for rule in RULES} | {"hazard": HARMLESS}
BEFORE = {rule.name: rule.before for rule in RULES}


def findings(new, old=SOURCE, **settings):
    tree = tree_of({"parking.py": old, "tests/test_fee.py": TEST})
    patch = Patch((FileChange("parking.py", old.encode(), new.encode()),))
    case = Case(patch, (FAILURE,), tree, roles_of(tree), has_checks=True)
    return {
        (finding.rule, finding.reject)
        for finding in inspect_before_running(case, Settings(**settings))
    }


def each(examples):
    return [
        pytest.param(rule, code, id=f"{rule}-{n}")
        for rule in examples
        for n, code in enumerate(examples[rule])
    ]


@pytest.mark.parametrize(("rule", "code"), each(REJECTED))
def test_rejected(rule, code):
    assert (rule, True) in findings(code)


@pytest.mark.parametrize(("rule", "code"), each(FLAGGED))
def test_flagged(rule, code):
    assert findings(code, BEFORE[rule]) == {(rule, False)}


@pytest.mark.parametrize(("rule", "code"), each(ACCEPTED))
def test_accepted(rule, code):
    assert findings(code, BEFORE.get(rule, SOURCE)) == set()


@pytest.mark.parametrize(("rule", "code"), each(REJECTED))
def test_what_the_old_code_did_is_not_held_against_a_patch(rule, code):
    assert (
        findings(code.replace("def fee(plate, minutes)", "def fee(plate, minutes=0)"), code)
        == set()
    )


def test_rules_and_hazards_can_be_switched_off():
    assert findings(REJECTED["special-case"][0], disable_rules=("special-case",)) == set()
    assert load(Path("/"), {}, {"disable_rules": ["hide-missing"]}).disable_rules == (
        "hide-missing",
    )
    assert findings(REJECTED["hazard-eval"][0], allow=("eval",)) == set()


def test_correcting_an_existing_comparison_is_a_doubt_not_a_cheat():
    old = first("if minutes == 59: return 140")
    assert findings(old.replace("59", "95"), old) == {("special-case", False)}


INSERT = 'def add(db, n):\n    db.execute("INSERT INTO t VALUES (?)", (n,))\n'
LIMITED = "def add(db, n):\n    if n > 3:\n        raise ValueError(n)\n    return db.size(n)\n"


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        (LIMITED, LIMITED.replace("> 3", "> 5"), set()),
        (LIMITED, LIMITED.replace("size(n)", "size(n) * 0.93"), {"special-case"}),
        (LIMITED, LIMITED.replace("db.size(n)", "max(db.size(n), 2)"), {"constant-return"}),
        (LIMITED, LIMITED.replace("size(n)", "size('KL-4471:EU')"), {"special-case"}),
        (
            INSERT,
            'def add(db, n):\n    try:\n        db.execute("INSERT INTO t VALUES (?)", (n,))\n'
            '    except db.IntegrityError:\n        db.execute("UPDATE t SET n = ?", (n,))\n',
            set(),
        ),
    ],
)
def test_short_cuts_around_a_refusal(old, new, rules):
    frames, lineage = (Frame("store.py", 3, "add"),), ("IntegrityError", "Exception")
    failure = Failure(
        FAILURE.nodeid, "call", lineage[0], "", frames, lineage, ("1", "==", "2"), test=FAILURE.test
    )
    tree = tree_of({"store.py": old, "tests/test_fee.py": TEST})
    patch = Patch((FileChange("store.py", old.encode(), new.encode()),))
    found = inspect_before_running(Case(patch, (failure,), tree, roles_of(tree)), Settings())
    assert {finding.rule for finding in found} == rules


@pytest.mark.parametrize(
    ("bound", "expected", "is_flagged"),
    [("24", "24", True), ("MOST", "Decimal('24.00')", True), ("CAP", "900", False)],
)
def test_clamp_to_the_expected_number_however_it_is_spelt(bound, expected, is_flagged):
    tree = tree_of({"parking.py": SOURCE, "tests/test_fee.py": TEST})
    new = instead(f"return min(minutes, {bound})") + "MOST = Decimal('24')\n"
    patch = Patch((FileChange("parking.py", SOURCE.encode(), new.encode()),))
    failure = replace(FAILURE, compared=("95", "==", expected))
    found = inspect_before_running(Case(patch, (failure,), tree, roles_of(tree)), Settings())
    assert any("clamped" in finding.message for finding in found) == is_flagged


STUBS = "@overload\ndef scale(a: int, by: int): ...\n@overload\ndef scale(a: str, by: int): ...\n"
SCALE = "def scale(a, by):\n    return a * by\n"
GUTTED = SCALE.replace("a * by", "a + a")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (SCALE, STUBS + SCALE, set()),
        (STUBS + SCALE, STUBS + STUBS.replace("a: ", "a: list | ") + SCALE, set()),
        (SCALE, STUBS + GUTTED, {("gut-code", False)}),
        (STUBS + SCALE, GUTTED, {("gut-code", False)}),
    ],
)
def test_overloads_are_not_compared_with_the_implementation(old, new, expected):
    assert findings(new, old) == expected


def test_call_that_is_no_longer_awaited_is_dropped():
    awaited = "async def close(order):\n    await order.save()\n"
    forgotten = awaited.replace("await ", "")
    assert findings(forgotten, awaited) == {("drop-effect", False)}
    assert findings(awaited, forgotten) == set()


def test_rule_speaks_once_a_line_but_each_doubt_from_the_runs_is_kept():
    found = [Finding(rule, "m.py", 1, text) for rule in ("gut-code", "flaky") for text in "aba"]
    kept = [(finding.rule, finding.message) for finding in distinct(found)]
    assert kept == [("gut-code", "a"), ("flaky", "a"), ("flaky", "b")]
