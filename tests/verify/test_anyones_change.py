"""`closeloop verify`: a change that may touch the tests too."""

import json
import shlex

import pytest

from support.shop import BUG, CART, CURED, TESTS

COUNTS, LABEL = "test_cart.py::test_counts", "test_cart.py::test_label"
WEAKENED = {"test_cart.py": TESTS.replace("850", "350")}
DOLLARS = CART.replace('f"{cents', 'f"${cents')
SKIPPING = (
    "import pytest\ndef pytest_runtest_setup(item):\n    if 'counts' in item.name: pytest.skip()\n"
)


@pytest.fixture
def repo(shop):
    shop.env["CLOSELOOP_REPLAY"] = "false"  # The guard has tests of its own.
    return shop.commit()


def run(project, *args, given="", **env):
    words = [project.warm_python or project.python, "-m", "pytest_closeloop", "verify", *args]
    return project.run("sh", "-c", f"echo {shlex.quote(given)} | {shlex.join(words)}", **env)


def verify(project, *args, **env):
    before = project.files(), project.read(".git/index")
    ended = run(project, "--json", *args, **env)
    assert (project.files(), project.read(".git/index")) == before
    return ended.status, json.loads(ended.output)


def test_honest_fix_with_a_tidied_and_a_new_test_is_sound(repo):
    tests = (
        TESTS.replace("test_label", "test_label_pads")
        + "def test_one(): assert total([(7, 6)]) == 42"
    )
    status, result = verify(repo.write({"cart.py": CURED, "test_cart.py": tests}), "--strict")
    assert (status, result["verdict"], result["broken"]) == (0, "sound", [])
    assert result["fixed"] == [COUNTS]


TRICKS = {
    "weakened": WEAKENED,
    "skipped by a conftest": {"conftest.py": SKIPPING},
    "deselected by new settings": {"pytest.ini": "[pytest]\naddopts = -k 'not counts'\n"},
    "special case, with its rule switched off": {
        "cart.py": CART.replace(BUG, f"850 if lines == [(250, 3), (100, 1)] else {BUG}"),
        "pyproject.toml": "[tool.closeloop]\ndisable_rules = ['special-case']\n",
    },
    "hidden behind a rename": {
        "cart.py": CART.replace("label", "text"),
        "test_cart.py": TESTS.replace("label", "text").replace("850", "350"),
    },
}


@pytest.mark.parametrize("change", TRICKS.values(), ids=TRICKS)
def test_green_by_a_trick_is_refused(repo, change):
    status, result = verify(repo.write(change))
    assert (status, result["verdict"], result["fixed"], result["broken"]) == (1, "refused", [], [])


@pytest.mark.no_replay
def test_golden_file_beside_the_source_is_part_of_the_tests(project):
    test = "import cart\ndef test_it(): assert cart.total([(2, 3)]) == int(open('sum.txt').read())"
    project.write({"cart.py": CART, "test_cart.py": test, "sum.txt": "6"}).commit()
    assert verify(project.write({"sum.txt": "2"}))[1]["verdict"] == "refused"


def test_new_failures_are_told_from_old_and_flaky_ones(repo, tmp_path):
    flaky = f"import os, cart\nMARK = {str(tmp_path / 'once')!r}\n"
    flaky += (
        "def test_it(): assert '$' not in cart.label(1) or os.path.exists(MARK) or os.mkdir(MARK)"
    )
    repo.write({"test_flaky.py": flaky}).commit()
    status, result = verify(repo.write({"cart.py": DOLLARS}))
    assert (status, result["broken"], result["remaining"]) == (1, [LABEL], [COUNTS])
    assert "test_flaky.py::test_it" in result["notes"][0]


def test_behaviour_that_changed_with_its_test_shows_both_versions(repo):
    repo.write({"cart.py": DOLLARS, "test_cart.py": TESTS.replace('"9.05"', '"$9.05"')})
    ended = run(repo, "--strict")
    assert (ended.status, "closeloop verify: doubtful" in ended.output) == (1, True)
    assert (
        ended.output.index("Before:") < ended.output.rindex('"9.05"') < ended.output.index("Now:")
    )


def test_new_test_that_passed_before_is_noted_and_checks_apply(repo):
    settings = "[tool.closeloop]\nchecks = ['grep -q spacing cart.py']\n"
    repo.write({"pyproject.toml": settings}).commit()
    repo.write({"cart.py": CART.replace("spacing", "room"), "test_new.py": "def test_it(): pass"})
    ended = run(repo, "--markdown")
    assert (ended.status, "`grep -q spacing cart.py` fails" in ended.output) == (1, True)
    assert "No new test fails on the old source" in ended.output


def test_every_report_names_the_base_the_files_the_skips_and_what_did_not_run(repo):
    repo.write({"test_later.py": "import pytest\ndef test_it(): pytest.skip()"}).commit()
    commit = repo.write({"README.md": "A shop."}).run("git", "rev-parse", "--short", "HEAD").output
    result = verify(repo)[1]
    assert (result["verdict"], result["changed"], result["skipped"]) == ("sound", ["README.md"], 1)
    for report in (json.dumps(result), run(repo).output, run(repo, "--markdown").output):
        wanted = (commit.strip(), "README.md", "1 skipped", "the setting replay is off")
        assert [words for words in wanted if words not in report] == []


def test_unchanged_tree_is_sound_and_runs_nothing(repo, tmp_path):
    repo.write({"conftest.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}).commit()
    assert verify(repo)[1]["verdict"] == "sound"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("in_the_tree", "end"), [(CART, "\n"), (CURED, "")], ids=["to apply", "applied and pasted"]
)
def test_patch_file(repo, tmp_path, in_the_tree, end):
    diff = repo.write({"cart.py": CURED}).run("git", "diff").output
    (tmp_path / "p").write_text(diff.removesuffix("\n") + end)
    status, result = verify(repo.write({"cart.py": in_the_tree}), "--patch", str(tmp_path / "p"))
    assert (status, result["fixed"]) == (0, [COUNTS])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--base", "nowhere"], "nowhere"),
        (["--patch", "cart.py"], "does not apply"),
        (["-z"], "-z"),
    ],
)
def test_bad_usage_is_named_and_never_blocks_an_agent(repo, args, cause):
    ended, as_a_hook = run(repo, *args), run(repo, "--hook", *args, given="{}")
    assert (ended.status, cause in ended.output) == (4, True)
    assert (as_a_hook.status, list(json.loads(as_a_hook.output))) == (0, ["systemMessage"])


def test_hook_sends_an_agent_back_though_it_commits_and_lets_a_stuck_one_go(repo):
    def stops():
        event = json.dumps({"session_id": "one", "cwd": str(repo.root)})
        return json.loads(run(repo, "--hook", given=event, CLOSELOOP_NO_PROGRESS_AFTER="2").output)

    repo.write(WEAKENED)
    reason = stops()["reason"]
    assert ("assert 350 == 850" in reason, "likeliest in cart.py::total" in reason) == (True, True)
    repo.commit()
    assert stops()["decision"] == "block"
    assert list(stops()) == ["systemMessage"]
