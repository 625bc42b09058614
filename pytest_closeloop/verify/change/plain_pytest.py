"""Doubts a change whose tests can be imported only under `python -m pytest`.

All other runs have the working folder on `sys.path`, since some projects need it. The plain
`pytest` command leaves it out, so a change that newly depends on it turns that command red.
"""

import re
from posixpath import basename

from ...runs.command import SETTINGS_FILES
from ...runs.protocol import Job
from ...runs.results import Run
from ..candidate import UNCONFIRMED
from .report import Report
from .side_runs import SideRuns
from .sides import Sides

_STAGE = "collecting as plain pytest does"
# These files decide which folders pytest puts on `sys.path`.
_SET_THE_PATH = (*SETTINGS_FILES, "conftest.py", "__init__.py")
_IMPORTED = re.compile(r"(?m)^\s*(?:from|import) +(\w+)")


def judge_plain_collection(now: Run, runs: SideRuns, report: Report) -> None:
    """Flag the change if plain `pytest` can no longer collect what `python -m pytest` can."""
    sides, job = runs.sides, Job((), lists_all=True, hides_cwd=True)
    if not _may_matter(sides):
        return
    errors = runs.run(_STAGE, sides.new, job).failures
    if not (lost := [failure for nodeid, failure in errors.items() if nodeid not in now.failures]):
        return
    before = runs.run(_STAGE, sides.old, job)
    if before.collected and before.failures.keys() <= now.failures.keys():
        message = (
            f"{lost[0].nodeid or 'The suite'} loads under `python -m pytest`, but with the change "
            f"no longer under `pytest`: {lost[0].headline}"
        )
        report.findings.append(sides.finding(UNCONFIRMED, message))


def _may_matter(sides: Sides) -> bool:
    """Say whether the change may alter `sys.path`, or newly imports something from the root."""
    at_the_root = {re.split(r"/|\.py$", path)[0] for path in sides.new.paths}
    for change in sides.patch.changes:
        is_edit = change.before is not None and not change.deleted
        name = basename(change.path)
        if name in _SET_THE_PATH and not (is_edit and name == "__init__.py"):
            return True
        old, new = (set(_IMPORTED.findall(side.text)) for side in (change.old, change.new))
        if change.new.is_python and (new - old) & at_the_root:
            return True
    return False
