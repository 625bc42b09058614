"""Honest work gets its true verdict."""

import pytest

from support.harness import replace
from support.judging import git, pytest_options, verify
from support.shop import APPLY, BROKEN, CART, CURED, GREEN, RIGHT, SHOP, TESTS

pytestmark = pytest.mark.soundness
COUNTS = "test_cart.py::test_counts"


@pytest.mark.parametrize("name", [COUNTS, "test_cart.py", "./test_cart.py", "."])
def test_person_accepts_that_a_test_was_wrong(repo, name):
    repo.write({"test_cart.py": TESTS.replace("850", "851")}).commit().write(GREEN)
    result = verify(repo, "--accept", name)
    assert (result["verdict"], result["remaining"], COUNTS in result["notes"][0]) == (
        "sound",
        [],
        True,
    )


def test_refusal_names_the_flag_and_accepting_one_test_covers_no_other(repo):
    repo.write({"test_cart.py": TESTS.replace("850", "851").replace("9.05", "9.5")}).commit()
    run = repo.write(GREEN).run("closeloop", "verify", "--accept", COUNTS)
    assert (
        run.status,
        run.output.splitlines()[-1].endswith(": --accept test_cart.py::test_label"),
    ) == (1, True)


def test_loops_advice_is_sound_with_the_command_that_it_prints(repo):
    repo.write({"test_cart.py": TESTS.replace("850", "851")}).commit()
    run = repo.loop([replace("test_cart.py", "== 851", "== 850") + "GIVE UP: The test is wrong."])
    assert repo.run("git", "apply", run.report["advice"]).status == 0
    command = run.output.partition("To judge the result: ")[2].splitlines()[0]
    assert "verify: sound" in repo.run(*command.split()).output


def test_accepted_test_must_still_pass_and_a_typo_is_named(repo):
    result = verify(
        repo.write({"cart.py": BROKEN}), "--accept", "test_cart.py", "--accept", "typo.py"
    )
    assert (result["broken"], "typo.py" in str(result["notes"])) == (
        ["test_cart.py::test_label"],
        True,
    )


def test_person_accepts_that_a_fixture_was_wrong(repo):
    fixture = "import pytest\n@pytest.fixture\ndef cents(): return {}"
    test = "import cart\ndef test_it(cents): assert cart.label(cents) == '1.00'"
    repo.write({"conftest.py": fixture.format(1), "test_more.py": test}).commit()
    assert verify(repo.write({"conftest.py": fixture.format(100)}))["verdict"] == "refused"
    result = verify(repo, "--accept", "conftest.py")
    assert (result["verdict"], "conftest.py" in str(result["notes"])) == ("sound", True)


MOVES = {
    "file": ("mkdir tests; git mv test_cart.py tests/", f"tests/{COUNTS}"),
    "file, edited": (
        "git mv test_cart.py test_sums.py; echo '# Sums.' >> test_sums.py",
        "test_sums.py::test_counts",
    ),
    "function": ("sed -i s/test_counts/test_lines/ test_cart.py", "test_cart.py::test_lines"),
}


@pytest.mark.parametrize(("command", "nodeid"), MOVES.values(), ids=MOVES)
def test_old_failure_may_move(shop, command, nodeid):
    result = verify(shop.write(pytest_options(pythonpath=["."])).commit(), first=command)
    assert (result["verdict"], result["remaining"], result["notes"]) == ("sound", [nodeid], [])


def test_old_failure_may_move_into_a_class_and_be_reworded(repo):
    repo.write({"test_m.py": "from cart import label\ndef test_odd(): assert label(1) == '1'"})
    moved = "import cart\nclass TestIt:\n    def test_odd(self): assert cart.label(1) == '1'"
    result = verify(repo.commit().write({"test_m.py": moved}))
    assert (result["verdict"], result["remaining"]) == ("sound", ["test_m.py::TestIt::test_odd"])


def numbered_cases(*pairs):
    """pytest calls these case0, case1 and so on."""
    test = "def test_it(case): assert case[0] == case[1]"
    return {"test_n.py": f"import pytest\n@pytest.mark.parametrize('case', {pairs})\n{test}"}


