"""Every diff applies and reverts, by git and by ourselves."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_closeloop.core.diffing import differences
from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.core.serialization import revive
from pytest_closeloop.edits.patching import make_patch
from pytest_closeloop.patches import FileChange, Patch
from pytest_closeloop.records import Deletion, Move, Proposal, Replacement
from pytest_closeloop.sessions import hunks
from pytest_closeloop.sessions.result import Step
from pytest_closeloop.sessions.steps import patch_on, step_of
from pytest_closeloop.sessions.store import as_json
from support.generating import contents, lines, paths, repeatable, versions
from support.memory import tree_of

MODES = st.sampled_from([0o644, 0o755])
PREFIXES = st.sampled_from(["", "in a/folder/"])


@st.composite
def patches(draw):
    """Up to four files are each edited, created, deleted, moved, or moved and edited."""
    names = draw(st.lists(paths, min_size=2, max_size=8, unique=True))
    changes = []
    for path, other in zip(names[::2], names[1::2], strict=False):
        (old, new), mode = draw(versions()), draw(MODES)
        gone = FileChange(path, old, b"", deleted=True, mode=mode)
        kinds = [
            [FileChange(path, old, new if new != old else new + b"more")],
            [FileChange(path, None, new)],
            [gone],
            *([gone, FileChange(other, None, d, moved_from=path, mode=mode)] for d in (old, new)),
        ]
        changes += draw(st.sampled_from(kinds))
    return Patch(tuple(changes))


# These are the cases that need git's own headers or a marker, so no seed may miss them.
EDGES = Patch(
    (
        FileChange("new and empty", None, b""),
        FileChange("gone and empty", b"", b"", deleted=True, mode=0o755),
        FileChange("emptied", b"a\r\n", b""),
        FileChange("filled", b"", b"a"),
        FileChange('my café (1)/odd"\\\tname', b"a\r\nb", b"a\r\nb\r\n"),
        FileChange("from here", b"", b"", deleted=True, mode=0o755),
        FileChange("to/there", None, b"", moved_from="from here", mode=0o755),
    )
)


def sides(patch):
    """Return the files before the patch and those after it."""
    before = {c.path: c.before for c in patch.changes if c.before is not None}
    return before, {c.path: c.after for c in patch.changes if not c.deleted}


def files_of(tree):
    return {path: tree.read(path) for path in tree.paths}


def check_with_git(patch, prefix, before, after):
    """`git apply` turns `before` into `after` and back, in the folder `prefix` of a repository."""
    with TemporaryDirectory() as top:
        root = Path(top, prefix)
        root.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "-q", "--template=", top], check=True)
        modes = {change.path: change.mode for change in patch.changes if change.deleted}
        for name, data in before.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
            (root / name).chmod(modes.get(name) or 0o644)
        for options, wanted in (([], after), (["-R"], before)):
            command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", *options]
            subprocess.run(command, input=patch.for_git(prefix), cwd=root, check=True)
            found = (p for p in Path(top).rglob("*") if p.is_file() and ".git" not in p.parts)
            assert {p.relative_to(root).as_posix(): p.read_bytes() for p in found} == wanted
            for path, origin in () if options else patch.moves.items():
                assert (root / path).stat().st_mode & 0o100 == origin.mode & 0o100


@repeatable(40)
@given(patches(), PREFIXES)
@example(EDGES, "")
@example(EDGES, "in a/folder/")
def test_git_applies_and_reverts_every_diff(patch, prefix):
    assert patch.data == patch.for_git("")
    check_with_git(patch, prefix, *sides(patch))


def through_json(step):
    return revive(Step, json.loads(as_json(step)))


def with_edits(files, edits):
    files = dict(files)
    for edit in edits:
        files[edit.path] = hunks.apply(edit, files.get(edit.path))
    return {path: data for path, data in files.items() if data is not None}


@repeatable(60)
@given(patches())
@example(EDGES)
def test_saved_step_applies_and_reverts(patch):
    (before, after), step = sides(patch), through_json(step_of(patch))
    assert step == step_of(patch)
    assert with_edits(before, step.forward) == after
    assert with_edits(after, step.forward) == after
    assert with_edits(after, step.backward) == before
    assert patch_on(tree_of(before), step) == patch
    assert patch_on(tree_of(after), step) is None


@repeatable(150)
@given(versions())
def test_saved_edits_apply_and_revert(pair):
    for old, new in (pair, pair[::-1]):
        assert hunks.apply(hunks.record("m", old, new), old) == new


@repeatable(100)
@given(versions())
def test_saved_edit_keeps_later_work_at_the_top_of_the_file(pair):
    head, later = b"".join(b"line %d\n" % n for n in range(60)), b"later work\n"
    old, new = (head + data + b"\nthe end\n" for data in pair)
    assert hunks.apply(hunks.record("m", old, new), later + old) == later + new


def test_edit_never_lands_on_a_twin_of_the_changed_line():
    twin = b"x\nx\nx\nreturn 1\nx\nx\nx\n"
    old = b"left\n" + twin + b"right\n" + twin
    edit = hunks.record("m.py", old, old[:-14] + b"return 2\nx\nx\nx\n")
    with pytest.raises(hunks.Conflict, match=r"m\.py"):
        hunks.apply(edit, old[:-14] + b"return 3\nx\nx\nx\n")


@pytest.mark.parametrize("new", [b"new\na\nb\nc\nd\ne\n", b"a\nb\nc\nd\ne\nnew\n"])
def test_insertion_at_either_end_is_not_made_twice(new):
    edit = hunks.record("m.py", b"a\nb\nc\nd\ne\n", new)
    with pytest.raises(hunks.Conflict):
        hunks.apply(edit, new.replace(b"c", b"changed"))


def check_differences(old, new):
    """The spans are in order and apart, and all between them is equal."""
    old_at = new_at = 0
    for number, (a, b, c, d) in enumerate(differences(old, new)):
        assert (old_at < a or number == 0, a <= b, c <= d) == (True, True, True)
        assert old[old_at:a] == new[new_at:c]
        old_at, new_at = b, d
    assert old[old_at:] == new[new_at:]


@repeatable(100)
@given(st.lists(lines, max_size=12), st.lists(lines, max_size=12))
def test_differences_are_exact(old, new):
    check_differences(old, new)
    assert all(old[a:b] != new[c:d] for a, b, c, d in differences(old, new))


@pytest.mark.parametrize("distinct", [3, 50, 5000])
@repeatable(10)
@given(chance=st.randoms(use_true_random=True))
def test_long_files_are_compared_exactly(distinct, chance):
    """Long files are cut up at their unique lines. Hypothesis seeds the generator."""
    old = [b"%d\n" % chance.randrange(distinct) for _ in range(900)]
    new = list(old)
    for _ in range(chance.randrange(1, 30)):
        at, moved = chance.randrange(len(new)), chance.randrange(len(old))
        new[at : at + chance.randrange(9)] = old[moved : moved + chance.randrange(9)]
    check_differences(old, new)


@repeatable(100)
@given(versions())
def test_every_old_line_is_found_in_the_new_file(pair):
    change = FileChange("m.txt", *pair)
    old, new = change.old.lines, change.new.lines
    replaced = {n for start, end, _, _ in change.spans for n in range(start + 1, end + 1)}
    places = [change.lines_now(n) for n in range(1, len(old) + 1)]
    kept = []
    for number, (first, last) in enumerate(places, 1):
        if number in replaced:
            assert {*range(first, last + 1)} <= change.added_lines
        else:
            assert (last, new[first - 1]) == (first, old[number - 1])
            kept.append(first)
    assert kept == [n for n in range(1, len(new) + 1) if n not in change.added_lines]
    assert places == sorted(places)


@repeatable(60)
@given(patches())
@example(EDGES)
def test_tree_gives_back_the_patch_that_it_took(patch):
    before, after = sides(patch)
    modes = {change.path: change.mode for change in patch.changes}
    base = replace(tree_of(before), original_mode=modes.get)
    tree = base.after(patch)
    assert (files_of(base), files_of(tree)) == (before, after)
    assert tree.since(base) == tree.patch() == patch
    assert tree.since(tree) == Patch()


NAMES = ["a.txt", "b.txt", "p/c d.txt", 'p/q/e"é.txt', "r/f.txt"]


@st.composite
def histories(draw):
    """The trees and patches of a series of edits, and the files that each tree should hold."""
    files = draw(st.dictionaries(st.sampled_from(NAMES), contents, min_size=1, max_size=3))
    modes = {name: draw(MODES) for name in files}
    trees, made, wanted = [replace(tree_of(files), original_mode=modes.get)], [], [files]
    for number in range(draw(st.integers(1, 5))):
        files, text = dict(files), f"made {number}"
        free = [name for name in NAMES if name not in files]
        kinds = [Move(old, new) for old in files for new in free], [*map(Deletion, files)]
        kinds += [Replacement(new, "", text) for new in free], [*files]
        edit = draw(st.one_of(*(st.sampled_from(kind) for kind in kinds if kind)))
        match edit:
            case Move(old, new):
                files[new] = files.pop(old)
            case Deletion(old):
                del files[old]
            case Replacement(new):
                files[new] = f"{text}\n".encode()
            case path:
                files[path] += text.encode()
        if isinstance(edit, str):
            patch = Patch((FileChange(edit, wanted[-1][edit], files[edit]),))
        else:
            patch = make_patch(Proposal((edit,)), trees[-1], Redactor(), lambda path: False).patch
        trees.append(trees[-1].after(patch))
        made.append(patch)
        wanted.append(files)
    return trees, made, wanted


@repeatable(60)
@given(histories(), PREFIXES)
def test_any_series_of_edits_moves_and_deletions_applies_and_reverts(history, prefix):
    trees, made, wanted = history
    assert [*map(files_of, trees)] == wanted
    for earlier in trees:
        assert files_of(earlier.after(trees[-1].since(earlier))) == wanted[-1]
    steps = [through_json(step_of(patch)) for patch in made]
    assert with_edits(wanted[0], [e for step in steps for e in step.forward]) == wanted[-1]
    assert with_edits(wanted[-1], [e for step in steps[::-1] for e in step.backward]) == wanted[0]
    if wanted[0] != wanted[-1]:
        whole = trees[-1].patch()
        assert all(old.mode == trees[0].mode(old.path) for old in whole.moves.values())
        check_with_git(whole, prefix, wanted[0], wanted[-1])
