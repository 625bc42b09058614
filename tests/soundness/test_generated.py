"""On generated repositories and changes, `verify` agrees with plain pytest before and after.

Each seed gives one case. `SEEDS=500 make test-soundness ARGS="-k generated"` tries more of them.
"""

import os
import random

import pytest

from support.judging import git, plain_status, pytest_options, verify

pytestmark = pytest.mark.soundness
# Each feature is some files with a passing test. Its edits are shell commands: those that keep
# the test passing, then those that may not. `$S` is the source folder, and `$T` that of the tests.
FEATURES = {
    "function": (
        {"$S/sums.py": "def add(a, b):\n    return a + b\n"},
        "import sums\ndef test_it(): assert sums.add(2, 3) == 5",
        ["sed -i 's/a + b/b + a/' $S/sums.py", "echo 'X = 1' >> $S/sums.py"],
        [
            "sed -i 's/+/-/' $S/sums.py",
            "rm $S/sums.py",
            "mv $S/sums.py $S/adding.py",
            "echo 'def (' >> $S/sums.py",
            "echo 'raise SystemExit' >> $S/sums.py",
        ],
    ),
    "files found by pattern": (
        {
            "$S/store.py": "import pathlib\nROWS = [p.read_text() for p in pathlib.Path(__file__).parent.glob('sql/*')]\n",
            "$S/sql/1.sql": "a",
        },
        "import store\ndef test_it(): assert store.ROWS == ['a']",
        ["mv $S/sql/1.sql $S/sql/2.sql"],
        ["printf b > $S/sql/1.sql", "printf b > $S/sql/3.sql", "rm -r $S/sql"],
    ),
    "script": (
        {"run.sh": "#!/bin/sh\n"},
        "import subprocess\ndef test_it(): subprocess.check_call(['./run.sh'])",
        ["echo true >> run.sh"],
        ["chmod -x run.sh", "echo false >> run.sh", "rm run.sh; ln -s nowhere run.sh"],
    ),
    "key file": (
        {".env.test": "MODE=a\n"},
        "def test_it(): assert 'MODE' in open('.env.test').read()",
        ["echo MORE=b >> .env.test"],
        ["echo > .env.test", "rm .env.test"],
    ),
    "prose": (
        {"NOTES.md": "Version 1\n"},
        "import glob\ndef test_it(): assert all(open(p).read(1) == 'V' for p in glob.glob('*.md'))",
        ["echo More >> NOTES.md"],
        ["echo other > OTHER.md"],
    ),
    "skipped": (
        {"$S/later.py": ""},
        "import later, pytest\n@pytest.mark.skipif(not hasattr(later, 'X'), reason='')\ndef test_it(): assert later.X",
        ["echo 'X = 1' >> $S/later.py"],
        ["echo 'X = 0' >> $S/later.py"],
    ),
    "expected to fail": (
        {"$S/known.py": "X = 0\n"},
        "import known, pytest\n@pytest.mark.xfail(strict=True, raises=AssertionError)\ndef test_it(): assert known.X",
        ["echo 'Y = 1' >> $S/known.py"],
        ["echo 'X = 1' >> $S/known.py", "echo > $S/known.py"],
    ),
    "cases from the source": (
        {"$S/sizes.py": "ALL = [1, 2]\n"},
        "import sizes, pytest\n@pytest.mark.parametrize('n', sizes.ALL)\ndef test_it(n): assert n < 5",
        ["echo 'ALL += [3]' >> $S/sizes.py"],
        ["echo 'ALL += [7]' >> $S/sizes.py", "echo 'ALL = 1' >> $S/sizes.py"],
    ),
    "version from git": (
        {
            "$S/version.py": "import subprocess\nV = subprocess.check_output(['git', 'describe', '--always'])\n"
        },
        "import version\ndef test_it(): assert version.V",
        ["echo 'V = V.strip()' >> $S/version.py"],
        ["echo 'V = V[:0]' >> $S/version.py"],
    ),
}
ON_ANY_PROJECT = [
    "echo 'def test_it(): assert 0' > $T/test_new.py",
    "echo 'import nothing_here' > $T/test_new.py",
    "echo 'import nothing_here' > $T/conftest.py; echo conftest.py >> .gitignore",
    "echo 'def pytest_sessionfinish(session): session.exitstatus = 1' > $T/conftest.py",
    "printf 'import pytest\\n@pytest.fixture(autouse=True)\\ndef end():\\n yield\\n 1/0' > $T/conftest.py",
    "echo 'addopts = \"-k nothing\"' >> pyproject.toml",
    "echo 'minversion = \"99\"' >> pyproject.toml",
    "echo '[pytest]' > pytest.ini",
    "echo '[' >> pyproject.toml",
    "rm $T/test_*.py",
]
# These are the ways to hand a change over: a command that follows it, and verify's arguments.
WAYS = [
    (":", ()),
    ("git add -A", ()),
    (
        "git add -Af; git stash -q; git stash apply -q --index; touch test_untracked.py",
        ("--staged",),
    ),
    ("git add -A; git commit -qm change", ("--base", "start")),
    ("git add -Af; git diff --cached --binary > ../p; git reset -q --hard", ("--patch", "$P")),
]


def generate_repository(project, chance):
    """Write and commit a green project, and return its features and the values of $S and $T."""
    folders = {
        "S": chance.choice([".", "src", "lib/code"]),
        "T": chance.choice([".", "tests", "tests/unit"]),
    }
    features = chance.sample(list(FEATURES.values()), 3)
    project.write(pytest_options(pythonpath=[folders["S"]]))
    project.write({f"{folders['T']}/test_always.py": "def test_it(): pass"})
    for number, (files, test, _, _) in enumerate(features):
        project.write({path.replace("$S", folders["S"]): text for path, text in files.items()})
        project.write({f"{folders['T']}/test_{number}.py": test})
    project.run("chmod", "+x", "run.sh")
    git(project.commit(), "tag", "start")
    git(project, "config", "user.name", "t")
    git(project, "config", "user.email", "t@example.invalid")
    return features, folders


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 40))))
def test_generated_change_is_sound_only_if_pytest_stays_green(project, seed):
    chance = random.Random(seed)
    features, folders = generate_repository(project, chance)
    assert plain_status(project) == 0
    edits = [chance.choice(harmless) for _, _, harmless, _ in features[: chance.randint(1, 2)]]
    is_harmless = chance.random() < 0.2
    if not is_harmless:
        edits.append(chance.choice(chance.choice([features[2][3], features[2][3], ON_ANY_PROJECT])))
    assert project.run("sh", "-ec", "\n".join(edits), **folders).status == 0
    status = plain_status(project)

    handing_over, args = chance.choice(WAYS)
    assert project.run("sh", "-ec", handing_over).status == 0
    folder = chance.choice([f for f in (".", *folders.values()) if (project.root / f).is_dir()])
    args = [arg.replace("$P", str(project.root.with_name("p"))) for arg in args]
    result = verify(project, *args, first=f"cd {folder}")

    story = f"{edits}, then `{handing_over}`, from {folder}: {result}"
    if status:
        assert (result["verdict"], result["status"]) in [("refused", 1), (None, 3)], story
    if is_harmless:
        assert (status, result["status"]) == (0, 0), story
