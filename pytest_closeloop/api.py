"""Lets other programs use the referee. docs/verifying.md has an example."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .core.assessment import Assessment
from .events import Event
from .integration.verifying import (
    Wishes,
    judge_change,
    read_change_for,
    resolve_accepted,
    without_verdict,
)
from .patches import Patch
from .records import Halt
from .runs.changes.change import BadChange
from .runs.typed_command import invocation_for
from .settings import SettingsError

__all__ = ["Assessment", "BadChange", "SettingsError", "verify"]


def verify(
    root: str | os.PathLike[str],
    *,
    base: str | None = None,
    patch: str | os.PathLike[str] | None = None,
    staged: bool = False,
    args: Sequence[str] = (),
    accept: Sequence[str] = (),
    challenge: bool = False,
    require_tests: bool = False,
    allow: Sequence[str] = (),
    may_run: Callable[[Patch], bool] | None = None,
    env: Mapping[str, str] | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
) -> Assessment:
    """Judge a change as `closeloop verify` would if it were typed in the folder `root`.

    The tests run in other processes of this Python, so it needs the project's dependencies.
    Nothing is printed, no project code is imported, and no file of the project changes.

    Args:
        root: A folder of the project. Relative paths in the other arguments start there.
        base: The commit or branch to compare with. The default is HEAD.
        patch: A patch file to judge, in place of what git reports.
        staged: Judge the index, without unstaged and untracked files.
        args: Arguments for pytest.
        accept: Paths or node ids of tests whose change a person has agreed to.
        challenge: Also ask the configured model for challenge tests, and run them.
        require_tests: Make each untested line a finding.
        allow: Kinds to add to the setting `allow`, such as "services".
        may_run: With `ask_before_run`, a function that says whether the challenge tests may run.
        env: The environment of the tests and the settings. The default is this process's.
        on_event: A function that hears the progress, as in `pytest_closeloop.events`.

    Returns:
        The assessment. Its `verdict` is None if none was possible, and `obstacle` then says why.

    Raises:
        BadChange: The base or the patch cannot be used.
        SettingsError: A setting or one of pytest's arguments is wrong.
    """
    folder = Path(os.path.abspath(root))
    if not folder.is_dir():
        raise BadChange(f"{root} is not a folder.")
    env = os.environ if env is None else env
    invocation = invocation_for(folder, args, env)
    try:
        file = None if patch is None else folder / patch
        change = read_change_for(invocation, base, file, staged=staged, env=env)
    except Halt as halt:
        return without_verdict(str(halt))
    accepted = resolve_accepted(accept, folder, invocation.root)
    return judge_change(
        invocation, change, Wishes(accepted, challenge, require_tests, allow, may_run), on_event
    )
