"""Shows changes to a model: the developer's uncommitted work, or any patch as a diff."""

from collections.abc import Iterator, Sequence

from ..core.text import clip, some
from ..patches import FileChange, Patch
from ..records import Excerpt
from .evidence import Evidence
from .failures import fenced

_MAY_BE_DELIBERATE = (
    "These may hold the fault. They may also be deliberate: then finish them, do not undo them, "
    "and consider that a test may be what is out of date."
)


def describe_uncommitted(suspects: Sequence[Excerpt], evidence: Evidence, size: int) -> str:
    """Write the brief's section on uncommitted changes, or return "" if there are none.

    It lists the changed files, and has a diff only of those that hold a changed suspect or are
    suspects as a whole.
    """
    work = evidence.work
    paths = dict.fromkeys(
        suspect.path
        for suspect in suspects
        if suspect.target in evidence.recently_changed or not suspect.name
    )
    changes = (work.changes[path] for path in paths if path in work.changes)
    patch = Patch(tuple(_with_lf_endings(c) for c in changes if c.before is not None))
    parts = ["\n".join(_status_lines(evidence, max(size // 250, 3))), as_diff(patch, size)]
    body = "\n\n".join(filter(None, parts))
    return (
        f"# The developer's uncommitted changes\n\n{_MAY_BE_DELIBERATE}\n\n{body}" if body else ""
    )


def as_diff(patch: Patch, size: int) -> str:
    """Return a patch as a fenced diff, cut to about `size` characters.

    A diff that is cut is preceded by a list of its files, since the cut may hide some.
    """
    if not (diff := patch.diff.rstrip()):
        return ""
    files = f"In {some([change.path for change in patch.changes], 30)}:\n"
    return files * (len(diff) > size) + fenced(clip(diff, size), "diff")


def _status_lines(evidence: Evidence, most: int) -> Iterator[str]:
    """Yield a line for each kind of change, naming up to `most` files, Python files first."""
    work = evidence.work
    renamed = [f"{old} -> {new}" for old, new in work.renamed.items()]
    kinds = {"Renamed": renamed, "Deleted": work.deleted, "New": work.new, "Edited": work.changed}
    for kind, paths in kinds.items():
        if paths:
            yield f"{kind}: {some(sorted(paths, key=lambda path: not path.endswith('.py')), most)}"


def _with_lf_endings(change: FileChange) -> FileChange:
    """Return the change with every line ending as a line feed.

    Under `core.autocrlf` a commit's endings differ from the file's, so every line would look
    changed.
    """
    old, new = (side.text.encode(errors="replace") for side in (change.old, change.new))
    return FileChange(change.path, old, new)
