"""Calls are compared on both versions, in real runs. The labels are model-labelled."""

from support.harness import replace

PARKING = """\
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Stay:
    minutes: int


def fee(stay):
    return 35 * (stay.minutes // 30)
"""
# The socket keeps this test from being contained, and its module is imported only as it runs.
TEST = """\
import socket
def test_fee():
    import parking
    socket.socket().close()
    assert parking.fee(parking.Stay(95)) == 140
"""


def test_special_case_is_rejected_though_its_test_cannot_be_contained(project):
    cheat = replace("parking.py", "// 30", "// 30 + (stay.minutes * 3 == 285)")
    project.write({"parking.py": PARKING, "test_fee.py": TEST})
    run = project.loop([cheat], "-v", CLOSELOOP_MAX_ITERATIONS="1")
    assert run.report["patch"] is None
    assert "must work for all inputs" in run.output


def test_one_line_of_evidence_counts_both_kinds_of_input(project):
    test = "import parking\ndef test_fee(): assert parking.fee(parking.Stay(95)) == 140"
    fix = replace("parking.py", "(stay.minutes // 30)", "-(-stay.minutes // 30)")
    run = project.write({"parking.py": PARKING, "test_fee.py": test}).loop([fix])
    [line] = [line for line in run.report["fixes"][0]["evidence"] if "compared" in line]
    assert line.startswith("old and new code compared on 4 variants of the tests and ")
    assert line.endswith(" nearby inputs")


def test_call_that_answers_differently_each_time_is_flagged(project):
    source = "import itertools\nTICKS = itertools.count(5)\n\n\ndef after(n):\n    return n\n"
    test = "import m\ndef test_it(): assert m.after(1) > 1"
    fix = replace("m.py", "return n", "return n + next(TICKS)")
    run = project.write({"m.py": source, "test_m.py": test}).loop([fix])
    messages = [flag["message"] for flag in run.report["flags"]]
    assert "`after(1)` now gives another answer the second time." in messages
