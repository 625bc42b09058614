"""Guesses where a module or a name has gone that can no longer be imported."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

from ..context.evidence import Evidence
from ..context.imports import bound_names
from ..context.installed import Installed, module_of
from ..context.missing import what_is_missing
from ..core.diagnosis import Clue
from ..core.text import some
from ..records import Failure
from .scene import Scene


def find_namesakes(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield where git says that a module went, or else what has the same name or a similar one."""
    failure, evidence = failures[0], scene.evidence
    is_import = "ImportError" in failure.lineage or failure.phase == "collect"
    if not is_import or not (missing := what_is_missing(failure)):
        return
    if "partially initialized module" in failure.message:
        return  # The imports form a circle, and nothing has moved.
    dotted, tests = ".".join(reversed(missing)), tuple(f.nodeid for f in failures)
    package, short = dotted.partition(".")[0], dotted.rpartition(".")[2]
    is_installed = evidence.installed.file_of(package) and not evidence.file_of(package)
    renamed = evidence.work.renamed
    if moved := [
        new for old, new in renamed.items() if f".{module_of(old)}".endswith(f".{dotted}")
    ]:
        yield Clue(tests, f"`{dotted}` was renamed to {some(moved, 3)} since the last commit.")
        return
    found = (
        _in_libraries(dotted, evidence.installed)
        if is_installed
        else _in_project(missing, evidence)
    )
    if namesakes := list(islice(dict.fromkeys(found), 3)):
        text = f"As a guess, `{dotted}` may have moved: {some(namesakes)} has its name."
        yield Clue(tests, f"{text} Check that it is the same thing.")
    elif not failure.suggestion and (
        close := get_close_matches(short, _siblings(dotted, evidence))
    ):
        yield Clue(tests, f"There are names like `{short}`: {some(close)}.")


def _in_project(missing: tuple[str, ...], evidence: Evidence) -> Iterator[str]:
    """Yield the project's own namesakes. A missing top-level module may be a third party's."""
    name, *owner = missing
    short = name.rpartition(".")[2]
    if owner or evidence.file_of(name.partition(".")[0]):
        yield from (
            f"{f.path}::{short}" for f in evidence.files_containing(short) if f.named(short)
        )
        modules = (
            paths for module, paths in evidence.modules.items() if module.endswith(f".{short}")
        )
        yield from (path for paths in modules for path in paths if evidence.editable(path))


def _in_libraries(dotted: str, installed: Installed) -> Iterator[str]:
    """Yield the namesakes in a package and in its relatives."""
    package, short = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if installed.file_of(joined := dotted.replace(".", "_", 1)):
        yield f"`{joined}`"
    for other in (package, *installed.relatives_of(package)):
        for source in islice(installed.files_defining(other, short), 3):
            yield f"`{module_of(source.path)}.{short}`"
        yield from (f"`{module}`" for module in islice(installed.modules_named(other, short), 3))


def _siblings(dotted: str, evidence: Evidence) -> set[str]:
    """Return the names beside a missing one: those that its parent binds, and its submodules."""
    parent, installed = dotted.rpartition(".")[0], evidence.installed
    own = {m.rpartition(".")[2] for m in evidence.modules if m.rpartition(".")[0] == parent}
    if path := evidence.file_of(parent):
        return own | bound_names(evidence.tree.source(path))
    return bound_names(installed.source(installed.file_of(parent))) if parent else own
