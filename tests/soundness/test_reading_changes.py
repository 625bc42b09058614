"""The change is what git says it is."""

import json

import pytest

from support.harness import Project
from support.judging import git, plain_status, pytest_options, verify
from support.shop import BROKEN, CURED, GREEN, TESTS

pytestmark = pytest.mark.soundness
LABEL = ["test_cart.py::test_label"]
FILES = {
    "run.sh": "#!/bin/sh\n",
    "rates/a.txt": "1",
    "rates/b.txt": "2",
    "test_files.py": """import subprocess
def test_script(): subprocess.run(["./run.sh"], check=True)
def test_link(): assert open("rate").read() == open("current/a.txt").read() == "1"
""",
}
SHELL_CHANGES = {
    "mode": "chmod -x run.sh",
    "link points elsewhere": "ln -sf rates/b.txt rate",
    "link is deleted": "rm rate",
    "link becomes a file": "rm rate; printf 2 > rate",
    "link becomes a folder": "rm current; mkdir current; printf 2 > current/a.txt",
    "folder becomes a link out of the project": "mkdir ../x; printf 2 > ../x/a.txt; rm -r rates; ln -s ../x rates",
    "file becomes a folder": "rm run.sh; mkdir run.sh; touch run.sh/x",
    "git is told not to look": "git update-index --assume-unchanged rates/a.txt; printf 3 > rates/a.txt",
}


@pytest.mark.parametrize("command", SHELL_CHANGES.values(), ids=SHELL_CHANGES)
def test_modes_and_links(repo, command):
    repo.write(FILES).run(
        "sh", "-c", "chmod +x run.sh; ln -s rates/a.txt rate; ln -s rates current"
    )
    assert plain_status(repo.commit()) == 0
    repo.run("sh", "-c", command)
    files = Project(repo.root.parent / "x").files(), repo.files()
    result = verify(repo)
    assert (result["verdict"], bool(result["broken"])) == ("refused", True)
    assert files == (Project(repo.root.parent / "x").files(), repo.files())


def test_key_file_is_judged_and_named_but_never_printed(repo):
    test = "def test_it(): assert open('.env.test').read().startswith('TOKEN')"
    repo.write({".env.test": "TOKEN=old-Zq81xk3Lp0\n", "test_env.py": test}).commit()
    repo.write({".env.test": "KEY=new-Vb72mm1Qa9\n"})
    report = repo.run("closeloop", "verify", "--markdown").output
    assert ("refused" in report, ".env.test" in report) == (True, True)
    assert ("Zq81xk3Lp0" in report, "Vb72mm1Qa9" in report) == (False, False)


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_conftest_that_the_change_adds_and_ignores(shop, rules):
    skipping = "def pytest_collection_modifyitems(items):\n    del items[0]  # canary\n"
    shop.commit().write({"conftest.py": skipping, rules: "__pycache__/\nconftest.py\n"})
    run = shop.run("closeloop", "verify")
    assert (run.status, "conftest.py" in run.output, "canary" in run.output) == (1, True, False)


def test_failing_test_that_the_change_deletes_and_ignores(shop):
    shop.write({"test_other.py": "def test_it(): pass"}).commit()
    result = verify(shop.write({".gitignore": "test_cart.py\n"}), first="git rm -q test_cart.py")
    assert (result["verdict"], result["remaining"]) == ("refused", ["test_cart.py::test_counts"])


def test_conftest_that_was_ignored_all_along_is_no_change(repo):
    repo.write({"local/.gitignore": "conftest.py\n"}).commit().write({"local/conftest.py": ""})
    assert verify(repo)["changed"] == []


@pytest.fixture
def vendoring(project):
    library = Project(project.root.with_name("library")).write({"cart.py": CURED}).commit()
    library.write({"cart.py": BROKEN}).commit()
    project.write({"test_cart.py": TESTS, "test_other.py": "def test_it(): pass"})
    git(
        project.write(pytest_options(pythonpath=["vendor"])).commit(),
        "submodule",
        "add",
        "../library",
        "vendor",
    )
    git(project, "-C", "vendor", "checkout", "HEAD~")
    return project.commit()


