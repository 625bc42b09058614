"""`closeloop verify`: from a command line to the referee's assessment."""

import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path

import pytest

from ..context.failures import describe
from ..context.suspects import rank
from ..core.assessment import Assessment
from ..core.redact import Redactor
from ..core.repository import is_outside
from ..core.sensitive import in_variables
from ..core.text import some
from ..events import Emit, Event, Noted
from ..loop.surroundings import surroundings_of
from ..records import Invocation
from ..runs import changes
from ..runs.changes import Change
from ..runs.scratch.secrets import code_search, in_env_files
from ..runs.workspace import Workspace
from ..settings import Settings, SettingsError, from_text, load
from ..verify.state import Verified
from ..verify.verifier import Verifier

_OF_A_GIT_HOOK = {"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX"}
_ADVICE = 5000  # Characters.


class _Configured(Exception):
    """Ends pytest as soon as it has read its settings."""


def invocation_for(args: Sequence[str]) -> tuple[Invocation, bool]:
    """As `pytest ARGS` would be run here, and whether that runs doctests. No conftest is loaded."""
    found: list[tuple[Invocation, bool]] = []
    # In a hook of git's, these would lead a test that runs git to the user's own repository.
    cwd, env = Path.cwd(), {k: v for k, v in os.environ.items() if k not in _OF_A_GIT_HOOK}

    class Reader:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(
            self, early_config: pytest.Config, args: list[str]
        ) -> Generator[None]:
            options = early_config.known_args_namespace
            invocation = Invocation(
                early_config.rootpath,
                cwd,
                tuple(given),
                env=env,
                ini=early_config.inipath if options.inifilename else None,  # Else it may change.
                cwd_importable=True,
                python_files=tuple(early_config.getini("python_files")),
                testpaths=tuple(early_config.getini("testpaths")),
                plugins_import_project=True,
                has_cache=early_config.pluginmanager.has_plugin("cacheprovider"),
                named_paths=tuple(options.file_or_dir),
                has_keyword=bool(options.keyword),
                random_seed=int(time.time()),
                started=time.time(),
            )
            found.append((invocation, any("--doctest" in argument for argument in args)))
            raise _Configured
            yield

    given, output = list(args), StringIO()
    sys.dont_write_bytecode = True  # A plugin may be a module of the project.
    sys.path.insert(0, str(cwd))
    with suppress(_Configured), redirect_stdout(output), redirect_stderr(output):
        pytest.main(list(given), [Reader()])
    sys.path.remove(str(cwd))
    if not found:
        raise SettingsError(f"pytest does not start: {output.getvalue().strip()}")
    return found[0]


def assess(
    invocation: Invocation, change: Change, emit: Emit, *, runs_doctests: bool
) -> Assessment:
    """Raises Halt if no verdict is possible."""
    root, settings = invocation.root, settings_for(invocation, change)
    if not change.patch.changes:
        return Assessment(evidence=("nothing has changed",))
    outside = (c.path for c in change.patch.changes if is_outside(c.path) and c.new.is_python)
    invocation = replace(invocation, used_outside=tuple(outside))
    notes: list[str] = []
    with closing(Workspace(invocation, settings)) as workspace:
        redact = Redactor(in_variables(invocation.env.items()), code_search(workspace.copy))
        redact.learn(in_env_files(root, workspace.copy()))

        def announce(event: Event) -> None:
            notes.extend([event.message] if isinstance(event, Noted) else ())
            emit(redact.record(event))

        verifier = Verifier(invocation, settings, workspace=workspace, redact=redact, emit=announce)
        found, state = verifier.assess(change, runs_doctests=runs_doctests)
        advice = _advice(found, root, verifier, state) if state and found.failures else ""
        notes = list(dict.fromkeys([*found.notes, *notes]))
        return redact.record(replace(found, notes=tuple(notes), advice=advice))


def change_for(root: Path, base: str, patch: str | None) -> Change:
    if patch:
        return changes.of_file(root, Path(patch))
    return changes.since(root, changes.commit_of(root, base))


def settings_for(invocation: Invocation, change: Change) -> Settings:
    """Those of the working tree, but a change cannot switch off what would judge it."""
    settings = load(invocation.root, invocation.env)
    for edit in (c for c in change.patch.changes if c.path == "pyproject.toml"):
        with suppress(SettingsError):
            old = from_text(edit.old.text)
            disabled = tuple(rule for rule in settings.disable_rules if rule in old.disable_rules)
            checks = tuple(dict.fromkeys([*old.checks, *settings.checks]))
            settings = replace(settings, disable_rules=disabled, checks=checks)
    settings.check_commands(invocation.root, invocation.env)
    return settings


def _advice(found: Assessment, root: Path, verifier: Verifier, state: Verified) -> str:
    evidence = surroundings_of(root, verifier, state).evidence(state)
    places = [suspect.target for suspect in rank(found.failures[:20], evidence)[:3]]
    where = f"\n\nThe fault is likeliest in {some(places)}." if places else ""
    return describe(found.failures, evidence, _ADVICE) + where
