"""Sets the referee up for someone else's change, and completes its assessment for a report."""

import math
import os
import posixpath
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

from ..context.failures import describe
from ..context.suspects import rank
from ..core.assessment import Assessment
from ..core.ids import Address, file_of
from ..core.redact import Redactor
from ..core.repository import is_outside
from ..core.sensitive import in_env_file, in_variables
from ..core.text import some
from ..events import Emit, Event, Noted
from ..loop.surroundings import surroundings_of
from ..patches import Patch
from ..records import UNTESTED, Finding, Halt, Invocation
from ..runs.changes.change import BadChange, Change
from ..runs.changes.from_git import find_base, read_change
from ..runs.changes.from_patch import read_patch
from ..runs.command import SETTINGS_FILES
from ..runs.scratch.inventory import is_private
from ..runs.scratch.secrets import code_search, in_env_files
from ..runs.workspace import Workspace
from ..settings import Settings, SettingsError, with_allowed
from ..verify.cascade import VerifierHooks
from ..verify.change.gaps import CopyLacks
from ..verify.state import SuiteState
from ..verify.verifier import Verifier
from .base_settings import settings_for
from .verify_challenge import add_challenge

_ADVICE = 5000  # This many characters describe the failures behind a refusal.
_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90")


@dataclass(frozen=True)
class Wishes(VerifierHooks):
    """Wishes are what the caller asks for beyond the settings. `api.verify` explains each."""

    accepted: Sequence[str] = ()
    challenge: bool = False
    require_tests: bool = False
    allow: Sequence[str] = ()
    may_run: Callable[[Patch], bool] | None = None
    most_seconds: float = math.inf  # An agent's hook must end before the agent stops waiting.

    def approve(self, patch: Patch) -> bool:
        return self.may_run is None or self.may_run(patch)


def read_change_for(
    invocation: Invocation,
    base: str | None,
    patch: Path | None,
    *,
    staged: bool,
    env: Mapping[str, str],
) -> Change:
    """Return the change that the options name. `env` holds the index that git gives its hooks."""
    if patch is None:
        commit = find_base(invocation.root, "HEAD" if base is None else base)
        index = env.get("GIT_INDEX_FILE", "")
        return read_change(invocation.root, commit, staged=staged, index=index)
    if base is not None or staged:
        raise BadChange("--patch judges the working tree, so it excludes --base and --staged.")
    return read_patch(invocation.root, patch)


def judge_change(invocation: Invocation, change: Change, wishes: Wishes, emit: Emit) -> Assessment:
    """Return the assessment of a change. Whatever prevents a verdict becomes its `obstacle`."""
    settings, notes = settings_for(invocation, change)
    settings, notes = with_allowed(settings, wishes.allow, "--allow"), [*change.notes, *notes]
    settings = replace(
        settings, max_seconds=min(settings.max_seconds, round(wishes.most_seconds, 1))
    )
    if wishes.challenge:
        _require_a_model(settings, invocation)
        wishes = replace(wishes, may_run=wishes.may_run if settings.ask_before_run else None)
        if settings.ask_before_run and not wishes.may_run:
            wishes = replace(wishes, challenge=False)
            notes.append(
                "The change was not challenged. ask_before_run is set, and nobody can answer."
            )
    found = Assessment(evidence=("nothing has changed, so no test ran",))
    invocation = replace(invocation, needs=tuple(filter(is_outside, change.paths)))
    if not set(SETTINGS_FILES).isdisjoint(map(posixpath.basename, change.paths)):
        # The other side's settings may name a plugin of the project's own.
        invocation = replace(invocation, plugins_import_project=True)
    started = monotonic()
    while change.names:  # Each further round has a fuller copy than the one before.
        try:
            workspace = Workspace(invocation, settings, monotonic() - started)
            # Parsing the project's code can warn, as of an invalid escape in a string.
            with closing(workspace), warnings.catch_warnings(action="ignore"):
                found = _judge_in(workspace, invocation, settings, change, wishes, emit)
            break
        except CopyLacks as lack:
            invocation = replace(invocation, needs=(*invocation.needs, *lack.paths))
            notes.append(f"The tests need {some(lack.paths, 3)}; list it in include to save time.")
    notes += filter(None, (*found.notes, found.obstacle))
    return replace(found, base=change.base, changed=change.names, notes=tuple(dict.fromkeys(notes)))


def _require_a_model(settings: Settings, invocation: Invocation) -> None:
    if not settings.uses_model(invocation.env):
        raise SettingsError(
            "--challenge needs a model. Set OPENAI_API_KEY or CLOSELOOP_BASE_URL, or commit "
            "base_url or model_command under [tool.closeloop]."
        )
    replace(settings, checks=()).check_against(invocation.root, invocation.env)