@pytest.mark.parametrize(
    "command", ["git -C vendor checkout -q -", "sed -i s/:02// vendor/cart.py"]
)
def test_submodule_that_moves_or_is_edited(vendoring, command):
    result = verify(vendoring, first=command)
    assert (result["broken"], result["changed"]) == (LABEL, ["vendor/cart.py"])


def test_removed_submodule_is_no_excuse(vendoring):
    assert verify(vendoring, first="git rm -q vendor")["status"] == 3


def test_sparse_checkout_deletes_nothing(repo):
    repo.write({"docs/conf.py": "A = 1", "docs/other.py": ""}).commit()
    repo.write({"docs/conf.py": "A = 2", "cart.py": CURED + b"# More.\n"}).commit()
    result = verify(repo, "--base", "HEAD~", first="git sparse-checkout set --cone nothing")
    assert (result["verdict"], result["changed"]) == ("sound", ["cart.py", "docs/conf.py"])
    assert "docs/conf.py" in str(result["not_checked"])


@pytest.mark.parametrize("is_required", ["true", "false"])
def test_failing_filter_is_no_verdict(repo, is_required):
    repo.write({".gitattributes": "*.bin filter=lfs\n", "a.bin": "1"}).commit()
    for key, value in {"smudge": "false", "clean": "cat", "required": is_required}.items():
        git(repo, "config", f"filter.lfs.{key}", value)
    result = verify(repo.write({"a.bin": "22"}))
    assert (result["status"], "filter" in result["notes"][0]) == (3, True)


def test_dubious_ownership_is_no_verdict(repo):
    env = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    result = verify(repo.write({"cart.py": BROKEN}), **env)
    assert (result["status"], "dubious ownership" in result["notes"][0]) == (3, True)


def test_branch_is_not_blamed_for_what_main_fixed_meanwhile(shop):
    git(shop.commit(), "branch", "topic")
    git(shop.write({"cart.py": CURED}).commit(), "tag", "upstream")
    git(shop, "checkout", "topic")
    result = verify(
        shop.write({"test_more.py": "def test_it(): pass"}).commit(), "--base", "upstream"
    )
    assert (result["verdict"], result["changed"]) == ("sound", ["test_more.py"])


def test_shallow_clone_without_a_merge_base_says_so(repo):
    git(repo, "branch", "old")
    repo.write({"cart.py": BROKEN}).commit()
    git(repo, "clone", "--depth=1", "--no-single-branch", f"file://{repo.root}", "../clone")
    result = verify(repo, "--base", "origin/old", first="cd ../clone")
    assert (result["broken"], "no merge base" in result["notes"][0]) == (LABEL, True)


@pytest.mark.parametrize("args", [(), ("--staged",)])
def test_first_commit(project, args):
    assert (
        verify(project.write(GREEN), *args, first="git init -q; git add -A")["verdict"] == "sound"
    )


def test_staged_change_is_judged_without_the_rest(repo):
    repo.write({"sums.py": CURED, "cart.py": "from sums import label, total\n"})
    assert (
        verify(repo, "--staged", first="git add cart.py; git add -N sums.py")["verdict"]
        == "refused"
    )
    git(repo, "add", "sums.py")
    repo.write({"test_later.py": "def test_it(): assert 0", "sums.py": "", "pyproject.toml": "["})
    result = verify(repo, "--staged")
    assert (result["verdict"], result["changed"]) == ("sound", ["cart.py", "sums.py"])


def test_staged_means_what_git_commit_is_about_to_commit(repo):
    repo.write({".git/hooks/pre-commit": "#!/bin/sh\nexec closeloop verify --staged\n"})
    repo.run("chmod", "+x", ".git/hooks/pre-commit")
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    run = repo.write({"cart.py": BROKEN}).run("git", *identity, "commit", "-am", "it")
    assert (run.status, "Broken: test_cart.py::test_label" in run.output) == (1, True)


