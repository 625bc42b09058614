"""Finds the results that the scratch copy cannot vouch for, because it differs from the project.

A test that fails on both sides for lack of a file may be the very test that the change breaks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

from pathspec import GitIgnoreSpec

from ...core.repository import from_top, is_outside, prefix_of
from ...records import Halt, Invocation
from ...runs.changes.change import Change
from ...runs.protocol import Gap
from ...runs.results import Run
from ...runs.scratch.inventory import CACHES, Inventory
from ...settings import Settings
from ..strays import refuse_strays
from .sides import Sides

_NOT_FOUND = re.compile(
    r"(?im)^.*(no such file|no module|not found|not exist|cannot (find|open)).*$"
)


class CopyLacks(Exception):
    """The tests need paths that could be copied. The caller starts again with those."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        self.paths = paths


@dataclass(frozen=True)
class Gaps:
    """Gaps sorts what the children report, by what the copy holds and what the change touches."""

    change: Change
    sides: Sides
    inventory: Inventory
    invocation: Invocation
    settings: Settings

    def check(self, run: Run) -> list[Gap]:
        """Return the gaps that can have altered a run's results.

        Raise Halt if the run was not of the copy's code, and CopyLacks if a fuller copy would help.
        """
        trees = self.sides.new, self.sides.old
        refuse_strays(run.loaded, trees, is_under_tox="TOX_ENV_NAME" in self.invocation.env)
        gaps = list(filter(self._matters, dict.fromkeys([*run.gaps, *self._named_in_errors(run)])))
        for gap in gaps:
            # With `--staged` or an unapplied patch, even a passing test has not seen the change.
            if gap.kind == "original" and not self.change.is_in_working_tree:
                raise Halt("not_reproduced", f"{gap.nodeid or 'The suite'} {explain_gap(gap)}.")
        if paths := sorted({self._to_copy(gap) for gap in gaps} - {"", *self.invocation.needs}):
            raise CopyLacks(tuple(paths))
        uncopied = (p for p in self.change.paths if is_outside(p) and p not in self.sides.paths)
        lacking = [*self.change.unrestorable, *uncopied]
        return gaps + [Gap("", "unchanged", path) for path in lacking[:1]]

    def _matters(self, gap: Gap) -> bool:
        if gap.kind == "original":  # An unchanged file is the same wherever it is read.
            return gap.name in self.change.new
        if gap.kind == "missing":  # Any other path is missing because this side lacks it.
            is_cache = not {*CACHES, ".git"}.isdisjoint(gap.name.split("/"))
            is_probe = f"{gap.name}/" in self.inventory.environments  # A listing shows it.
            return self.inventory.leaves_out(gap.name) and not is_cache and not is_probe
        return True

    def _named_in_errors(self, run: Run) -> Iterator[Gap]:
        """Yield what an import or another program did not find, which no child can observe."""
        for nodeid, failure in run.failures.items():
            lines = _NOT_FOUND.finditer(f"{failure.message}\n{failure.output}")
            words = {word for line in lines for word in re.findall(r"[\w.-]+", line[0])}
            words.update(failure.missing_name.split("."))
            paths = (path.rstrip("/") for path in self.inventory.left_out)
            yield from (Gap(nodeid, "missing", path) for path in paths if basename(path) in words)

    def _to_copy(self, gap: Gap) -> str:
        """Return the path that would close a gap, or nothing if copying cannot or may not."""
        is_in_repository = not from_top(gap.name, prefix_of(self.invocation.root)).startswith("..")
        is_installed = f"{gap.name}/".startswith(tuple(self.inventory.environments))
        left_out = (
            p for p in self.inventory.left_out if f"{gap.name}/".startswith(f"{p.rstrip('/')}/")
        )
        path = next(left_out, gap.name)
        is_excluded = GitIgnoreSpec.from_lines(self.settings.exclude).match_file(path)
        can_copy = gap.kind == "missing" and is_in_repository and not (is_installed or is_excluded)
        return path.rstrip("/") if can_copy else ""


def explain_gap(gap: Gap) -> str:
    """Return what a run met in the copy and what to do, as the end of a sentence."""
    return {
        "missing": f"looks for {gap.name}, which the scratch copy lacks. If it lies in the "
        "repository, raise max_copy_mb or take it out of the setting exclude",
        "original": f"reads your own {gap.name} by its full path, not the copy's. Find that file "
        "from __file__",
        "subprocess": f"starts {gap.name} without PYTHONPATH, so it may import your own files, "
        "not the copy's. Pass the variable on, and do without -I and -E",
        "unchanged": f"may need the old {gap.name}, which the scratch copy cannot hold. It is "
        "a removed submodule, or lies in a folder that is too large for max_copy_mb",
        "database": f"needs {gap.name}, which could not be created. Grant the right to create it",
    }[gap.kind]
