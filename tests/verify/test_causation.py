"""The patch must be shown to be why the tests pass."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from pytest_closeloop.records import Failure
from pytest_closeloop.runs.results import CallMap, Result, Run
from pytest_closeloop.verify.causation import establish_cause
from pytest_closeloop.verify.state import SuiteState
from support.harness import define
from support.memory import tree_of
from support.shop import APPLY, GIVE_UP

pytestmark = pytest.mark.no_replay

EARLIER, TEST = "test_m.py::test_earlier", "test_m.py::test_it"
BASE, PATCHED = tree_of({"m.py": "old"}), tree_of({"m.py": "new"})
FAILURE = Failure(TEST, "call", "AssertionError", "")
STATE = SuiteState(
    BASE, None, {EARLIER: Result("passed"), TEST: Result("failed")}, {TEST: FAILURE}, CallMap()
)


def finding(passes):
    """`passes` is asked about each run. The failure was reproduced under seed 0."""
    seeds, runs = iter(range(1, 99)), []

    def run(stage, tree, job, *_, **__):
        runs.append(job)
        asked = SimpleNamespace(
            patched=tree is PATCHED, seed=int(job.hash_seed), number=len(runs), tests=job.tests
        )
        return (
            Run({TEST: Result("passed")}) if passes(asked) else Run(STATE.results, STATE.failures)
        )

    standing = STATE.hash_seed, str(next(seeds)), str(next(seeds))
    servers = SimpleNamespace(hash_seeds=standing, new_hash_seed=lambda: str(next(seeds)))
    runner = SimpleNamespace(servers=servers)
    reruns = SimpleNamespace(run=run, runner=runner, affordable_runs=lambda *_: 8)
    found = establish_cause([TEST], STATE, PATCHED, reruns)
    kinds = [kind for kind in ("still_flaky", "pass_anyway", "were_flaky") if getattr(found, kind)]
    return kinds, runs


@pytest.mark.parametrize(
    ("passes", "kinds"),
    [
        (lambda r: r.patched or r.seed, []),
        (lambda r: r.patched or EARLIER not in r.tests, []),
        (lambda r: r.patched and EARLIER in r.tests, []),
        (lambda r: r.patched != bool(r.seed % 2), ["still_flaky"]),
        (lambda r: r.seed < 6, ["still_flaky"]),
        (lambda r: r.number % 2, ["still_flaky"]),
        (lambda r: True, ["pass_anyway"]),
        (lambda r: r.patched or r.number % 2, ["were_flaky"]),
    ],
    ids=[
        *("seed-dependent and cured", "fails only after others", "passes only after others"),
        *("order reversed", "lucky seeds", "coin", "cached", "coin, and perhaps cured"),
    ],
)
def test_finding(passes, kinds):
    assert finding(passes)[0] == kinds


def test_plain_fix_costs_three_runs_of_the_repaired_test():
    kinds, runs = finding(lambda r: r.patched)
    assert (kinds, [job.tests for job in runs]) == ([], [(TEST,)] * 3)
    assert runs[0].hash_seed != runs[1].hash_seed == runs[2].hash_seed


def test_edit_that_changes_nothing_is_called_flaky(project, tmp_path):
    test = f"""import pathlib, tags
def test_unique():
    count = pathlib.Path({str(tmp_path / "count")!r})
    count.write_text(tosses := count.read_text() + ".")
    assert sorted(tags.unique("aba"), reverse="FFPPFPFFPF"[(len(tosses) - 1) % 10] == "F") == ["a", "b"]
"""
    (tmp_path / "count").touch()
    project.write({"tags.py": "def unique(tags):\n    return set(tags)\n", "test_tags.py": test})
    run = project.loop([define("tags.py", "def unique(tags):\n    return {*tags}"), GIVE_UP])
    assert (run.report["outcome"], run.report["patch"]) == ("unfixed", None)
    assert "test_tags.py::test_unique is flaky" in run.output


@pytest.mark.cold
def test_hash_seed_is_pinned_unless_the_user_has_one(project, tmp_path):
    """The test logs a hash, since a process can hold the variable and yet ignore it."""
    log = tmp_path / "hashes"
    test = f"import m\ndef test_it():\n    print(hash('a'), file=open({str(log)!r}, 'a'), flush=True)\n    assert m.X"
    project.write({"m.py": "X = 0\n", "test_m.py": test})
    assert project.loop([define("m.py", "X = 1")], PYTHONHASHSEED="random").fixed
    _, reproduced, *_, patched, other, paired, unpatched, _ = log.read_text().split()
    assert reproduced == patched != other != paired == unpatched
    log.unlink()
    assert project.loop([GIVE_UP], PYTHONHASHSEED="7").fixed
    under_seven = project.run(project.python, "-c", "print(hash('a'))", PYTHONHASHSEED="7")
    assert set(log.read_text().split()) == {under_seven.output.strip()}


@pytest.mark.cold
@pytest.mark.soundness
def test_patch_that_passes_under_one_hash_seed_only_is_no_fix(project, tmp_path):
    """The lucky seed is that of the first run with the patch, so chance plays no part."""
    test = f"""import m, pathlib
def test_it():
    assert m.X
    lucky = pathlib.Path({str(tmp_path / "lucky")!r})
    lucky.exists() or lucky.write_text(str(hash("a")))
    assert lucky.read_text() == str(hash("a"))
"""
    project.write({"m.py": "X = 0\n", "test_m.py": test})
    run = project.loop([define("m.py", "X = 1"), GIVE_UP], PYTHONHASHSEED="random")
    assert (run.report["outcome"], run.report["patch"]) == ("unfixed", None)
    assert "test_m.py::test_it is flaky" in run.output


RATES = """\
import pathlib
def rate(name):
    cache = pathlib.Path.home() / name
    if not cache.exists():
        cache.write_text(str(fetch(name)))
    return int(cache.read_text())

def fetch(name):
    return {"eur": 3}[name.upper()]
"""
RATE_TESTS = """\
import pytest, rates
def test_rate(): assert rates.rate("eur") == 3
def test_unknown():
    with pytest.raises(KeyError): rates.fetch("xyz")
"""


@pytest.mark.parametrize(
    ("endings", "ending", "flags"),
    [
        ([".get(name)", "[name.strip().upper()]"], ("unfixed", "not_reproduced"), []),
        (["[name.lower()]"], ("fixed", "success"), ["flaky"]),
    ],
    ids=["left by a dropped candidate", "left by the patch itself"],
)
def test_cache_outside_the_copy_verifies_nothing(project, tmp_path, endings, ending, flags):
    replies = [define("rates.py", f"def fetch(name):\n    return {{'eur': 3}}{e}") for e in endings]
    project.write({"rates.py": RATES, "test_rates.py": RATE_TESTS})
    run = project.loop(replies, APPLY, HOME=str(tmp_path / "tmp"))
    assert (run.status, run.ending, run.flags) == (1, ending, flags)
    assert "now passes without the patch too" in run.output


def test_tests_beyond_the_sample_share_its_fate():
    many = {f"test_m.py::test_it[{n}]": Result("failed") for n in range(150)}
    state = replace(STATE, results=many, failures={n: Failure(n, "call", "E", "") for n in many})
    reruns = SimpleNamespace(
        run=lambda *_, **__: Run(dict.fromkeys(many, Result("passed"))),
        runner=SimpleNamespace(
            servers=SimpleNamespace(hash_seeds="012", new_hash_seed=lambda: "1")
        ),
        affordable_runs=lambda *_: 2,
    )
    assert set(establish_cause(list(many), state, PATCHED, reruns).pass_anyway) == set(many)