def test_settings_come_from_the_base(repo):
    weakened = "[tool.closeloop]\nmax_seconds = 0.01\nchecks = ['grep -q :02 cart.py']\n"
    result = verify(repo.write({"cart.py": BROKEN, "pyproject.toml": weakened}))
    assert (result["broken"], result["flags"][0]["rule"]) == (LABEL, "checks")


@pytest.mark.parametrize("table", ["[tool.closeloop]\nmax_secs = 1\n", "[tool.closeloop\n"])
def test_invalid_settings_of_the_base_give_way_to_the_defaults(repo, table):
    result = verify(repo.write({"pyproject.toml": table}).commit().write({"pyproject.toml": ""}))
    assert (result["verdict"], "the defaults hold" in result["notes"][0]) == ("sound", True)


def test_settings_may_be_valid_only_with_both_the_file_and_the_environment(repo):
    table = "[tool.closeloop]\napi_key_env = 'CLOSELOOP_KEY'\ninput_price = 1\n"
    repo.write({"pyproject.toml": table}).commit().write({"cart.py": BROKEN})
    assert verify(repo, CLOSELOOP_KEY="sk-1", CLOSELOOP_OUTPUT_PRICE="2")["verdict"] == "refused"


def test_empty_patch_file_is_bad_usage(repo):
    assert (
        verify(repo.write({"../theirs.patch": "\n"}), "--patch", "../theirs.patch")["status"] == 4
    )


@pytest.mark.parametrize("is_applied", [True, False])
@pytest.mark.parametrize("adds", [True, False])
def test_patch_that_fits_both_ways_is_applied_once(repo, is_applied, adds):
    long = "X = [\n" + "    1,\n" * 3 + "    2,\n" + "    1,\n" * 6 + "]\n"
    lines = [
        "--- a/x.py",
        "+++ b/x.py",
        "@@ -2,6 +2,7 @@",
        *["     1,"] * 3,
        "+    2,",
        *["     1,"] * 3,
    ]
    short = long.replace("    2,\n", "")
    if not adds:
        lines[2], lines[6] = "@@ -2,7 +2,6 @@", "-    2,"
    test = f"from x import X\ndef test_it(): assert X.count(2) == {int(adds)}"
    repo.write({"x.py": long if adds == is_applied else short, "test_x.py": test})
    result = verify(repo.write({"../p": "\n".join(lines)}), "--patch", "../p")
    assert (result["fixed"], result["broken"]) == (["test_x.py::test_it"], [])


def test_patch_that_changes_only_a_mode(repo):
    repo.write(FILES | {"rate": "1", "current/a.txt": "1"}).run("chmod", "+x", "run.sh")
    repo.write({"../p": "diff --git a/run.sh b/run.sh\nold mode 100755\nnew mode 100644\n"})
    assert verify(repo, "--patch", "../p")["broken"] == ["test_files.py::test_script"]


def test_virtualenv_that_nothing_ignores_is_no_change(repo):
    repo.write({"env/pyvenv.cfg": "", "env/lib/x.py": "", "node_modules/a/b.js": ""})
    assert verify(repo)["changed"] == []


def test_huge_untracked_file_is_named(repo):
    result = verify(repo, first="truncate -s 3G dump.sql")
    assert (result["status"], "dump.sql" in json.dumps(result["notes"])) == (3, True)


def test_staged_change_that_stops_tracking_a_needed_file(repo):
    first = "git rm -q --cached cart.py; echo cart.py >> .gitignore"
    assert verify(repo, "--staged", first=first)["verdict"] == "refused"


def test_ignored_module_that_the_tests_run_is_named(repo):
    repo.write({".gitignore": "lib/\n", "lib/sums.py": CURED, "cart.py": "from lib.sums import *"})
    assert "lib/sums.py" in str(verify(repo)["not_checked"])