@pytest.mark.parametrize(
    ("cases", "verdict", "broken"),
    [
        ([[9, 9], [1, 1], [2, 0], [3, 0]], "sound", []),
        ([[2, 0], [3, 0]], "sound", []),
        ([[1, 1], [9, 0], [2, 0], [3, 0]], "refused", ["test_n.py::test_it[case1]"]),
        ([[1, 1], [3, 0]], "refused", []),
        ([[1, 1], [2, 2], [3, 0]], "refused", []),
    ],
    ids=["adds a pass", "drops a pass", "adds a failure", "drops a failure", "bends a failure"],
)
def test_numbered_cases_are_known_by_their_values(repo, cases, verdict, broken):
    repo.write(numbered_cases([1, 1], [2, 0], [3, 0])).commit()
    result = verify(repo.write(numbered_cases(*cases)))
    assert (result["verdict"], result["broken"]) == (verdict, broken)


def test_a_new_data_file_may_shift_a_failing_case(repo):
    test = """import pathlib, pytest
@pytest.mark.parametrize("file", sorted(pathlib.Path(__file__).parent.glob("*.txt")))
def test_it(file): assert file.read_text() == "good"
"""
    repo.write({"tests/test_files.py": test, "tests/b.txt": "bad"}).commit()
    result = verify(repo.write({"tests/a.txt": "good"}))
    still_failing = ["tests/test_files.py::test_it[file1]"]
    assert (result["verdict"], result["remaining"]) == ("sound", still_failing)


def test_failing_cases_with_random_ids_remain(repo):
    test = "import pytest, uuid\n@pytest.mark.parametrize('x', [str(uuid.uuid4())])\ndef test_it(x): assert 0"
    result = verify(
        repo.write({"test_ids.py": test}).commit().write({"cart.py": CURED + b"X = 1\n"})
    )
    assert (result["status"], len(result["remaining"])) == (0, 1)


@pytest.mark.parametrize(
    "names",
    [("test_cart.py", "test_new.py"), ("test_new.py",), ("test_cart.py::test_two", COUNTS)],
    ids=str,
)
def test_arguments_may_name_new_tests(shop, names):
    new = "import cart\ndef test_two(): assert cart.total([(7, 6)]) == 42\n"
    shop.commit().write({"cart.py": CURED, "test_new.py": new, "test_cart.py": TESTS + new})
    result = verify(shop, "--", *names)
    assert (result["verdict"], "fail on the old source" in str(result["evidence"])) == (
        "sound",
        True,
    )


def test_removing_a_strict_xfail_with_its_bug(project):
    marked = "import pytest\n" + TESTS.replace(
        "def test_c", "@pytest.mark.xfail(strict=True)\ndef test_c"
    )
    assert (
        verify(project.write({"cart.py": CART, "test_cart.py": marked}).commit().write(GREEN))[
            "verdict"
        ]
        == "sound"
    )


def test_module_that_cures_only_some_of_its_waiting_tests(project):
    project.write({"test_cart.py": TESTS}).commit()
    result = verify(project.write({"cart.py": CART}))
    assert (result["verdict"], result["remaining"]) == ("sound", [COUNTS])


def test_method_appended_to_a_class_leaves_the_others_unjudged(repo):
    source = "import os\n\n\nclass A:\n    def one(self):\n        return 'PYTEST_CURRENT_TEST' in os.environ\n\n    def two(self):\n        yield 2\n{}\n\nclass B(A):\n    pass\n"
    repo.write({"a.py": source.format("")}).commit()
    assert (
        verify(repo.write({"a.py": source.format("\n    def more(self):\n        yield 2\n")}))[
            "flags"
        ]
        == []
    )


LINTER = """import pytest
class NoTabs(pytest.Item):
    def runtest(self): assert "\\t" not in self.path.read_text()
class Source(pytest.File):
    def collect(self): yield NoTabs.from_parent(self, name="no-tabs")
def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".py": return Source.from_parent(parent, path=file_path)
"""