def _judge_in(
    workspace: Workspace,
    invocation: Invocation,
    settings: Settings,
    change: Change,
    wishes: Wishes,
    emit: Emit,
) -> Assessment:
    """Return the assessment, redacted, from one scratch copy."""
    redact = Redactor(in_variables(invocation.env.items()), code_search(workspace.copy))
    redact.learn(in_env_files(invocation.root, workspace.copy()))
    key_files = list(filter(is_private, change.paths))  # A failure may print either version.
    for blob in (side[path] for side in (change.old, change.new) for path in key_files):
        redact.learn(in_env_file(blob.data[:100_000].decode(errors="replace")) if blob else ())
    notes: list[str] = []

    def announce(event: Event) -> None:
        notes.extend([event.message] if isinstance(event, Noted) else ())
        emit(redact.record(event))

    try:
        verifier = Verifier(
            invocation, settings, workspace=workspace, hooks=wishes, redact=redact, emit=announce
        )
        assessed = verifier.assess(change, wishes.accepted)
        found, state = assessed.found, assessed.state
        advice = _describe_failures(found, invocation.root, verifier, state)
        not_checked = (*found.not_checked, *_list_unchecked(change, settings, verifier, state))
    except Halt as halt:
        return redact.record(Assessment(obstacle=str(halt)))
    if wishes.require_tests:
        flags = (Finding(UNTESTED, u.path, u.line, u.message) for u in found.untested)
        obstacle = found.obstacle or assessed.coverage.obstacle
        found = replace(found, findings=(*found.findings, *flags), obstacle=obstacle)
        assessed = replace(assessed, found=found)
    if wishes.challenge:
        found = add_challenge(assessed, invocation, settings, verifier, redact, announce)
    elif assessed.sides.to_source.changes and not found.is_refused:
        not_checked += ("No challenge tests ran, because only --challenge asks a model for them.",)
    found = replace(found, notes=(*found.notes, *notes), not_checked=not_checked, advice=advice)
    return redact.record(found)


def without_verdict(reason: str) -> Assessment:
    """Return the assessment of a change that could not even be read."""
    return Assessment(obstacle=reason, notes=(reason,))


def resolve_accepted(names: Sequence[str], typed_in: Path, root: Path) -> list[str]:
    """Return the paths and node ids of `--accept` as they start at pytest's root.

    A path may be typed from the current folder, or pasted from a report.
    """
    resolved = []
    for path, test in map(Address.parse, names):
        place = typed_in / path if (typed_in / path).exists() else root / path
        resolved.append(str(Address(os.path.relpath(place, root).replace(os.sep, "/"), test)))
    return resolved


def _list_unchecked(
    change: Change, settings: Settings, verifier: Verifier, state: SuiteState
) -> Iterator[str]:
    """Yield a sentence for each thing that the settings or the command line left unchecked."""
    if verifier.leaves_tests_out(state):
        yield "Tests outside the paths and -k of pytest's arguments did not run."
    if absent := [path for path in change.names if path not in state.tree.changed]:
        yield f"No test saw these, which are not checked out or not copied: {some(absent, 3)}."
    if outside := list(filter(is_outside, change.paths)):
        yield f"These lie outside pytest's root, so their tests did not run: {some(outside, 3)}."
    ran = {file_of(target) for calls in state.calls.by_test.values() for target in calls}
    ran.update(map(file_of, state.calls.at_import))
    if ignored := sorted(path for path in ran if path.endswith(".py") and path not in state.tree):
        yield f"The tests ran git-ignored code, which no commit will hold: {some(ignored, 3)}."
    if compiled := [path for path in change.paths if path.endswith(_COMPILED)]:
        yield f"Nothing was compiled, so the tests ran your last build of {some(compiled, 3)}."
    if settings.disable_rules:
        yield f"The setting disable_rules switches these off: {some(settings.disable_rules, 20)}."
    if not settings.checks:
        yield "No linter or type checker ran, because the setting checks is empty."
    if any(b"def pytest_closeloop_" in (state.tree.read(p) or b"") for p in state.roles.test_files):
        yield "Your pytest_closeloop_* hooks were not called, because only the loop calls them."


def _describe_failures(found: Assessment, root: Path, verifier: Verifier, state: SuiteState) -> str:
    """Return the failures behind a refusal in full, with the likeliest places of the fault."""
    # A frame in a git-ignored file would print that file's code.
    failures = [
        replace(f, frames=tuple(x for x in f.frames if x.path in state.tree))
        for f in found.failures
    ]
    if not failures:
        return ""
    evidence = surroundings_of(root, verifier, state).gather_evidence(state)
    places = [suspect.target for suspect in rank(failures[:20], evidence)[:3]]
    where = f"\n\nThe fault is likeliest in {some(places)}." if places else ""
    return describe(failures, evidence, _ADVICE) + where
