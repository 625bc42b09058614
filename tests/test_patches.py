"""Every diff applies and reverts, by git and by ourselves."""

import random
import subprocess

import pytest

from pytest_closeloop.core.diffing import differences
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.sessions import hunks

LINES = [b"a", b"b", b"", b"\x0c", b"caf\xe9", b"-- x", b"++ y", b"@@", b"\\ z", b"\tq ", b"r\rs"]
NAMES = ["m.py", "my café (1)/m n.py", 'odd"\\\tname.txt']


def versions(generator):
    def line():
        return generator.choice(LINES) + generator.choice([b"\n", b"\n", b"\r\n"])

    old = [line() for _ in range(generator.randrange(25))]
    new = list(old)
    for _ in range(generator.randint(1, 3)):
        at = generator.randint(0, len(new))
        new[at : at + generator.randrange(3)] = [line() for _ in range(generator.randrange(3))]
    return [b"".join(lines)[: generator.choice([None, None, -1])] for lines in (old, new)]


@pytest.mark.parametrize("seed", range(5))
def test_git_applies_and_reverts_every_diff(tmp_path, seed):
    generator = random.Random(seed)
    pairs = [
        (old, new) for old, new in (versions(generator) for _ in range(60)) if old != new and new
    ]
    changes = [
        FileChange(f"{n}/{NAMES[n % 3]}", old or None, new) for n, (old, new) in enumerate(pairs)
    ]
    for change in (change for change in changes if change.before):
        (tmp_path / change.path).parent.mkdir(parents=True)
        (tmp_path / change.path).write_bytes(change.before)
    for options, side in (([], "after"), (["-R"], "before")):
        command = ["git", "apply", "--whitespace=nowarn", *options]
        subprocess.run(command, input=Patch(tuple(changes)).data, cwd=tmp_path, check=True)
        for change in changes:
            path = tmp_path / change.path
            assert (path.read_bytes() if path.exists() else None) == getattr(change, side)


def test_saved_edits_apply_and_revert():
    generator = random.Random(0)
    for old, new in (versions(generator) for _ in range(500)):
        assert hunks.apply(hunks.record("m", old, new), old) == new
        assert hunks.apply(hunks.record("m", new, old), new) == old


def test_edit_never_lands_on_a_twin_of_the_changed_line():
    twin = b"x\nx\nx\nreturn 1\nx\nx\nx\n"
    old = b"left\n" + twin + b"right\n" + twin
    edit = hunks.record("m.py", old, old[:-14] + b"return 2\nx\nx\nx\n")
    with pytest.raises(hunks.Conflict, match=r"m\.py"):
        hunks.apply(edit, old[:-14] + b"return 3\nx\nx\nx\n")


@pytest.mark.parametrize("distinct", [3, 50, 5000])
def test_long_files_are_compared_exactly(distinct):
    generator = random.Random(distinct)
    for _ in range(10):
        old = [b"%d\n" % generator.randrange(distinct) for _ in range(900)]
        new = list(old)
        for _ in range(generator.randrange(1, 30)):
            at, moved = generator.randrange(len(new)), generator.randrange(len(old))
            new[at : at + generator.randrange(9)] = old[moved : moved + generator.randrange(9)]
        for a, b, c, d in reversed(differences(old, new)):
            old[a:b] = new[c:d]
        assert old == new