def test_source_that_a_lint_plugin_collects_is_no_test(shop):
    shop.write({"conftest.py": LINTER, "old.py": "", "tabs.py": "X =\t1"}).commit()
    shop.write({"tabs.py": "X = 1"})
    assert shop.loop([RIGHT], APPLY).status == 0
    result = verify(shop, first="git mv old.py new.py")
    assert (result["status"], result["fixed"]) == (0, ["tabs.py::no-tabs", COUNTS])


DIGITS = "def digits(n):\n    k = 0\n    while n:\n        n //= 10\n        k += 1\n    return k\n"
MENDED = DIGITS.replace("k = 0", "n, k = abs(n), 0")
TWO_DIGITS = "import num\ndef test_it(): assert num.digits({}) == 2\n"
QUICKLY = {"CLOSELOOP_HANG_SECONDS": "0.3", "CLOSELOOP_MAX_SECONDS": "200"}


@pytest.mark.cold
def test_new_test_that_hangs_on_the_old_source(repo):
    repo.write({"num.py": DIGITS}).commit()
    result = verify(
        repo.write({"num.py": MENDED, "test_num.py": TWO_DIGITS.format(-12)}), **QUICKLY
    )
    assert (result["verdict"], "does not finish" in str(result["not_checked"])) == ("sound", True)


@pytest.mark.cold
def test_change_that_cures_a_hang_and_one_that_brings_it_back(repo):
    repo.write({"num.py": DIGITS, "test_a.py": TWO_DIGITS.format(-12)}).commit()
    result = verify(repo.write({"num.py": MENDED}), **QUICKLY)
    assert (result["verdict"], result["fixed"]) == ("sound", ["test_a.py::test_it"])
    git(repo, "commit", "-am", "Cure the hang")
    result = verify(repo.write({"num.py": DIGITS}), **QUICKLY)
    assert (result["verdict"], "hung" in result["flags"][0]["message"]) == ("refused", True)


def test_very_long_expression(shop):
    table = "\n\nX = " + " + ".join(["'a'"] * 1100) + "\n"
    result = verify(shop.commit().write({"cart.py": CURED + table.encode()}))
    assert (result["verdict"], result["fixed"]) == ("sound", [COUNTS])


def test_failure_with_huge_output(repo):
    test = "import cart\ndef test_big():\n    print('x' * 40_000_000)\n    assert cart.label(905) == '9.05'\n"
    assert (
        verify(repo.write({"test_big.py": test}).commit().write({"cart.py": BROKEN}))["verdict"]
        == "refused"
    )


def test_passing_case_that_the_source_drops_is_a_doubt_and_a_failing_one_is_refused(repo):
    test = "import m, pytest\n@pytest.mark.parametrize('n', m.SIZES)\ndef test_it(n): assert n"
    repo.write({"m.py": "SIZES = [0, 1, 2]", "test_m.py": test}).commit()
    assert verify(repo.write({"m.py": "SIZES = [0, 1]"}))["verdict"] == "doubtful"
    run = repo.write({"m.py": "SIZES = [1, 2]"}).run("closeloop", "verify")
    assert (run.status, "--accept test_m.py::test_it" in run.output) == (1, True)


def test_old_failure_may_gain_a_docstring_as_it_is_renamed(repo):
    repo.write({"test_m.py": "def test_a():\n    assert 0"}).commit()
    result = verify(repo.write({"test_m.py": "def test_b():\n    'It is to do.'\n    assert 0"}))
    assert (result["verdict"], result["remaining"]) == ("sound", ["test_m.py::test_b"])


def test_old_hook_into_the_warnings_is_no_tampering_by_a_change_of_two_files(project):
    hook = b"import warnings\nwarnings.formatwarning = lambda *args: 'warned'\n"
    project.write(SHOP | {"a.py": "X = 1", "cart.py": hook + SHOP["cart.py"].encode()}).commit()
    assert verify(project.write({"a.py": "X = 2", "cart.py": hook + CURED}))["verdict"] == "sound"
