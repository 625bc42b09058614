"""What the model is told, apart from the brief itself."""

from collections.abc import Sequence

from ...core.text import clip
from ..protocol import Attempt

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
replaces the one of that name. Of a class, the methods that you leave out stay.

path/to/file.py::Class.method
```python
def method(self):
    return "the whole new body"
```

These lines remove a definition, remove a file, and rename a file (imports are not updated):

DELETE path/to/file.py::name
DELETE path/to/file.py
MOVE old/path.py -> new/path.py

To see more code first, reply with only lines such as `READ path::Class.method`, `READ path` or \
`FIND text`.

If the tests contradict each other or the documented behaviour, or no change to the source can \
honestly make them pass, reply `GIVE UP: reason`. That is a better answer than a false pass."""

_FORM = (
    "There are no tools: reply in plain text. Give the file's path on a line, then <<<<<<< SEARCH, "
    "the old text, =======, the new text and >>>>>>> REPLACE, each on lines of their own. Or give "
    "`path::name` and the whole definition in a python code block, a look-up, or GIVE UP."
)
_SMALLER = "Think briefly and send less: only the lines that change, as SEARCH and REPLACE."
_UNDONE = "Your edit was undone: the code stands as you were shown it."


def feedback(attempt: Attempt, details: str, *, cut_off: bool) -> str:
    """The next message, which follows the kind of miss. `details` is the failure or the code."""
    verdict = attempt.verdict
    if verdict.fault == "reply form":
        advice = _SMALLER if cut_off else _FORM
    elif verdict.fault == "edit":
        advice = "Nothing was changed. Send the whole reply again, corrected."
    elif attempt.withheld:
        advice = f"{_UNDONE} Send a fix that does without this, or GIVE UP if there is none."
    elif verdict.fault in ("guard", "approval"):
        advice = f"{_UNDONE} Fix the cause itself, or reply GIVE UP with the reason."
    else:
        advice = f"{_UNDONE} Send a complete new fix."
    return "\n\n".join(filter(None, (verdict.message, "\n".join(attempt.notes), details, advice)))


def lesson(attempt: Attempt) -> str:
    """A failed patch and what it showed, short enough to list several."""
    diff = attempt.patch.diff.split("\n") if attempt.patch else []
    changed = "\n".join(
        line for line in diff if line.startswith(("+", "-", "diff --git ")) and line[:4] != "--- "
    )
    seen = [clip(f"{f.nodeid}: {f.headline}", 300) for f in attempt.verdict.failures[:2]]
    return "\n".join([clip(changed, 900), clip(attempt.verdict.message, 600), *seen]).strip()


def already_tried(lessons: Sequence[str]) -> str:
    if not lessons:
        return ""
    return "# These edits were tried and undone. Do something else\n\n" + "\n\n".join(lessons)
