"""Holds what the model is told apart from the brief: the system prompt, feedback and lessons."""

from collections.abc import Sequence

from ...context.changes import as_diff
from ...core.text import clip
from ..protocol import Attempt, Task

SYSTEM = """\
You fix the bug behind failing pytest tests. Find the cause, and make the smallest change that \
is right for every input, not just those of the tests. Tests, their data and pytest's settings \
cannot be changed.

Explain the cause in one sentence, then give your edits. For a small edit in any file, the normal \
form is search and replace. The old text must occur exactly once. To create a file, leave it empty.

path/to/file.py
<<<<<<< SEARCH
old text
=======
new text
>>>>>>> REPLACE

To rewrite or add a definition, give it in full, with any new imports in the same block. It \
replaces the one of that name. Of a class, the methods that you leave out stay; if you restate a \
field, give all fields.

path/to/file.py::Class.method
```python
def method(self):
    return "the whole new body"
```

These lines remove a definition, remove a file, and rename a file (imports are not updated):

DELETE path/to/file.py::name
DELETE path/to/file.py
MOVE old/path.py -> new/path.py

A repair may take several replies. An edit that breaks nothing and gets a test further is kept in \
a draft, which your next edit builds on. End a reply with the line `MORE` to add it to the draft \
without running the tests. The line `UNDO` drops the draft.

To see more, send up to 8 lines such as `READ path::Class.method`, `READ path:120-180`, \
`FIND text`, `READ module::name` for installed code, or `TRACE path::function` for its calls and \
local variables in the failing test.

If a test, fixture or snapshot is what is wrong, or no change to the source can honestly make the \
first failure pass, reply `GIVE UP: reason`. That is a better answer than a false pass. Add the \
edit that you would make to the test, and the developer gets it as advice."""

_FORM_REMINDER = (
    "There are no tools: reply in plain text. Give the file's path on a line, then <<<<<<< SEARCH, "
    "the old text, =======, the new text and >>>>>>> REPLACE, each on lines of their own. Or give "
    "`path::name` and the whole definition in a python code block, a look-up, or GIVE UP."
)
_SEND_LESS = "Think briefly and send less: only the lines that change, as SEARCH and REPLACE."
_UNDONE = "Your edit was undone: the code stands as you were shown it."
_UNDONE_ON_DRAFT = "This last edit was undone. The draft before it stands."
_DRAFTED = "Your edit is kept in the draft. Send only the next edits, on top of it."
_DRAFTED_UNRUN = f"{_DRAFTED} The tests run once a reply does not say MORE."
_VERIFIED = "Your edit is verified and stands. Other tests still fail."
_CHALLENGED = """\
With the draft, the failure above is cured and the developer's tests pass. Another model wrote the \
tests below without seeing the draft. They are not part of the project, and they may be wrong."""
_MEND_OR_OBJECT = """\
If a test is right, mend the cause with edits on top of the draft. Do not fit the code to its \
values. If a test expects what the project does not ask for, change nothing for it, and say why in \
a line `GIVE UP: reason`. Your fix then stands, and the developer sees your reason."""
DROPPED = "The draft was dropped: none of its edits stands."
LAST_REPLY = "This is your last reply. No look-up will be answered, so send your best edits."


def feedback(attempt: Attempt, details: str, *, cut_off: bool, has_draft: bool) -> str:
    """Return the message that tells the model what came of its attempt, and what to send next.

    `details` shows the failures or code to look at. `cut_off` says that the reply was too long.
    """
    verdict, undone = attempt.verdict, _UNDONE_ON_DRAFT if has_draft else _UNDONE
    if not verdict.fault:
        advice = _VERIFIED
    elif attempt.is_drafted:
        advice = _DRAFTED_UNRUN if attempt.proposal.more else _DRAFTED
    elif verdict.fault == "reply form":
        advice = _SEND_LESS if cut_off else _FORM_REMINDER
    elif verdict.fault == "edit":
        advice = "Nothing was changed. Send the whole reply again, corrected."
    elif attempt.withheld:
        advice = f"{undone} Send a fix that does without this, or GIVE UP if there is none."
    elif verdict.fault in ("guard", "approval"):
        advice = f"{undone} Fix the cause itself, or reply GIVE UP with the reason."
    else:
        advice = f"{undone} Send {'other edits, or UNDO' if has_draft else 'a complete new fix'}."
    return "\n\n".join(filter(None, (verdict.message, "\n".join(attempt.notes), details, advice)))


def describe_kept_edits(task: Task, size: int) -> str:
    """Return the diffs of the fixes and the draft, which a new conversation has not seen.

    Each is limited to `size` characters.
    """
    base = task.base or task.tree
    diffs = {
        "Edits that are verified and already in the code": as_diff(base.patch(), size),
        "The draft so far, which is also in the code": as_diff(task.tree.since(base), size),
    }
    return "\n\n".join(f"# {title}\n\n{diff}" for title, diff in diffs.items() if diff)


def lesson(attempt: Attempt) -> str:
    """Return a failed patch's changed lines and its result, short enough to list several."""
    diff = attempt.patch.diff.split("\n") if attempt.patch else []
    changed = "\n".join(
        line for line in diff if line.startswith(("+", "-", "diff --git ")) and line[:4] != "--- "
    )
    seen = [clip(f"{f.nodeid}: {f.headline}", 300) for f in attempt.verdict.failures[:2]]
    notes = clip(" ".join(attempt.notes), 300)
    return "\n".join(
        filter(None, [clip(changed, 1500), notes, clip(attempt.verdict.message, 600), *seen])
    )


def already_tried(lessons: Sequence[str]) -> str:
    """Return the prompt's section that lists the lessons, or "" if there are none."""
    if not lessons:
        return ""
    return (
        "# These edits were tried and undone. Correct them, or do something else\n\n"
        + "\n\n".join(lessons)
    )


def describe_challenge(module: str, failures: str) -> str:
    """Return the section that puts failing challenge tests to the fixer. Both parts are shown."""
    title = "# Your draft is a fix, but it fails further tests"
    return "\n\n".join([title, _CHALLENGED, module, failures, _MEND_OR_OBJECT])
